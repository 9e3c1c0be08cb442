#!/bin/sh
# Fails if an include goes against the layers, or if modules include one another in a circle. The
# build runs it. A module is a .c and a .h file of the same name.
set -eu
export LC_ALL=C
cd "${1:-$(dirname "$0")/..}"

# A folder may use only those before it. A subfolder that is not listed counts as its parent.
order='
journal/base journal/os journal/records journal/model journal/git journal/scope journal/interface
journal/tree journal/store journal/plan journal/publish journal/draft journal/transaction
journal/history journal/baseline
recover
engine/text engine/json engine/http engine/secrets engine/provider engine/tools engine/agent
engine/workspace/common engine/workspace/overlay engine/workspace/mirror engine/workspace/changes
engine/workspace engine/proxy
engine/confine/process engine/confine/policy engine/confine/git engine/confine/overlay
engine/confine/landlock engine/confine
engine/rpc engine/vendor engine/hooks
engine/request engine/worker engine/runs engine/board engine/cron
engine/chat engine/scheduler engine/setup
engine/verbs engine/mcp engine/api engine/cli'

# All of the journal that the engine may use, besides its public header.
for_engine='^journal/(base/|os/|records/|interface/|git/git[.]h|scope/scope[.]h)'

includes=$(grep -rnE --include='*.[ch]' '^ *# *include *("|<(journal|recover|engine)/)' \
    journal recover engine | sed -E 's/^([^:]*):([0-9]+):[^"<]*["<]([^">]*).*/\1 \2 \3/')

printf '%s\n' "$includes" | awk -v order="$(printf %s "$order" | tr '\n' ' ')" -v open="$for_engine" '
    function folder(path, parts, subfolder) {
        split(path, parts, "/")
        subfolder = parts[1] "/" parts[2] "/" parts[3]
        if (subfolder in rank)
            return subfolder
        return parts[1] == "recover" ? "recover" : parts[1] "/" parts[2]
    }
    function refuse(why) {
        print $1 ":" $2 ": error: " $3 ": " why
        failed = 1
    }
    BEGIN { for (i = split(order, names); i > 0; i--) rank[names[i]] = i }
    {
        from = folder($1)
        to = folder($3)
        if (!(from in rank) || !(to in rank) || $3 ~ /[.][.]/)
            refuse("name it from the top, and list each folder in tests/layers.sh")
        else if (rank[to] > rank[from])
            refuse(from " comes before " to ", and so cannot use it")
        else if (from ~ /^engine/ && to ~ /^journal/ && $3 !~ open)
            refuse("this is private to the journal; see journal/interface")
    }
    END { exit failed }' >&2

# tsort names the modules of each circle.
printf '%s\n' "$includes" | sed -E 's/[.][ch] [0-9]+ / /; s/[.]h$//' | sort -u | tsort >/dev/null
