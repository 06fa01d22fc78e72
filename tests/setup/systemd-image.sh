#!/bin/bash
# Builds the image in which the tests boot systemd and install the packages.
set -euo pipefail
# shellcheck source=tests/setup/lib.sh
. tests/setup/lib.sh

need_packages binutils
"${CARGO_TARGET_DIR:-target}/debug/connectd" image build --include adduser,rpm,systemd --tag localhost/connectd-test-systemd
