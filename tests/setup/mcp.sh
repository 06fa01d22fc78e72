#!/bin/bash
# Installs PyPI's `mcp`, in the versions for the protocol's current revision and the one before.
set -euo pipefail
# shellcheck source=tests/setup/lib.sh
. tests/setup/lib.sh

need_python mcp-current mcp==2.4.1
need_python mcp-previous mcp==1.30.0
