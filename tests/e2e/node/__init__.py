"""A one-node cluster with a real kubelet, made from Debian's and conda-forge's packages."""
