# Alert rules for Prometheus. They suit any fleet, on Kubernetes or not.
groups:
  - name: connect-orchestrator
    rules:
      - alert: ConnectOrchestratorAbsent
        expr: absent(connect_database_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No orchestrator answers.
          description: No run starts, and nothing is pushed until one is back. Attempts carry on meanwhile.
      - alert: ConnectDatabaseDown
        expr: connect_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: An orchestrator cannot reach its database.
          description: Look at the database, and at the log of {{ $labels.instance }}.
      - alert: ConnectNoDevices
        expr: max by (namespace) (connect_queue_length) > 0 and max by (namespace) (connect_devices_online) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Work waits, and no device is online.
          description: Run `connectd status` on a device.
      - alert: ConnectQueueStuck
        expr: max by (namespace, labels) (connect_queue_length) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Work has waited for a device for an hour.
          description: Add devices that have the labels "{{ $labels.labels }}", or read why the waiting runs found none.
      - alert: ConnectLeasesLost
        expr: sum by (namespace) (increase(connect_leases_lost_total[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Devices fall silent during attempts.
          description: Each such attempt is made again. Look for devices that are killed, out of memory or cut off.
      - alert: ConnectServerErrors
        expr: >-
          sum by (namespace) (rate(connect_http_responses_total{status=~"5.."}[5m]))
          / sum by (namespace) (rate(connect_http_responses_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of the orchestrator's answers are errors.
          description: Its log names the cause, such as the bucket or a full disk.
  - name: connectd
    rules:
      - alert: ConnectdNotReady
        # A daemon that drains is not ready either, but has attempts.
        expr: connectd_ready == 0 and connectd_running_attempts == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A daemon takes no work.
          description: Run `connectd status` on {{ $labels.instance }}.
      - alert: ConnectdPolicyStale
        expr: connectd_policy_stale == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A changed policy has a mistake, so the old one is still in force.
          description: "`connectd status` on {{ $labels.instance }} names it. That daemon cannot start again until it is mended."
      - alert: ConnectdResultsUndelivered
        expr: connectd_undelivered_results > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A daemon holds results that it cannot deliver.
          description: Keep the state folder of {{ $labels.instance }}, and mend its way to the orchestrator.
      - alert: ConnectdDiskLow
        expr: connectd_disk_free_bytes < 2 * 2^30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A daemon has less than 2 GiB of disk left.
          description: Below `min_free_disk`, {{ $labels.instance }} takes no work. Enlarge the disk, or lower `cache_size`.
