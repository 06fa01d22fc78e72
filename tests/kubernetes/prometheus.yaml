# Scrapes the pods that ask for it by their annotations, as Prometheus' own chart does.
global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [/project/deploy/helm/connectd/monitoring/alerts.yaml]
scrape_configs:
  - job_name: pods
    kubernetes_sd_configs: [{role: pod, kubeconfig_file: /root/.kube/config}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape], regex: "true", action: keep}
      - source_labels: [__meta_kubernetes_pod_ip, __meta_kubernetes_pod_annotation_prometheus_io_port]
        separator: ":"
        target_label: __address__
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
