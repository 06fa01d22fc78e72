#!/bin/bash
# A second release moves from SQLite to PostgreSQL and S3. Its two replicas then ship runs while one of them is deleted.
set -euo pipefail
# shellcheck source=tests/kubernetes/lib.sh
. ./lib.sh
namespace=replicas workers=replicas-workers
# shellcheck source=tests/kubernetes/fleet.sh
. ./fleet.sh

start_postgres() {
    echo "listen_addresses = '10.88.0.1'" >>/etc/postgresql/17/main/postgresql.conf
    echo 'host connect connect 10.88.0.0/24 scram-sha-256' >>/etc/postgresql/17/main/pg_hba.conf
    pg_ctlcluster 17 main start
    runuser -u postgres -- psql --quiet -c "CREATE USER connect PASSWORD 'of-the-test'" -c 'CREATE DATABASE connect OWNER connect'
}

start_s3() {
    mkdir /srv/s3
    jq --null-input '{identities: [{name: "test", actions: ["Read", "Write", "List"],
        credentials: [{accessKey: "id", secretKey: "key-of-the-test"}]}]}' >/srv/s3.json
    background s3 weed server -dir=/srv/s3 -ip=127.0.0.1 -master.peers=none -master.telemetry=false \
        -master.volumeSizeLimitMB=64 -volume.minFreeSpace=0 -s3 -s3.config=/srv/s3.json -s3.port.iceberg=0
    await "the bucket" curl --silent --fail --request PUT --data x 127.0.0.1:8888/buckets/connect/first
}

start_postgres
start_s3
make_namespaces >/dev/null
kubectl -n "$namespace" create secret generic storage --from-file=/srv/ca.pem >/dev/null \
    --from-literal=password=of-the-test --from-literal=s3.id=id --from-literal=s3.secret=key-of-the-test
deploy --wait
save_design
open_gate
earlier=$(start_runs 1)
check_shipped_once "$earlier"

cat >/srv/shared.yaml <<END
orchestrator:
  secrets: [storage]
  settings:
    database: {url: "postgres://connect@10.88.0.1/connect", password_file: secrets/password}
    s3:
      endpoint: https://s3.outside.test
      bucket: connect
      access_key_file: secrets/s3.id
      secret_key_file: secrets/s3.secret
      ca_files: [secrets/ca.pem]
END
deploy --values /srv/shared.yaml --set orchestrator.migrate=true --wait
deploy --values /srv/shared.yaml --set orchestrator.storage.enabled=false --set orchestrator.replicas=2 --wait
kubectl -n "$namespace" rollout status deploy/connectd-orchestrator --timeout 5m >/dev/null
orchestrator run logs "$earlier" </dev/null | grep 'Phase work completed' >/dev/null || fail "the earlier run's log is lost"

close_gate
mapfile -t runs < <(start_runs 4)
await "the worker's attempts" prints 2 devices '.[0].running'
kubectl -n "$namespace" delete "$(kubectl -n "$namespace" get pods --output name | sed -n 1p)" >/dev/null
open_gate
check_shipped_once "${runs[@]}"

deploy --values /srv/shared.yaml --set orchestrator.storage.enabled=false --set pools.main.replicas=0
await_devices 0
helm -n "$namespace" uninstall connectd --wait >/dev/null
