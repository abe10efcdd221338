# kubeadm only makes the certificates and kubeconfigs.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 10.200.0.1}
nodeRegistration: {name: node, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
# Without a version, kubeadm would look one up.
kubernetesVersion: v1.34.0
certificatesDir: /run/node/pki
encryptionAlgorithm: ECDSA-P256
networking: {serviceSubnet: 10.96.0.0/16}
