#!/usr/bin/env bash
# Records the stored profiles of the present format version, with the build in build/.
# Once a version is released its profiles stay as they are: they prove that old files still open.
# An argument goes into their names, for a release that adds tables to the same version.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
version=$(grep -oP 'FORMAT_VERSION = \K\d+' "$root/src/shared/format/format.h")

# The profiles name this directory, so it says nothing about the machine.
directory=$(mktemp -d /tmp/sample.XXXX)
trap 'rm -r "$directory"' EXIT
cd "$directory"
cp "$root"/tests/programs/{testing.h,samples/sample.c} .
gcc -g -O2 -D_GNU_SOURCE -pthread sample.c -o sample

"$root/build/bin/heaptally" run -q -o finished.tally -- ./sample
LD_PRELOAD=$root/build/lib/libheaptally-malloc.so HEAPTALLY_MODE=exact \
    HEAPTALLY_OUTPUT=unfinished.tally ./sample
for state in finished unfinished; do
    install -m 644 "$state.tally" "$root/tests/samples/v$version-${1:+$1-}$state.tally"
done
