#!/bin/bash
# Installs Sigstore's cosign.
set -euo pipefail
# shellcheck source=tests/setup/lib.sh
. tests/setup/lib.sh

need_conda cosign cosign=3.0
