#!/bin/bash
# Squid is the company proxy in the tests, and the yardstick in the benchmark.
set -euo pipefail
# shellcheck source=/dev/null
. tests/setup/lib.sh
need_packages squid
