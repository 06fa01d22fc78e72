#!/bin/bash
# Runs in the machine of tests/hosts, from the folder that has the programs.
#
#   host.sh start|stop HOST     as root: starts the system's part of that engine, or stops it
#   host.sh test HOST [SEEDS]   as the engine's user: starts the rest, and runs the stories or these combinations
set -euo pipefail
cd "$(dirname "$0")"
here=$PWD
host=$2
seeds=${3:-}

start() {
    case $host in
    podman | podman-selinux)
        # The packaged unit would start Docker, and prefer it.
        systemctl mask --runtime docker.service docker.socket
        systemctl start podman.socket
        ;;
    podman-rootless | docker-rootless) loginctl enable-linger builder ;;
    docker) start_docker '"runtimes": {"crun": {"path": "/usr/bin/crun"}, "safe": {"path": "/usr/bin/runsc"}}' ;;
    docker-remap) start_docker '"userns-remap": "builder"' ;;
    docker-selinux) start_docker '"selinux-enabled": true' ;;
    docker-pod) start_in_pod ;;
    esac
}

# Starts the engine of the Helm chart as Kubernetes does under cgroup v2: privileged, and with all cgroups in view.
start_in_pod() {
    mkdir -p /srv/pod/root/{tmp,etc,var} /srv/pod/{volume,socket} /usr/share/connectd
    cp -a /bin /sbin /lib /lib64 /srv/pod/root
    cp /etc/passwd /etc/group /srv/pod/root/etc
    tar -C /usr/bin -c busybox | podman import - localhost/preloaded
    podman save --quiet localhost/preloaded >/usr/share/connectd/images.tar
    podman --runtime runc run --detach --init --name pod --privileged --cgroupns host --network none --pids-limit -1 \
        --volume /usr:/usr:ro --volume /tmp:/tmp --volume "$here:$here" --volume /srv/pod/volume:/var/lib/connectd \
        --volume /srv/pod/socket:/run/engine --env DOCKER_HOST=unix:///run/engine/docker.sock \
        --rootfs /srv/pod/root "$here/start-engine"
    # shellcheck disable=SC2016  # the inner shell expands it
    timeout 600 sh -c 'until $0 test -e /run/ready; do sleep 5; done' 'podman --runtime runc exec pod' || podman logs pod
    ln -sf /srv/pod/socket/docker.sock /run/docker.sock
}

# Succeeds if the engine has made its containers' cgroups below that of its own container, and nowhere else.
stays_in_pod() {
    local own
    own=/sys/fs/cgroup$(podman inspect --format '{{.State.CgroupPath}}' pod)
    [ "$(find /sys/fs/cgroup -type d -name docker)" = "$own/docker" ]
}

start_docker() {
    mkdir -p /etc/docker
    echo "{\"bridge\": \"none\", \"iptables\": false, $1}" >/etc/docker/daemon.json
    systemctl start docker.service
}

# Leaves no socket, so that connectd can find only the next engine.
stop() {
    dpkg --purge connectd connectd-rootless >/dev/null 2>&1
    podman rm --force --ignore pod >/dev/null
    rm -rf /var/lib/connectd /srv/pod
    systemctl stop podman.socket podman.service docker.socket docker.service containerd.service
    rm -f /run/docker.sock /run/podman/podman.sock
    systemctl unmask --runtime docker.service docker.socket
    loginctl disable-linger builder
    systemctl stop "user@$(id -u builder).service"
    rm -rf /home/builder/.config
}

# Starts a user's own engine, and sets `socket` and what receipts must say.
start_own() {
    case $host in
    podman | podman-selinux)
        socket=/run/podman/podman.sock
        layers='engine: Podman 5|as root, cgroup v2|runtime crun'
        ;;
    docker | docker-remap | docker-selinux | docker-pod)
        socket=/run/docker.sock
        layers='engine: Docker 26|as root, cgroup v2|runtime runc'
        ;;
    podman-rootless)
        systemctl --user start podman.socket
        socket=$XDG_RUNTIME_DIR/podman/podman.sock
        layers='engine: Podman 5|rootless, cgroup v2|runtime crun'
        ;;
    docker-rootless)
        PATH=$PATH:/usr/sbin dockerd-rootless-setuptool.sh install --skip-iptables >/dev/null
        # It has told the client where the engine is, and connectd is to find that out by itself.
        rm -r ~/.docker
        socket=$XDG_RUNTIME_DIR/docker.sock
        layers='engine: Docker 26|rootless, cgroup v2|runtime runc'
        ;;
    esac
    case $host in
    *-selinux) layers="$layers|selinux: system_u:|private checkout" ;;
    *-rootless) layers="$layers|private checkout" ;;
    *-pod) layers="$layers|private overlay" ;;
    *) layers="$layers|(enforce)|private overlay" ;;
    esac
}

# Runs the doctor under a runtime, and prints its findings.
doctor_under() {
    printf 'runtime = "%s"\n' "$1" >"$work/policy.toml"
    printf 'state_dir = "state"\npolicy = "policy.toml"\n' >"$work/connectd.toml"
    debug/connectd --config "$work/connectd.toml" doctor
}

run_tests() {
    start_own
    work=$(mktemp -d)
    # Only the tests' own calls of the client are told the socket.
    printf '#!/bin/sh\nexec /usr/bin/docker --host unix://%s "$@"\n' "$socket" >"$work/docker"
    chmod +x "$work/docker"
    export PATH=$work:$here/debug:$PATH EXPECTED_LAYERS=$layers COMBINATION_SEEDS=$seeds
    docker image inspect localhost/connectd-base >/dev/null 2>&1 || docker import base.tar localhost/connectd-base

    # The hosts beyond the main four differ from those only in how a container starts.
    local status=0 list=stories program names
    if [[ $host = *-remap || $host = *-selinux || $host = *-pod ]]; then
        list=$work/stories
        printf 'stories hosts::found::%s\n' everything_works the_doctor >"$list"
    elif [ -n "$seeds" ]; then
        list=$work/stories
        echo 'stories combinations::a_few' >"$list"
    fi
    for program in stories promises; do
        mapfile -t names < <(awk -v program="$program" '$1 == program { print $2 }' "$list")
        [ ${#names[@]} -gt 0 ] || continue
        for name in "${names[@]}"; do
            "debug/deps/$program" --list "$name" | grep ': test$' >/dev/null || { echo "no test is named $name" && exit 1; }
        done
        "debug/deps/$program" --include-ignored --test-threads=2 "${names[@]}" || status=1
    done
    if [ "$host" = docker-pod ]; then stays_in_pod || status=1; fi
    if [ "$host" = docker ]; then
        doctor_under crun || status=1
        { doctor_under safe || true; } | grep 'the runtime safe is gVisor' || status=1
    fi
    return "$status"
}

case $1 in
start) start ;;
stop) stop ;;
test) run_tests ;;
esac
