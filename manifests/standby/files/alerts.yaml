# Prometheus rules. docs/operations.md says what each alert means, and what to do.
#
# Routers repeat the metrics of the pools that they follow, and replicas of the authority those of
# their shared state, so both are taken with `max`. Deployments are told apart by `namespace`, if any.
groups:
  - name: standby-servers
    rules:
      - alert: StandbyServerDown
        expr: |
          up == 0 and on (job, instance) (
            max_over_time(standby_queue_depth[1d])
            or max_over_time(standby_pool_max[1d])
            or max_over_time(standby_authority_state_up[1d])
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer its scrapes."
      - alert: StandbyAuthorityUnmonitored
        expr: absent(standby_authority_state_up)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: No authority is scraped, so nothing watches certificates and collateral.

  - name: standby-routing
    rules:
      - alert: StandbyNoWrappers
        expr: standby_wrappers{state="connected"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Router {{ $labels.instance }} reaches no wrapper."
      - alert: StandbyWrapperUnreachable
        expr: standby_wrappers{state="unreachable"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Router {{ $labels.instance }} cannot reach {{ $value }} of its wrappers."
      - alert: StandbyLoginsRefused
        expr: |
          sum by (namespace) (rate(standby_refusals_total{reason=~"queue_full|queue_deadline|unreachable"}[5m]))
            > 0.01 * sum by (namespace) (rate(standby_claims_total[5m]))
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of logins get no instance.
      - alert: StandbyLoginsWaiting
        expr: |
          sum by (namespace) (rate(standby_claims_total{start="cold"}[10m]))
            / sum by (namespace) (rate(standby_claims_total[10m])) > 0.1
          and sum by (namespace) (standby_pool_spares) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of logins wait for an instance to start."
      - alert: StandbyOutOfDescriptors
        expr: increase(standby_accept_pauses_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Router {{ $labels.instance }} has run out of file descriptors."

  - name: standby-pools
    rules:
      - alert: StandbyPoolsNearlyFull
        expr: |
          sum by (namespace) (max by (namespace, wrapper, state) (standby_instances{state=~"reserved|active"}))
            / sum by (namespace) (max by (namespace, wrapper) (standby_pool_max)) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Users hold {{ $value | humanizePercentage }} of the instances that the pools may run."
      - alert: StandbyStartsFailing
        expr: max by (namespace, wrapper) (standby_pool_failing) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Wrapper {{ $labels.wrapper }} cannot start instances."
      - alert: StandbyInstancesCrashing
        expr: max by (namespace, wrapper, kind) (increase(standby_instance_failures_total{kind=~"crash|hang"}[15m])) > 3
        labels: { severity: warning }
        annotations:
          summary: "Instances of wrapper {{ $labels.wrapper }} {{ $labels.kind }} repeatedly."
      - alert: StandbyStoreFailing
        expr: max by (namespace, wrapper) (increase(standby_store_failures_total[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The store keeps failing the requests of wrapper {{ $labels.wrapper }}."
      - alert: StandbyCommitsSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, le) (
            max by (namespace, wrapper, le) (rate(standby_commit_seconds_bucket[10m]))
          )) > 2.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "One commit in a hundred takes {{ $value | humanizeDuration }} or more."

  - name: standby-authority
    rules:
      - alert: StandbyStateUnreachable
        expr: max by (namespace) (standby_authority_state_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No replica of the authority can use its state, so nobody can log in or write.
      - alert: StandbyStateFailing
        expr: rate(standby_authority_state_failures_total{kind="unavailable"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Calls from {{ $labels.instance }} to its state keep failing."
      - alert: StandbyStateDamaged
        expr: increase(standby_authority_state_failures_total{kind="damaged"}[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has read a record that is damaged."
      - alert: StandbyNotSetUp
        expr: max by (namespace) (standby_authority_policy_serial == 0 or standby_authority_epoch == 0)
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: The authority has no policy, or no heads.
      - alert: StandbyAuthoritySlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, le) (
            rate(standby_authority_request_seconds_bucket{request=~"login|read_head|swap_head"}[10m])
          )) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "One head operation in a hundred takes {{ $value | humanizeDuration }} or more."
      - alert: StandbyAdmissionsDenied
        expr: sum by (namespace) (rate(standby_authority_requests_total{request=~"admit|reattest", outcome="denied"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The authority keeps refusing the evidence of instances.
      - alert: StandbyLeasesNearCap
        expr: max by (namespace, app) (standby_authority_leases / standby_authority_max_leases) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app }} uses {{ $value | humanizePercentage }} of its leases."
      - alert: StandbyClockSkew
        expr: abs(standby_authority_time_seconds - timestamp(standby_authority_time_seconds)) > 10
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The clock of {{ $labels.instance }} is {{ $value | humanizeDuration }} from Prometheus's."

  - name: standby-group
    rules:
      - alert: StandbyGroupStopped
        expr: max by (namespace) (standby_group_ready * standby_group_open) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The authority's group serves nobody.
      - alert: StandbyGroupShort
        expr: sum by (namespace) (standby_group_ready) < max by (namespace) (standby_group_size)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The authority's group has only {{ $value }} working members."
      - alert: StandbyGroupRenewalDue
        expr: max by (namespace) (standby_group_renewal_timestamp_seconds) - time() < 30 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The group's keys end in {{ $value | humanizeDuration }}."
      - alert: StandbyGroupTimeDue
        expr: max by (namespace) (standby_group_clock_limit_timestamp_seconds) - time() < 3 * 86400
        labels: { severity: critical }
        annotations:
          summary: "The group's time stops in {{ $value | humanizeDuration }}."
      - alert: StandbyGroupNearlyFull
        expr: max by (namespace) (standby_group_record_bytes / standby_group_capacity_bytes) > 0.6
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The group's records take {{ $value | humanizePercentage }} of a member's room."
      - alert: StandbyGroupCheckpointOld
        expr: |
          max by (namespace) (standby_group_open) == 1
            unless on (namespace) time() - max by (namespace) (standby_group_checkpoint_timestamp_seconds) < 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: No host has saved a checkpoint of the group in the last hour.

  - name: standby-expiry
    rules:
      # etcd's certificates are often short-lived, and so are a group's, so only the second rule covers them.
      - alert: StandbyCertificateExpiring
        expr: |
          min by (namespace, kind, purpose) (
            standby_authority_certificate_expiry_timestamp_seconds{purpose=~"authority|instances|clients"}
            unless (
              standby_authority_certificate_expiry_timestamp_seconds{kind="online", purpose=~"authority|instances"}
              and on (instance) standby_group_ready
            )
          ) - time() < 90 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.kind }} certificate for {{ $labels.purpose }} expires in {{ $value | humanizeDuration }}."
      - alert: StandbyCertificateExpiring
        expr: min by (namespace, kind, purpose) (standby_authority_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.kind }} certificate for {{ $labels.purpose }} expires in {{ $value | humanizeDuration }}."
      - alert: StandbyCollateralExpiring
        expr: min by (namespace, platform) (standby_authority_collateral_expiry_timestamp_seconds) - time() < 7 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The collateral of platform {{ $labels.platform }} expires in {{ $value | humanizeDuration }}."
      - alert: StandbyCollateralExpiring
        expr: min by (namespace, platform) (standby_authority_collateral_expiry_timestamp_seconds) - time() < 2 * 86400
        labels: { severity: critical }
        annotations:
          summary: "The collateral of platform {{ $labels.platform }} expires in {{ $value | humanizeDuration }}."
