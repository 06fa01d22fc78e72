#!/bin/bash
# Installs Kubernetes' programs, and builds the image of the node that runs them.
set -euo pipefail
# shellcheck source=tests/setup/lib.sh
. tests/setup/lib.sh

need_packages mmdebstrap debian-archive-keyring binutils
need_conda kubernetes kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd coredns
bash tests/setup/helm.sh
bash tests/setup/seaweedfs.sh

docker image inspect localhost/connectd-test-node >/dev/null 2>&1 && exit
cluster=catatonit,containerd,containernetworking-plugins,iproute2,iptables,runc
beside_it=ca-certificates,curl,fcgiwrap,git,jq,nginx-light,openssl,postgresql,procps,prometheus,promtool
archive=$(mktemp)
trap 'rm -f "$archive"' EXIT
mmdebstrap --quiet --variant=minbase --format=tar --dpkgopt=force-unsafe-io --include="$cluster,$beside_it" trixie - >"$archive"
docker import "$archive" localhost/connectd-test-node >/dev/null
