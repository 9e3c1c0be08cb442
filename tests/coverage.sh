#!/usr/bin/env bash
# coverage.sh [REGEX]: runs the tests, and reports which branches of each layer they took.
#
# Branches are gcc's, without optimisation, and none is excluded. No passing test can make an
# assert() fail, so a second figure leaves out the lines of assertions. Without a REGEX, counting
# starts afresh, and the script fails if a layer's first figure is below its floor. With one, the
# tests that it chooses add to the counts so far, which last for every function that is unchanged.
#
# Every process counts, however it ends (coverage/tally.c). gcov works out some branches from the
# others, so a kill that comes between two calls can miscount one. Some tests need root, and
# SUBTX_FULL=1 runs the long suites. What was missed is listed in build-coverage/report/missed.txt.
set -euo pipefail
cd "$(dirname "$0")/.."
build='build-coverage'
floors=(journal=95 recover=95 engine=85)

cmake -S . -B $build -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=Debug \
    -DSUBTX_TESTS=ON -DSUBTX_COVERAGE=ON >/dev/null
cmake --build $build | sed -E '/^(\[[0-9]+\/[0-9]+\]|-- |ninja: no work)/d'

# Only what was just built: a program left by a deleted test has the counters of other sources.
mapfile -t programs < <(ninja -C $build -t targets all |
    sed -nE 's/^(.*): C_EXECUTABLE_LINKER.*/\1/p' |
    while read -r program; do
        if grep -qs SUBTX_WRITE_COUNTS "$build/$program"; then echo "$build/$program"; fi
    done)
if (($# == 0)); then rm -rf $build/report; else floors=(); fi
rm -rf $build/tallies
mkdir -p $build/tallies $build/report
truncate --size 4M "${programs[@]/*\//$build/tallies/}"
chmod a+w $build/tallies/* # some tests run as another user
find $build -name '*.gcda' -delete

# The two that are left out check what is installed, which must not depend on gcov.
export SUBTX_EVERY_ROUTE=1 # see e2e/support/faults.py
status=0
ctest --test-dir $build --parallel "$(nproc)" --output-on-failure --no-tests=error --timeout 14400 \
    --tests-regex "${1:-.}" --exclude-regex '^e2e_(library|package)$' || status=$?

for program in "${programs[@]}"; do
    SUBTX_WRITE_COUNTS=1 "$program"
done
python3 -B tests/coverage/summary.py $build "${floors[@]}" || status=$?
exit "$status"
