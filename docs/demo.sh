#!/usr/bin/env bash
# Shows subtx at work in a temporary project: one child commits, and two are killed in mid-work.
# The model is scripted, so no key is needed. Everything else is real, and every result is checked.
#
# usage: docs/demo.sh [PATH_TO_SUBTX]
set -euo pipefail

program=$(realpath -e "$(command -v "${1:-subtx}")")
work=$(mktemp -d -t subtx-demo.XXXXXX)
child=
trap '[[ -z $child ]] || kill -KILL "$child"; rm -rf "$work"' EXIT
export SUBTX_HOME=$work/state XDG_CONFIG_HOME=$work/config
exec 2>&1 </dev/null

bold='' plain=''
if [[ -t 1 && -z ${NO_COLOR-} ]]; then
    bold=$'\e[1m' plain=$'\e[0m'
fi

heading() {
    printf '\n%s%s%s\n' "$bold" "$*" "$plain"
}

fail() {
    printf '\nThe demo failed: %s\n' "$*"
    exit 1
}

show_command() {
    local word
    printf '\n$'
    for word in "$@"; do
        [[ $word != *' '* ]] || word="\"$word\""
        printf ' %s' "$word"
    done
    printf '\n'
}

# expect STATUS COMMAND...: shows the command, runs it and checks its exit status.
expect() {
    local wanted=$1 status=0
    shift
    show_command "$@"
    "$@" || status=$?
    ((status == wanted)) || fail "that command exited with $status instead of $wanted"
}

subtx() {
    "$program" --root . "$@"
}

# Names, kinds and modes, which diff does not compare.
list_tree() {
    find "$1" -mindepth 1 -printf '%P %M\n' | sort
}

check_project_equals() {
    diff -r "$1" . || fail "the project's bytes are not those of $1"
    diff <(list_tree "$1") <(list_tree .) || fail "the project's modes are not those of $1"
}

# start_and_kill ARGUMENT...: runs subtx until it has made its last change.
start_and_kill() {
    show_command subtx "$@" '&'
    "$program" --root . "$@" &
    child=$!
    until [[ $(subtx status --json) == *'"running"'*src/app/main.c* ]]; do
        if ! kill -0 "$child" 2>/dev/null; then
            child=
            fail "the child ended before it could be killed"
        fi
        sleep 0.1
    done
    # The braces keep the shell's own notice of the kill out of the story.
    { expect 0 kill -KILL "$child" && wait "$child"; } 2>/dev/null || true
    child=
}

# make_project FOLDER FUNCTION_NAME
make_project() {
    mkdir -p "$1/src"
    printf 'int %s(void)\n{\n    return 42;\n}\n' "$2" >"$1/src/answer.c"
    printf 'int %s(void);\n\nint main(void)\n{\n    return %s() != 42;\n}\n' "$2" "$2" \
        >"$1/src/main.c"
    printf '#!/bin/sh\ncc ./*.c && ./a.out\n' >"$1/src/check.sh"
    chmod 750 "$1/src/check.sh"
    printf 'My notes on foo.\n' >"$1/notes.txt"
}

cat >"$work/rename.json" <<'END'
[
  {"calls": [{"tool": "search", "pattern": "foo"}]},
  {"calls": [{"tool": "edit", "path": "src/answer.c", "old": "foo", "new": "bar"},
             {"tool": "edit", "path": "src/main.c", "old": "foo", "new": "bar", "all": true},
             {"tool": "edit", "path": "notes.txt", "old": "foo", "new": "bar"}]},
  "Renamed foo to bar in src. notes.txt mentions foo too, but it is outside my scope."
]
END

cat >"$work/rework.json" <<'END'
[
  {"calls": [{"tool": "edit", "path": "src/answer.c", "old": "42;", "new": "/* half done"},
             {"tool": "delete", "path": "src/check.sh"},
             {"tool": "move", "source": "src/main.c", "destination": "src/app/main.c"}]},
  {"hang": true}
]
END

make_project "$work/original" foo
make_project "$work/renamed" bar
make_project "$work/project" foo
cd "$work/project"

echo "This runs in a temporary project, $PWD."
echo "The model is scripted: it replays prepared turns. The files, journal and kill are real."

heading "1. A child that may change only src renames a function, and its work commits."
expect 0 subtx run --scope src --model script/../rename.json "rename foo to bar"
expect 1 diff -r ../original .
check_project_equals ../renamed
printf '\nChecked: src has the new name, and notes.txt, outside the scope, is untouched.\n'

heading "2. A second child is killed in mid-work. Its draft never touched the project."
start_and_kill run --scope src --model script/../rework.json "reorganise src"
check_project_equals ../renamed
expect 0 subtx recover
expect 0 subtx diff
printf '\nChecked: the project is as it was, and the unfinished work is kept.\n'

heading "3. With --live a child works in the real tree. After a kill, recovery puts that back."
start_and_kill run --live --scope src --model script/../rework.json "reorganise src"
expect 1 diff -rq ../renamed .
expect 0 subtx recover
check_project_equals ../renamed
printf '\nChecked: every name, byte and mode is as the first child committed it.\n'

heading "To use a real model in your own project:"
echo "  export ANTHROPIC_API_KEY=...    # or OPENAI_API_KEY, or --base-url for a local server"
echo "  $program run --scope src --model anthropic/MODEL \"rename foo to bar\""
