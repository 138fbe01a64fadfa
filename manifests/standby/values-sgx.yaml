# Nodes with SGX, Intel's device plugin and an AESM service.
# Also set domain, image, sgx.image, sgx.groups, and store.s3.url or store.volume.storageClass. For the
# authority, set authority.group.members, authority.group.image and authority.pccs.url.
mode: sgx

wrapper:
  # Each Pod asks for this many enclaves of sgx.intel.com/epc (2 GiB for the meter), and one sgx.intel.com/enclave.
  max: 32
  standby: 4
  nodeSelector:
    kubernetes.io/arch: amd64

sgx:
  aesmDirectory: /var/run/aesmd

authority:
  inCluster: false
