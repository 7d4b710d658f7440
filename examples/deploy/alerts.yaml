# Prometheus alert rules for firn run. List this file under rule_files, and scrape /metrics as the job "firn".
groups:
  - name: firn
    rules:
      - alert: FirnDown
        expr: up{job="firn"} == 0 or absent(up{job="firn"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Firn does not answer.
          description: The lake is falling behind, and the source may be keeping its log. Start firn run.

      - alert: FirnGap
        expr: firn_gap == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }} has a gap in its source's log."
          description: "No table takes changes. For the cause: firn status. To go on: firn recopy --all"

      - alert: FirnUnhealthy
        expr: firn_healthy == 0 unless firn_gap == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }} is failing or stalled."
          description: The status page has the cause.

      # A standby is healthy and has no lag, even if what it waits for is a frozen sync.
      - alert: FirnOnlyStandbys
        expr: min by (pipeline) (firn_standby) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Every service of {{ $labels.pipeline }} is a standby."
          description: The status page names the process that they wait for. Check that it is at work.

      - alert: FirnTablesParked
        expr: firn_parked_tables > 0
        # A table whose cause goes away comes back by itself.
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} has {{ $value }} parked tables."
          description: "The other tables go on. For the causes and the next commands: firn status"

      - alert: FirnColumnsHeld
        expr: firn_held_columns > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} holds {{ $value }} columns out of the lake."
          description: "Name each under columns in the pipeline file. To list them: firn status"

      # With a schedule or a long commit.interval, raise this limit above the time between two commits.
      - alert: FirnLagging
        expr: firn_lag_seconds > 600 unless firn_paused == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind its source."
          description: The status page shows what it is doing.

      - alert: FirnWaiting
        expr: firn_longest_wait_seconds > 1800
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} has waited for {{ $value | humanizeDuration }}."
          description: The status page names the transaction or lock that it waits for.

      # Set this limit well below max_slot_wal_keep_size, and below the source's free disk.
      - alert: FirnRetainsLog
        expr: firn_retained_log_bytes > 10e9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The source keeps {{ $value | humanize1024 }}B of log for {{ $labels.pipeline }}."
          description: That ends in a full disk or a gap. Resume or mend the pipeline, or remove it with firn detach.
