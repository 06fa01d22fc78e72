#!/bin/bash
set -euo pipefail
# shellcheck source=tests/setup/lib.sh
. tests/setup/lib.sh
need_packages openssh-server git-lfs gnupg
as_root mkdir -p /run/sshd
