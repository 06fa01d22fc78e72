#!/bin/bash
# A real Gitea, and openssl for a GitHub App's key.
set -euo pipefail
# shellcheck source=tests/setup/lib.sh
. tests/setup/lib.sh

need_packages openssl
need_conda gitea gitea=1.25.5
