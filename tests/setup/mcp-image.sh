#!/bin/bash
# Adds what mcp.sh has installed to the default image.
set -euo pipefail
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
