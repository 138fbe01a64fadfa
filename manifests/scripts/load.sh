#!/usr/bin/env bash
# Runs `standby load` in a Pod, through the routers' Service. It goes with install.sh.
# shellcheck disable=SC2154

# pods COMPONENT: those that are not terminating, as JSON.
pods() {
  k get pods --selector "app.kubernetes.io/component=$1" --output json |
    jq '.items | map(select(.metadata.deletionTimestamp | not))'
}

authority_node() { { pods authority && pods member; } | jq -rs 'add[0].spec.nodeName'; }

# An update may have moved the authority, and `home` must be its node.
follow_authority() {
  home=$(authority_node)
  jq --arg home "$home" '.spec.nodeName = $home' "$dir/load.json" >"$dir/moved.json"
  mv "$dir/moved.json" "$dir/load.json"
}

# Enrols 24 users, and sets `home` to the authority's node, where loads run.
prepare_load() {
  local names=(load{11..34}) files=() name file router
  enrol "standby-router:$(k get service standby-router --output 'jsonpath={.spec.ports[0].port}')" "${names[@]}"
  for name in "${names[@]}"; do
    for file in "$dir/users/$name"/customer/*; do files+=("--from-file=${name}_customer_${file##*/}=$file"); done
  done
  k create secret generic profiles "${files[@]}"
  home=$(authority_node)
  router=$(pods router | jq '.[0].spec')
  k get secret profiles --output json | jq --argjson router "$router" --arg home "$home" '
    (.data | keys | map({key: ., path: gsub("_"; "/")})) as $items | {
      apiVersion: "v1", kind: "Pod", metadata: {generateName: "load-"},
      spec: ($router | {securityContext, imagePullSecrets, tolerations, enableServiceLinks} + {
        nodeName: $home, restartPolicy: "Never", terminationGracePeriodSeconds: 1,
        volumes: [{name: "users", secret: {secretName: "profiles", items: $items}}],
        containers: [.containers[0] | {image, imagePullPolicy, securityContext} + {
          name: "load", volumeMounts: [{name: "users", mountPath: "/users"}],
          args: ["load", "/users", "--csv", "--write-ratio=0.5", "--interval=500ms", "--ramp=2s"]}]})}' >"$dir/load.json"
}

# start_load OPTION...: sets `load` to its Pod, and returns when its timed part has begun.
start_load() {
  load=$(jq --arg options "$*" '.spec.containers[0].args += ($options | split(" "))' "$dir/load.json" |
    k create --filename - --output name)
  await 120 "$load to run" load_says '^(Running|error)'
}

load_says() { k logs "$load" >"$dir/load.log" && grep -E "$1" "$dir/load.log"; }

load_has_ended() { k get "$load" --output 'jsonpath={.status.phase}' | grep -E 'Succeeded|Failed'; }

# A load succeeds only if no operation failed, no answer was wrong and no acknowledged write was
# lost. Its rows are added to $dir/rows.
finish_load() {
  await 180 "$load to end" load_has_ended
  k logs "$load" >"$dir/load.log"
  [[ $(load_has_ended) == Succeeded ]] || die "the load failed: $(cat "$dir/load.log")"
  grep -E '^[A-Z_]+,' "$dir/load.log" >>"$dir/rows"
  k delete "$load" --wait=false >/dev/null
}

# keep_loading OPTION...: runs one load after another until stop_loading.
keep_loading() {
  rm -f "$dir/stop" "$dir/loading"
  (
    until [[ -e $dir/stop ]]; do
      start_load "$@"
      touch "$dir/loading"
      finish_load
    done
  ) &
  loader=$!
  await 120 "the load to run" test -e "$dir/loading"
}

stop_loading() {
  touch "$dir/stop"
  wait "$loader" || die "a load failed"
  loader=
}

# Sets `figures`, `slowest_ms` and `retries` from the loads since the last call.
tally() {
  local count writes failed
  read -r count writes failed retries slowest_ms < <(awk -F, '
    { count += $2; retries += $7; failed += $8; if ($6 > slowest) slowest = $6 }
    $1 ~ /WRITE$/ { writes += $2 }
    END { printf "%d %d %d %d %d\n", count, writes, failed, retries, slowest }' "$dir/rows")
  rm "$dir/rows"
  figures="$count operations, $writes writes, $failed failed, $retries retries, slowest $slowest_ms ms"
  ((writes > 0 && failed == 0)) || die "$figures"
}
