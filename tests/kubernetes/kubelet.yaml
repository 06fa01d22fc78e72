apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failSwapOn: false
clusterDNS: [10.88.0.1]
clusterDomain: cluster.local
resolvConf: ""
# Nothing but the node's own container and its pods can reach the kubelet.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# A changed ConfigMap reaches a pod within this time.
syncFrequency: 5s
# The disk is the machine's, however full, and no image could be pulled again.
evictionHard: {nodefs.available: 100Mi, imagefs.available: 100Mi}
imageGCHighThresholdPercent: 100
