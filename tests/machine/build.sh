#!/bin/bash
# Builds a virtual machine for tests/hosts in target/test-tools/machine: Debian 13 with every engine, and QEMU.
#
# No engine starts at boot. The user `builder` is for the rootless ones.
set -euo pipefail
# shellcheck source=tests/setup/lib.sh
. tests/setup/lib.sh

machine=$PWD/target/test-tools/machine
version=$(sha256sum <"$0")
[ "$(cat "$machine/.built" 2>/dev/null)" = "$version" ] && exit

need_packages mmdebstrap debian-archive-keyring e2fsprogs openssh-client
as_root rm -rf "$machine"
mkdir -p "$machine/debs/partial"
cd "$machine"

# QEMU is unpacked and not installed, because its package may conflict with one that this machine has.
as_root apt-get -qq -o Dir::Cache::archives="$machine/debs" -o APT::Sandbox::User=root \
    install -y --download-only --reinstall --no-install-recommends \
    qemu-system-x86 qemu-system-common qemu-system-data seabios
for package in debs/*.deb; do
    dpkg-deb --extract "$package" qemu
done

ssh-keygen -q -t ed25519 -N '' -f key

packages=(
    linux-image-cloud-amd64 systemd-sysv udev dbus-user-session libpam-systemd openssh-server
    apparmor ca-certificates curl git openssl procps adduser busybox-static
    podman crun catatonit uidmap
    docker.io docker-cli rootlesskit slirp4netns iproute2 runsc
    selinux-policy-default
)
cat >configure <<'END'
set -e
echo machine >/etc/hostname
echo '127.0.0.1 localhost machine' >/etc/hosts
echo '/dev/vda / ext4 defaults 0 0' >/etc/fstab
printf '[Match]\nName=e*\n[Network]\nDHCP=ipv4\n' >/etc/systemd/network/wired.network
systemctl enable systemd-networkd
systemctl disable docker.service docker.socket containerd.service
systemctl mask podman-auto-update.service podman-restart.service podman-clean-transient.service \
    apt-daily.timer apt-daily-upgrade.timer systemd-networkd-wait-online.service tmp.mount
systemctl disable podman.service podman.socket
systemctl --global disable podman.service podman.socket
ln -s /usr/share/docker.io/contrib/dockerd-rootless*.sh /usr/bin/
useradd --create-home --shell /bin/bash builder
install -D -m 600 /key.pub /root/.ssh/authorized_keys
install -d -o builder -g builder /home/builder/.ssh
install -m 600 -o builder /key.pub /home/builder/.ssh/authorized_keys
END
# shellcheck disable=SC2016  # apt and mmdebstrap expand these
as_root mmdebstrap --quiet --variant=minbase --include="${packages[*]}" \
    --dpkgopt=force-unsafe-io --aptopt='Acquire::Languages "none"' \
    --customize-hook='copy-in key.pub configure /' --customize-hook='chroot "$1" sh /configure' \
    trixie root

as_root install -m 644 root/boot/vmlinuz-* kernel
as_root install -m 644 root/boot/initrd.img-* initrd
truncate --size 12G disk
as_root mke2fs -q -t ext4 -d root disk
as_root rm -rf root debs configure
echo "$version" >.built
