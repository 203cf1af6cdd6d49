# For `promtool test rules`.
rule_files: [../alerts.yml]
evaluation_interval: 1m
tests:
  - name: a failover, a restart and a daily backup fire nothing
    interval: 1m
    input_series:
      - {series: 'up{job="regent",instance="a"}', values: '1+0x18 0 1'}
      - {series: 'up{job="other",instance="x"}', values: '0+0x20'}
      - {series: 'regent_has_leader{job="regent",instance="b"}', values: '1+0x19 0'}
      - {series: 'regent_database_up{job="regent",instance="b"}', values: '1+0x19 0'}
      - {series: 'regent_main_healthy{job="regent",instance="b",main="a"}', values: '1+0x17 0 0 0'}
      - {series: 'regent_epoch{job="regent",instance="b"}', values: '1+0x17 2 3 4'}
      - {series: 'regent_database_standbys{job="regent",instance="b"}', values: '0+0x20'}
      - {series: 'regent_requests_total{job="regent",instance="b",outcome="refused"}', values: '0+5x20'}
      - {series: 'regent_requests_total{job="regent",instance="b",outcome="failed"}', values: '3+0x20'}
      - {series: 'regent_change_duration_seconds_bucket{job="regent",instance="b",le="1"}', values: '0+99x20'}
      - {series: 'regent_change_duration_seconds_bucket{job="regent",instance="b",le="10"}', values: '0+100x20'}
      - {series: 'regent_change_duration_seconds_bucket{job="regent",instance="b",le="+Inf"}', values: '0+100x20'}
      - {series: 'regent_scheduler_lag_seconds{job="regent",instance="b"}', values: '0+0x19 90'}
      - {series: 'regent_inbox_alerts{job="regent",instance="b",kind="agent.waiting"}', values: '1+0x20'}
      - {series: 'regent_certificate_expiry_timestamp_seconds{job="regent",instance="b"}', values: '200000+0x20'}
      - {series: 'regent_backup_timestamp_seconds{job="regent",instance="b"}', values: '-86400+0x20'}
      - {series: 'regent_disk_free_bytes{job="regent",instance="b"}', values: '2e9+0x20'}
      - {series: 'process_open_fds{job="regent",instance="b"}', values: '100+0x20'}
      - {series: 'process_max_fds{job="regent",instance="b"}', values: '1024+0x20'}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"} or ALERTS{alertname="RegentNoRecentBackup"}', eval_time: 19m, exp_samples: []}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 20m, exp_samples: []}

  - name: each lasting trouble fires its alert once
    interval: 1m
    input_series:
      - {series: 'up{job="regent",instance="a"}', values: '0+0x70'}
      - {series: 'regent_has_leader{job="regent",instance="b"}', values: '0+0x70'}
      - {series: 'regent_database_up{job="regent",instance="b"}', values: '0+0x70'}
      - {series: 'regent_main_healthy{job="regent",instance="b",main="a"}', values: '0+0x70'}
      - {series: 'regent_main_healthy{job="regent",instance="c",main="a"}', values: '0+0x70'}
      - {series: 'regent_epoch{job="regent",instance="b"}', values: '1+1x70'}
      - {series: 'regent_database_standbys{job="regent",instance="b"}', values: '2+0x9 1+0x60'}
      - {series: 'regent_requests_total{job="regent",instance="b",outcome="failed"}', values: '0+0x65 1+0x5'}
      - {series: 'regent_change_duration_seconds_bucket{job="regent",instance="b",le="1"}', values: '0+50x70'}
      - {series: 'regent_change_duration_seconds_bucket{job="regent",instance="b",le="10"}', values: '0+100x70'}
      - {series: 'regent_change_duration_seconds_bucket{job="regent",instance="b",le="+Inf"}', values: '0+100x70'}
      - {series: 'regent_scheduler_lag_seconds{job="regent",instance="b"}', values: '0+60x70'}
      # It goes on through a change of leader.
      - {series: 'regent_inbox_alerts{job="regent",instance="b",kind="run.failed"}', values: '1+0x67 stale'}
      - {series: 'regent_inbox_alerts{job="regent",instance="c",kind="run.failed"}', values: '_x68 1 1 1'}
      - {series: 'regent_certificate_expiry_timestamp_seconds{job="regent",instance="b"}', values: '80000+0x70'}
      - {series: 'regent_backup_timestamp_seconds{job="regent",instance="b"}', values: '-200000+0x70'}
      - {series: 'regent_disk_free_bytes{job="regent",instance="b"}', values: '5e8+0x70'}
      - {series: 'process_open_fds{job="regent",instance="b"}', values: '900+0x70'}
      - {series: 'process_max_fds{job="regent",instance="b"}', values: '1024+0x70'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="RegentMainDown"}', value: 1}
          - {labels: '{alertname="RegentNoLeader"}', value: 1}
          - {labels: '{alertname="RegentDatabaseUnusable"}', value: 1}
          - {labels: '{alertname="RegentMainUnwell"}', value: 1}
          - {labels: '{alertname="RegentLeaderFlapping"}', value: 1}
          - {labels: '{alertname="RegentStandbyLost"}', value: 1}
          - {labels: '{alertname="RegentRequestsFailing"}', value: 1}
          - {labels: '{alertname="RegentChangesSlow"}', value: 1}
          - {labels: '{alertname="RegentSchedulerLate"}', value: 1}
          - {labels: '{alertname="RegentInboxAlert"}', value: 1}
          - {labels: '{alertname="RegentCertificateExpiring"}', value: 1}
          - {labels: '{alertname="RegentNoRecentBackup"}', value: 1}
          - {labels: '{alertname="RegentDiskFilling"}', value: 1}
          - {labels: '{alertname="RegentDescriptorsRunningOut"}', value: 1}
