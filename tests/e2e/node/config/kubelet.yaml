apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: /run/node/pki/ca.crt}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
clusterDNS: [10.200.0.1]
clusterDomain: cluster.local
resolvConf: ""
# It changes nothing of the machine, and asks for nothing that needs CAP_SYS_RESOURCE.
protectKernelDefaults: true
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/volume-plugins
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: 20000
# An image that is collected cannot be pulled again, and the rest of the machine is not the node's business.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%}
localStorageCapacityIsolation: false
