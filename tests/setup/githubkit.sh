#!/bin/bash
# Installs githubkit, whose models are generated from GitHub's published description of its API and webhooks.
set -euo pipefail
# shellcheck source=tests/setup/lib.sh
. tests/setup/lib.sh

# This githubkit allows a newer hishel than it can import.
need_python githubkit githubkit==0.16.1 githubkit-schemas==26.10.21 githubkit-schemas-2022-11-28==26.10.21 hishel==1.3.1
