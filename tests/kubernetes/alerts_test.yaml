# For `promtool test rules`: no alert fires on a healthy fleet, and each fires on its own fault.
rule_files: [../../deploy/helm/connectd/monitoring/alerts.yaml]
tests:
  - name: a healthy fleet, with a daemon that drains
    input_series:
      - {series: connect_database_up, values: 1x120}
      - {series: connect_devices_online, values: 2x120}
      - {series: 'connect_queue_length{labels="gpu"}', values: 3x30 0x30 3x59}
      - {series: connect_leases_lost_total, values: 0x100 1x20}
      - {series: 'connect_http_responses_total{status="200"}', values: 0+100x120}
      - {series: 'connect_http_responses_total{status="503"}', values: 0+1x120}
      - {series: connectd_ready, values: 0x120}
      - {series: connectd_running_attempts, values: 1x120}
      - {series: connectd_policy_stale, values: 0x120}
      - {series: connectd_undelivered_results, values: 0x100 1x20}
      - {series: connectd_disk_free_bytes, values: 9000000000x120}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 2h, exp_samples: []}
  - name: every fault at once
    input_series:
      - {series: connect_database_up, values: 0x120}
      - {series: connect_devices_online, values: 0x120}
      - {series: 'connect_queue_length{labels="gpu"}', values: 3x120}
      - {series: connect_leases_lost_total, values: 0+1x120}
      - {series: 'connect_http_responses_total{status="200"}', values: 0+100x120}
      - {series: 'connect_http_responses_total{status="503"}', values: 0+20x120}
      - {series: connectd_ready, values: 0x120}
      - {series: connectd_running_attempts, values: 0x120}
      - {series: connectd_policy_stale, values: 1x120}
      - {series: connectd_undelivered_results, values: 1x120}
      - {series: connectd_disk_free_bytes, values: 1000000000x120}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 2h, exp_samples: [{labels: "{}", value: 9}]}
  - name: no orchestrator
    input_series:
      - {series: connect_database_up, values: 1x10}
    promql_expr_test:
      - expr: 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 30m
        exp_samples: [{labels: '{alertname="ConnectOrchestratorAbsent"}', value: 1}]
