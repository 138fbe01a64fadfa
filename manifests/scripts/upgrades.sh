#!/usr/bin/env bash
# What an upgrade must refuse, and what it must keep. It goes with install.sh.
# shellcheck disable=SC2154

# The release's claims do not exist and its etcd has no Secret, so none of its Pods ever runs.
check_upgrades() {
  local namespace=$namespace-upgrades
  local etcd='authority.etcd.secret=absent,authority.etcd.endpoints={https://a.invalid}'
  local values=(--set 'store.volume.existingClaim=data,authority.volume.existingClaim=state,router.replicas=0'
    --set 'autoscaling.mode=fixed,autoscaling.minReplicas=3')
  create_namespace
  release
  upgrade_is_refused store.volume.existingClaim=empty 'store from claim/data to claim/empty'
  upgrade_is_refused store.s3.url=s3://typo 'store from claim/data to s3://typo'
  upgrade_is_refused app=sql 'app from meter to sql'
  upgrade_is_refused domain=other.example 'domain from meters.localhost to other.example'
  upgrade_is_refused authority.volume.existingClaim=empty 'authority from claim/state to claim/empty'
  upgrade_is_refused "$etcd" 'confirm.authority=/standby@https://a.invalid'
  values+=(--set "$etcd,confirm.authority=/standby@https://a.invalid")
  release
  upgrade_is_refused authority.etcd.prefix=/typo 'authority from /standby@https://a.invalid to /typo@'
  upgrade_is_refused 'authority.etcd.endpoints={https://b.invalid}' 'to /standby@https://b.invalid'
  pass "an upgrade that moves the store, the application, the authority's state or the domain needs confirming"

  values+=(--set 'autoscaling.mode=external,confirm.authority=,authority.etcd.endpoints={https://b.invalid,https://a.invalid}')
  release
  [[ $(wrappers_field .spec.replicas) == 3 ]] || die "leaving the fixed mode changed the replicas"
  release
  [[ $(wrappers_field .spec.replicas) == 3 ]] || die "the upgrade after leaving the fixed mode changed the replicas"
  k scale deployment standby-wrapper --replicas 4 >/dev/null
  release
  [[ $(wrappers_field .spec.replicas) == 4 ]] || die "an upgrade undid the scaling"
  helm uninstall standby --namespace "$namespace" >/dev/null
  pass "the number of wrappers outlasts a change from fixed to external scaling"
}

# upgrade_is_refused SETTINGS WORDS
upgrade_is_refused() {
  local values=("${values[@]}" --set "$1")
  ! release 2>"$dir/refusal" || die "an upgrade with $1 was allowed"
  grep -qF "$2" "$dir/refusal" || die "$(<"$dir/refusal")"
}
