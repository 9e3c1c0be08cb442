# Placed by the subtx package, which replaces and removes it. Put changes in local/subtx.
#
# It confines nothing. It lets subtx, and the bubblewrap that inherits it, make user namespaces
# where programs without a profile may not. Commands inherit it too, so subtx denies them that.
abi <abi/4.0>,

include <tunables/global>

profile subtx /usr/bin/subtx flags=(unconfined) {
  userns,

  include if exists <local/subtx>
}
