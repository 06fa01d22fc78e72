#!/bin/bash
# Installs PyPI's `mcp` in the versions for the protocol's current revision and the one before, and adds both to the
# default image.
set -euo pipefail
# shellcheck source=tests/setup/lib.sh
. tests/setup/lib.sh

need_python mcp-current mcp==2.4.1
need_python mcp-previous mcp==1.30.0

image=localhost/connectd-test-mcp
docker image inspect "$image" >/dev/null 2>&1 && exit

container=$(docker create localhost/connectd-base true)
trap 'docker rm "$container" >/dev/null' EXIT
for name in mcp-current mcp-previous; do
    packages=$(echo target/test-tools/$name/lib/python3*/site-packages)
    # A container cannot keep what it compiles, and would do it at each start.
    python3 -m compileall -q -j 0 -x '/(pip|setuptools)/' --invalidation-mode unchecked-hash "$packages"
    chmod -R a+rX "$packages"
    docker cp -q "$packages" "$container:/opt/$name"
done
docker commit "$container" "$image" >/dev/null
