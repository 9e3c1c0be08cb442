#!/usr/bin/env bash
# usage: run.sh [REGEX]
# Runs the tests whose names (test_file.Class.case) match, as an ordinary user, in namespaces that
# have no network but loopback and that no agent's daemon outlives.
# SUBTX is the program to test. SUBTX_AGENTS is the folder whose node_modules has the agents.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
as_user=()
((EUID != 0)) || as_user=(--uid "$(id -u daemon)" --gid "$(id -g daemon)" --cap-drop ALL)

PYTHONPATH=$here:$here/../e2e exec bwrap --dev-bind / / --proc /proc --die-with-parent \
    --unshare-user --unshare-net --unshare-pid "${as_user[@]}" \
    python3 -B -m support.runner "${1-.}"
