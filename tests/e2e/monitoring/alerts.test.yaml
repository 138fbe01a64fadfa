# For `promtool test rules`. Time starts at zero, and each case lists every alert that fires.
rule_files: [../../../manifests/standby/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: expiry warns, and then pages
    interval: 1m
    input_series:
      - { series: standby_authority_state_up, values: 1+0x20 }
      - series: standby_authority_certificate_expiry_timestamp_seconds{kind="online", purpose="clients"}
        values: 7776600+0x20 # 90 days and 10 minutes
      - series: standby_authority_certificate_expiry_timestamp_seconds{kind="online", purpose="etcd"}
        values: 2592000+0x20 # 30 days
      - series: standby_authority_collateral_expiry_timestamp_seconds{platform="p"}
        values: 173400+0x20 # 2 days and 10 minutes
    promql_expr_test:
      - expr: &firing count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="StandbyCollateralExpiring", severity="warning"}', value: 1 }
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="StandbyCertificateExpiring", severity="warning"}', value: 1 }
          - { labels: '{alertname="StandbyCollateralExpiring", severity="warning"}', value: 1 }
          - { labels: '{alertname="StandbyCollateralExpiring", severity="critical"}', value: 1 }

  - name: one replica without its state pages nobody, and both do
    interval: 1m
    input_series:
      - { series: 'standby_authority_state_up{instance="a"}', values: 0+0x20 }
      - { series: 'standby_authority_state_up{instance="b"}', values: 1+0x10 0+0x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m, exp_samples: [] }
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - { labels: '{alertname="StandbyStateUnreachable", severity="critical"}', value: 1 }

  - name: what several servers repeat is counted once
    interval: 1m
    input_series:
      - { series: standby_authority_state_up, values: 1+0x40 }
      - { series: 'standby_authority_leases{instance="a", app="m"}', values: 60+0x15 95+0x25 }
      - { series: 'standby_authority_leases{instance="b", app="m"}', values: 60+0x15 95+0x25 }
      - { series: 'standby_authority_max_leases{instance="a", app="m"}', values: 100+0x40 }
      - { series: 'standby_authority_max_leases{instance="b", app="m"}', values: 100+0x40 }
      - { series: 'standby_instances{instance="router", wrapper="w", state="active"}', values: 6+0x15 10+0x25 }
      - { series: 'standby_instances{instance="wrapper", wrapper="w", state="active"}', values: 6+0x15 10+0x25 }
      - { series: 'standby_pool_max{instance="wrapper", wrapper="w"}', values: 10+0x40 }
    promql_expr_test:
      - { expr: *firing, eval_time: 14m, exp_samples: [] }
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="StandbyLeasesNearCap", severity="warning"}', value: 1 }
          - { labels: '{alertname="StandbyPoolsNearlyFull", severity="warning"}', value: 1 }

  - name: the noise of strangers is no outage, and a queue that times out is
    interval: 1m
    input_series:
      - { series: standby_authority_state_up, values: 1+0x40 }
      - { series: 'standby_claims_total{start="warm"}', values: 0+0x40 }
      - { series: 'standby_refusals_total{reason="not_tls"}', values: 0+500x40 }
      - { series: 'standby_refusals_total{reason="queue_deadline"}', values: 0+0x15 5+5x25 }
    promql_expr_test:
      - { expr: *firing, eval_time: 14m, exp_samples: [] }
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="StandbyLoginsRefused", severity="critical"}', value: 1 }

  - name: a server of ours that dies, a forged value and a stopped clock are noticed
    interval: 1m
    input_series:
      - { series: 'up{instance="ours"}', values: 1 0+0x20 }
      - { series: 'up{instance="theirs"}', values: 1 0+0x20 }
      - { series: 'standby_queue_depth{instance="ours"}', values: 0 stale }
      - { series: standby_authority_state_up, values: 1+0x20 }
      - { series: 'standby_authority_state_failures_total{kind="damaged"}', values: 0 1+0x20 }
      - { series: 'standby_authority_time_seconds{instance="right"}', values: 0+60x20 }
      - { series: 'standby_authority_time_seconds{instance="stopped"}', values: 0+0x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="StandbyClockSkew", severity="warning"}', value: 1 }
          - { labels: '{alertname="StandbyServerDown", severity="warning"}', value: 1 }
          - { labels: '{alertname="StandbyStateDamaged", severity="critical"}', value: 1 }

  - name: a store that fails once pages nobody, and one that keeps failing does
    interval: 1m
    input_series:
      - { series: standby_authority_state_up, values: 1+0x30 }
      - { series: 'standby_store_failures_total{wrapper="w"}', values: 0 0 9+0x15 10+1x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 8m, exp_samples: [] }
      - expr: *firing
        eval_time: 26m
        exp_samples:
          - { labels: '{alertname="StandbyStoreFailing", severity="critical"}', value: 1 }

  - name: a group warns of its renewal, of a missing member and then of its stop
    interval: 1m
    input_series:
      - { series: standby_authority_state_up, values: 1+0x40 }
      - { series: 'standby_group_ready{instance="a"}', values: 1+0x30 0+0x10 }
      - { series: 'standby_group_ready{instance="b"}', values: 1+0x30 0+0x10 }
      - { series: 'standby_group_ready{instance="c"}', values: 1+0x10 0+0x30 }
      - { series: 'standby_group_open{instance="a"}', values: 1+0x40 }
      - { series: 'standby_group_size{instance="a"}', values: 3+0x40 }
      - { series: 'standby_group_checkpoint_timestamp_seconds{instance="a"}', values: 0+60x40 }
      - series: standby_group_renewal_timestamp_seconds{instance="a"}
        values: 2592600+0x40 # 30 days and 10 minutes
      - series: standby_authority_certificate_expiry_timestamp_seconds{instance="a", kind="online", purpose="instances"}
        values: 2592600+0x40
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - &due { labels: '{alertname="StandbyGroupRenewalDue", severity="warning"}', value: 1 }
          - &short { labels: '{alertname="StandbyGroupShort", severity="critical"}', value: 1 }
      - expr: *firing
        eval_time: 35m
        exp_samples: [*due, *short, { labels: '{alertname="StandbyGroupStopped", severity="critical"}', value: 1 }]
