#!/bin/bash
# Installs Helm.
set -euo pipefail
# shellcheck source=tests/setup/lib.sh
. tests/setup/lib.sh

need_conda helm kubernetes-helm=4
