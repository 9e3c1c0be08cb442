#!/bin/sh
# symbols.sh NM FILE...: fails if the libraries and objects define one global name twice. The build
# runs it, because the linker may take the first that it finds in a static library and say nothing.
set -eu
nm=$1
shift
symbols=$("$nm" --print-file-name --extern-only --defined-only "$@")

# Names that start with an underscore are the compiler's.
printf '%s\n' "$symbols" | awk '
    NF >= 3 && $(NF - 1) ~ /^[BDRT]$/ && $NF !~ /^_/ {
        name = $NF
        sub(/:[^:]*$/, "")
        if (name in place) {
            print "error: " name " is defined in both " place[name] " and " $0
            failed = 1
        }
        place[name] = $0
    }
    END { exit failed }' >&2
