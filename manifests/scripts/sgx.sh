#!/usr/bin/env bash
# What can be checked of the SGX values without SGX. It goes with install.sh and load.sh.
# shellcheck disable=SC2154

check_sgx() {
  local namespace=$namespace-sgx
  local sgx=(standby "$chart" --namespace "$namespace" --values "$chart/values-sgx.yaml" --set-string
    "image=$image,sgx.image=$image,domain=meters.example"
    --set-json "$(helm get values standby --namespace "${namespace%-sgx}" --all --output json |
      jq -r '"imagePullPolicy=\(.imagePullPolicy | tojson),imagePullSecrets=\(.imagePullSecrets | tojson)"')")
  local outside=(--set 'authority.addresses={authority.invalid:9443}')
  kubectl create namespace "$namespace"
  kubectl label namespace "$namespace" pod-security.kubernetes.io/enforce=privileged
  helm template "${sgx[@]}" "${outside[@]}" | k create --dry-run=server --validate=strict --filename - >"$dir/accepted"
  helm template "${sgx[@]}" --set "authority.group.members=3,authority.group.image=$image" \
    --set authority.pccs.url=https://pccs.invalid --show-only templates/members.yaml |
    k create --dry-run=server --validate=strict --filename - >>"$dir/accepted"
  pass "the API server accepts all $(wc -l <"$dir/accepted") objects of the SGX values"

  if kubectl get nodes --output json | jq -e 'any(.items[]; .status.allocatable["sgx.intel.com/epc"] // "0" != "0")' >/dev/null; then
    skip "SGX wrappers wait for EPC: a node offers it already"
    return
  fi
  k create secret generic standby-keys --from-file "$dir/keys/token" --from-file "$dir/keys/trust"
  # With no balancer and no volume, EPC is all that they wait for. They end before they open the store.
  helm install "${sgx[@]}" "${outside[@]}" --set service.type=ClusterIP,router.replicas=0,store.s3.url=s3://unused \
    --set autoscaling.mode=fixed,autoscaling.minReplicas=1 >/dev/null
  await 60 "the scheduler to find no EPC" wrappers_wait_for_epc
  pretending=$home
  offer_epc '"2Gi"' '"1"'
  await 120 "a wrapper to start on $home, and find that it has no SGX" wrapper_refuses_to_simulate
  helm uninstall standby --namespace "$namespace" >/dev/null
  offer_epc null null
  pretending=
  pass "SGX wrappers stay Pending until a node offers EPC, and then refuse to run without the device and AESM, naming the remedies"
}

wrappers_wait_for_epc() {
  pods wrapper | jq -e 'length > 0 and all(.[].status;
    .phase == "Pending" and (.conditions[0].message | contains("Insufficient sgx.intel.com/epc")))'
}

wrapper_refuses_to_simulate() {
  k logs --selector app.kubernetes.io/component=wrapper --ignore-errors >"$dir/sgx.log"
  grep '/dev/sgx_enclave cannot be opened.*device plugin.*--enable-sgxquotehelper' "$dir/sgx.log"
}

# offer_epc EPC DEVICES: as JSON. It stands in for Intel's device plugin.
offer_epc() {
  kubectl patch node "$pretending" --subresource status --type merge \
    --patch "{\"status\": {\"capacity\": {\"sgx.intel.com/epc\": $1, \"sgx.intel.com/enclave\": $2}}}" >/dev/null
}
