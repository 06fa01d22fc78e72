#!/bin/bash
# Runs in the machine of tests/hosts: pairs the packaged service as the manual says, and has it ship a run.
#
#   service.sh docker|podman
#
# Root runs it for the package connectd with Podman, and a user for connectd-rootless. The argument is the engine
# that the service must find.
set -euo pipefail
work=$(mktemp -d)
orchestrator=$(dirname "$(realpath "$0")")/debug/connect-orchestrator
cd "$work"

if [ "$(id -u)" = 0 ]; then
    systemctl stop podman.socket podman.service
    systemctl enable --now connectd-podman.socket
    # The unit can write nothing but its state folder.
    repository=/var/lib/connectd/app.git
else
    mkdir -p ~/.config/connectd
    cp /usr/share/connectd/policy.toml ~/.config/connectd/
    systemctl --user enable --now connectd
    repository=$work/app.git
fi

git init -q -b main app
git -C app -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m Start
git clone -q --bare --no-hardlinks app "$repository"
if [ "$(id -u)" = 0 ]; then chown -R connectd: "$repository"; fi

"$orchestrator" serve --data-dir data >orchestrator.log 2>&1 &
trap 'kill $!; rm -rf "$repository" ~/.local/state/connectd' EXIT
curl -sf --retry 60 --retry-delay 1 --retry-all-errors -o /dev/null 127.0.0.1:7421/healthz
CONNECT_TOKEN=$(cat data/admin-token)
export CONNECT_URL=http://127.0.0.1:7420 CONNECT_TOKEN

(umask 077 && "$orchestrator" enrol >token)
connectd pair "$CONNECT_URL" --token-file token --repositories "file://$repository"
echo 'Add a file.' >task.md
cat >design.toml <<'END'
name = "test"
[[phase]]
name = "work"
tools = ["shell", "edit"]
run = "id -un > file"
END
run=$("$orchestrator" run start design.toml --repo "file://$repository" --task task.md)
"$orchestrator" run wait "$run" --timeout 10m
connectd status | tee status
grep -qi "^engine  *$1 " status
test "$(git -c safe.directory="$repository" -C "$repository" show "agent/$run:file")" = agent
if [ "$(id -u)" != 0 ]; then systemctl --user disable --now connectd; fi
