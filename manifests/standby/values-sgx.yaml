# Nodes with SGX, Intel's device plugin and an AESM service, and an authority outside the cluster.
# Also set domain, image, sgx.image, authority.addresses and a store.
mode: sgx

wrapper:
  # Each Pod asks for 2 GiB of sgx.intel.com/epc, and one sgx.intel.com/enclave.
  max: 32
  standby: 4
  nodeSelector:
    kubernetes.io/arch: amd64

sgx:
  enclaveMiB: 64
  aesmDirectory: /var/run/aesmd

authority:
  inCluster: false
