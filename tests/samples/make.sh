#!/usr/bin/env bash
# Records the stored profiles of the present format version, with the build in build/.
# Once a version is released its profiles stay as they are: they prove that old files still open.
# So none is replaced. An argument goes into the names of the first two, for a release that adds
# tables to the same version.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
version=$(grep -oP 'FORMAT_VERSION = \K\d+' "$root/src/shared/format/format.h")

# The profiles name this directory, so it says nothing about the machine.
directory=$(mktemp -d /tmp/sample.XXXX)
trap 'rm -r "$directory"' EXIT
cd "$directory"
cp "$root"/tests/programs/{testing.h,samples/sample.c,samples/sample.py,holders/containers.cpp} .
gcc -g -O2 -D_GNU_SOURCE -pthread sample.c -o sample

g++ -g -O2 -D_GNU_SOURCE -pthread containers.cpp -o containers

# record NAME MODE COMMAND...
record() {
    local name=v$version${1:+-$1} mode=$2
    shift 2
    "$root/build/bin/heaptally" run -q --mode "$mode" -o "$name-finished.tally" -- "$@"
    LD_PRELOAD=$root/build/lib/libheaptally-malloc.so HEAPTALLY_MODE=$mode \
        HEAPTALLY_OUTPUT=$name-unfinished.tally "$@"
}

record "${1:-}" exact ./sample
record python count /usr/bin/python3 -IS sample.py
"$root/build/bin/heaptally" run -q --holders-at 12m -o "v$version-scan-finished.tally" ./containers
chmod 644 v*finished.tally
cp --no-clobber v*finished.tally "$root/tests/samples"
