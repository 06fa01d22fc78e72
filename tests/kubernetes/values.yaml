images: {tag: cluster-test, pullPolicy: Never}
workerNamespace: workers
pools:
  main:
    labels: [linux]
    policy:
      repositories: ["https://git.outside.test/*"]
      egress:
        - {name: api, host: api.outside.test, methods: [GET], private_ranges: [10.88.0.1/32]}
      limits: {turns: 100, memory: 1GiB}
    secrets: [outside]
    settings:
      concurrency: 2
      ca_files: [secrets/ca.pem]
      credentials:
        git: {host: git.outside.test, username: agent, token_file: secrets/git.token}
    autoscaling: {maxReplicas: 3, scaleDownAfterSeconds: 10}
    # The node is small.
    daemon: {resources: {requests: {cpu: 10m, memory: 64Mi}}}
    engine: {resources: {requests: {cpu: 10m, memory: 64Mi}}}
