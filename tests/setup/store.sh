#!/bin/bash
# Both databases with their backup tools, an S3 server, and a way to give one replica a wrong clock.
set -euo pipefail
# shellcheck source=tests/setup/lib.sh
. tests/setup/lib.sh

need_packages postgresql sqlite3 libfaketime
need_conda seaweedfs seaweedfs=4.18
