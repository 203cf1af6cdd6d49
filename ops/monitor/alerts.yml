# Alert rules for Prometheus. They take the mains to be scraped as the job "regent".
groups:
  - name: regent
    rules:
      - alert: RegentMainDown
        expr: up{job="regent"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Main {{ $labels.instance }} does not answer, or refuses the scrape's token."
      - alert: RegentNoLeader
        expr: regent_has_leader == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Main {{ $labels.instance }} knows no leader. Sessions go on, and changes are refused."
      - alert: RegentDatabaseUnusable
        expr: regent_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Main {{ $labels.instance }} cannot use the database."
      - alert: RegentMainUnwell
        expr: min by (job, main) (regent_main_healthy) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Main {{ $labels.main }} is unwell, or cut off from another."
      - alert: RegentLeaderFlapping
        expr: max by (job) (changes(regent_epoch[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "The leader keeps changing. `regent cluster history` says why."
      - alert: RegentStandbyLost
        expr: max by (job) (regent_database_standbys) < max by (job) (max_over_time(regent_database_standbys[1d]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The database has fewer standbys than it had in the last day."
      - alert: RegentRequestsFailing
        expr: increase(regent_requests_total{outcome="failed"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Requests fail on main {{ $labels.instance }}. Its log says why."
      - alert: RegentChangesSlow
        expr: histogram_quantile(0.9, rate(regent_change_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One change in ten takes over a second."
      - alert: RegentSchedulerLate
        expr: max by (job) (regent_scheduler_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Schedules are over a minute late."
      - alert: RegentInboxAlert
        expr: max by (job, kind) (regent_inbox_alerts{kind!~"agent.*|quorum.risk"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "`regent inbox` has an alert of kind {{ $labels.kind }}."
      - alert: RegentCertificateExpiring
        expr: min by (job) (regent_certificate_expiry_timestamp_seconds) - time() < 86400
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A site's certificate has less than a day left."
      - alert: RegentNoRecentBackup
        expr: time() - max by (job) (regent_backup_timestamp_seconds) > 2 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "There has been no good backup for two days."
      - alert: RegentDiskFilling
        expr: regent_disk_free_bytes < 1e9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Main {{ $labels.instance }} has less than 1 GB of disk left."
      - alert: RegentDescriptorsRunningOut
        expr: process_open_fds{job="regent"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Main {{ $labels.instance }} is near its limit of open files."
