#!/bin/bash
# Sourced by tests/hosts: boots the machine of build.sh, and runs commands in it.

machine=$PWD/target/test-tools/machine

# boot FOLDER [KERNEL_ARGUMENT...]: starts the machine on a copy of its disk, and returns once it answers.
# FOLDER gets that copy, the console's log and QEMU's process id. The machine can reach no network.
boot() {
    local folder=$1 accelerator=tcg
    if grep -qwE 'vmx|svm' /proc/cpuinfo && [ -w /dev/kvm ]; then accelerator=kvm; fi
    port=$((20000 + RANDOM % 10000))
    local root=$machine/qemu
    TMPDIR=$folder QEMU_MODULE_DIR=$root/usr/lib/x86_64-linux-gnu/qemu \
        LD_LIBRARY_PATH=$root/usr/lib/x86_64-linux-gnu:$root/lib/x86_64-linux-gnu \
        "$root/usr/bin/qemu-system-x86_64" -L "$root/usr/share/qemu" -L "$root/usr/share/seabios" \
        -accel "$accelerator" -cpu max -smp 2 -m 6G -nodefaults -display none \
        -kernel "$machine/kernel" -initrd "$machine/initrd" \
        -append "root=/dev/vda rw console=ttyS0 mitigations=off systemd.default_timeout_start_sec=600 ${*:2}" \
        -drive "file=$machine/disk,format=raw,if=virtio,snapshot=on" -device virtio-rng-pci \
        -netdev "user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:$port-:22" -device virtio-net-pci,netdev=net,romfile= \
        -serial "file:$folder/console.log" -pidfile "$folder/qemu.pid" -daemonize

    local deadline=$((SECONDS + 600))
    until as root true 2>/dev/null; do
        if [ "$SECONDS" -gt "$deadline" ]; then
            tail -n 40 "$folder/console.log" >&2
            echo "the machine did not boot in 10 minutes" >&2
            return 1
        fi
        sleep 2
    done
}

# power_off FOLDER: ends the machine that `boot FOLDER` started, if it runs.
power_off() {
    if [ -e "$1/qemu.pid" ]; then kill "$(cat "$1/qemu.pid")"; fi
    rm -f "$1/qemu.pid"
}

# as USER COMMAND...: runs a command in a login session of the machine's.
as() {
    ssh -F /dev/null -i "$machine/key" -p "$port" -o LogLevel=ERROR -o ConnectTimeout=60 -o BatchMode=yes \
        -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null "$1@127.0.0.1" "${@:2}"
}
