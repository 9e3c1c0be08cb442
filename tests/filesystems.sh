#!/usr/bin/env bash
# filesystems.sh BUILD [PLACE...]: runs the ordinary tests of a finished build in other places.
#
# The places are ext4, xfs, btrfs, tmpfs, overlay, bindfs and user, which is a user other than root.
# Each needs root to set up, and is skipped aloud where it cannot be. SUBTX_TESTS, a regular
# expression, chooses the tests; by default the journal's, recovery's and the end-to-end ones.
set -euo pipefail

build=$(realpath "${1:?usage: filesystems.sh BUILD [PLACE...]}")
shift
places=("$@")
((${#places[@]} > 0)) || places=(ext4 xfs btrfs tmpfs overlay bindfs user)
chosen=${SUBTX_TESTS:-'^(journal|recover|e2e)_'}
unset SUBTX_FULL

if ((EUID != 0)); then
    echo "SKIPPED: the tests on other file systems need root"
    exit 0
fi
# In a mount namespace of its own, no mount can outlast this script.
if [[ -z ${SUBTX_UNSHARED-} ]]; then
    if ! unshare --mount true; then
        echo "SKIPPED: the tests on other file systems need to mount"
        exit 0
    fi
    SUBTX_UNSHARED=1 exec unshare --mount "$0" "$build" "${places[@]}"
fi

scratch=$(mktemp -d)
chmod 755 "$scratch"
disk=$scratch/disk
mkdir "$disk"
unmount() {
    while mountpoint -q "$disk"; do
        umount --lazy "$disk"
    done
    rm -f "$scratch/image"
}
trap 'unmount; rm -rf "$scratch"' EXIT

mount_image() {
    truncate -s 4G "$scratch/image" && "mkfs.$1" -q "$scratch/image" >/dev/null &&
        mount -o loop "$scratch/image" "$disk"
}

prepare() {
    case $1 in
    ext4 | xfs | btrfs) mount_image "$1" ;;
    tmpfs | user) mount -t tmpfs -o size=4g tmpfs "$disk" ;;
    overlay)
        mount_image ext4 && mkdir "$disk"/{lower,upper,work} &&
            mount -t overlay -o "lowerdir=$disk/lower,upperdir=$disk/upper,workdir=$disk/work" \
                overlay "$disk"
        ;;
    # On tmpfs, which reuses no inode number: through FUSE nothing else tells two files apart.
    bindfs) mount -t tmpfs -o size=4g tmpfs "$disk" && bindfs "$disk" "$disk" ;;
    *)
        echo "filesystems.sh: there is no place called $1" >&2
        exit 2
        ;;
    esac
}

# The folders of $PATH that the runner can enter.
reachable_path() {
    local folder folders reached=
    IFS=: read -ra folders <<<"$PATH"
    for folder in "${folders[@]}"; do
        if "${runner[@]}" test -x "$folder"; then
            reached+=${reached:+:}$folder
        fi
    done
    echo "$reached"
}

failed=()
for place in "${places[@]}"; do
    echo "==> Testing with $place"
    runner=()
    tests=$chosen
    # Here the store is on FUSE too, which cannot hold a sandbox's layers.
    [[ $place != bindfs ]] || tests=${SUBTX_TESTS:-'^(journal|recover)_'}
    [[ $place != user ]] || runner=(setpriv --reuid=65534 --regid=65534 --clear-groups)
    if ! prepare "$place"; then
        echo "SKIPPED: $place cannot be set up here"
    elif ! "${runner[@]}" test -x "$build/subtx"; then
        echo "SKIPPED: other users cannot reach $build"
    else
        # ctest writes its log beside this file, where any user may.
        mkdir -m 1777 "$disk/tmp" "$disk/ctest"
        echo "subdirs([[$build]])" >"$disk/ctest/CTestTestfile.cmake"
        PATH=$(reachable_path) TMPDIR=$disk/tmp HOME=$disk/tmp "${runner[@]}" ctest \
            --test-dir "$disk/ctest" --parallel "$(nproc)" --output-on-failure --no-tests=error \
            --timeout 600 --tests-regex "$tests" || failed+=("$place")
    fi
    unmount
done

if ((${#failed[@]} > 0)); then
    echo "Tests failed with: ${failed[*]}"
    exit 1
fi
