#!/bin/bash
# Installs the version of git that Ubuntu 22.04 has.
set -euo pipefail
# shellcheck source=tests/setup/lib.sh
. tests/setup/lib.sh

need_conda old-git git=2.34
