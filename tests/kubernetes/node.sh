#!/bin/bash
# Starts a one-node cluster in the node's container, and returns once it takes pods.
#
# The container has no network but its own. The node is 10.88.0.1, which is also the pods' gateway and name server.
set -euo pipefail
node=10.88.0.1
pki=/etc/kubernetes/pki
cd "$(dirname "$0")"
# shellcheck source=tests/kubernetes/lib.sh
. ./lib.sh

# Lets the node change its own network settings and cgroups, and no setting of the machine's kernel.
prepare_container() {
    mount --bind /proc/sys /proc/sys
    mount --bind /proc/sys/net /proc/sys/net
    mount -o remount,bind,ro /proc/sys
    mount -o remount,bind,rw /proc/sys/net
    local setting tree
    # The kubelet would write these, so it is shown files that have its values already.
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        install -D /dev/stdin "/run/sysctl/${setting%=*}" <<<"${setting#*=}"
        mount --bind "/run/sysctl/${setting%=*}" "/proc/sys/${setting%=*}"
    done
    for tree in $(findmnt --noheadings --list --output TARGET --types cgroup,cgroup2); do
        mount -o remount,bind,rw "$tree"
    done
    if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
        mkdir /sys/fs/cgroup/node
        xargs -n 1 </sys/fs/cgroup/cgroup.procs >/sys/fs/cgroup/node/cgroup.procs 2>/dev/null || true
    fi
    mount --make-rshared /
    ip link add cni0 type bridge
    ip address add "$node/24" dev cni0
    ip link set cni0 up
    ip route add default dev cni0
    sysctl -q net.ipv4.ip_forward=1
}

start_containerd() {
    install -D containerd.toml /etc/containerd/config.toml
    install -D cni.json /etc/cni/net.d/10-bridge.conflist
    background containerd containerd
    await "containerd" ctr version
}

start_control_plane() {
    kubeadm init phase certs all --kubernetes-version 1.34.0 --apiserver-advertise-address "$node" >/dev/null
    kubeadm init phase kubeconfig super-admin --kubernetes-version 1.34.0 --apiserver-advertise-address "$node" >/dev/null
    install -D /etc/kubernetes/super-admin.conf ~/.kube/config
    # The cluster lasts for one test, so its database need not wait for the disk.
    background etcd etcd --data-dir /dev/shm/etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
    # This etcd is too old to keep the API server's cache current.
    background apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$node" \
        --service-cluster-ip-range 10.96.0.0/12 --allow-privileged --authorization-mode RBAC --watch-cache=false \
        --client-ca-file $pki/ca.crt --tls-cert-file $pki/apiserver.crt --tls-private-key-file $pki/apiserver.key \
        --service-account-issuer https://kubernetes.default.svc --service-account-key-file $pki/sa.pub \
        --service-account-signing-key-file $pki/sa.key --kubelet-preferred-address-types InternalIP
    await "the API server" kubectl get --raw /readyz
    background controllers kube-controller-manager --kubeconfig ~/.kube/config --leader-elect=false \
        --root-ca-file $pki/ca.crt --horizontal-pod-autoscaler-sync-period 5s --pvclaimbinder-sync-period 2s
    background scheduler kube-scheduler --kubeconfig ~/.kube/config --leader-elect=false
}

start_node() {
    background kubelet kubelet --config kubelet.yaml --kubeconfig ~/.kube/config --hostname-override node --node-ip "$node"
    background proxy kube-proxy --kubeconfig ~/.kube/config --hostname-override node --cluster-cidr 10.88.0.0/24 \
        --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 \
        --iptables-localhost-nodeports=false --masquerade-all --oom-score-adj 0
    background coredns coredns -conf Corefile
    await "the node" kubectl wait --for=condition=Ready node/node
    await "the default service account" kubectl get serviceaccount default
}

# Makes empty volumes, as a storage provisioner would.
make_volumes() {
    local number
    for number in $(seq 12); do
        install -d -m 777 "/var/lib/volumes/$number"
        kubectl create -f - >/dev/null <<END
apiVersion: v1
kind: PersistentVolume
metadata: {name: volume-$number}
spec:
  capacity: {storage: 50Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /var/lib/volumes/$number}
END
    done
}

prepare_container
start_containerd
start_control_plane
start_node
make_volumes
