# The bloomline_key_* metrics come from `bloomline list --prometheus`, and redis_script_values from
# redis_exporter with exporter.lua. docs/monitoring.md sets up both.
groups:
  - name: bloomline
    rules:
      - alert: BloomlineFilterFull
        expr: bloomline_key_full == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.key }} is full and cannot grow. Rebuild it larger."

      - alert: BloomlineAddsRefused
        expr: increase(redis_script_values{key="bf_refused_adds"}[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} refuses adds: a filter is full, or at a memory limit."

      # An open rebuild errs at the sum of two rates, and has an alert of its own.
      - alert: BloomlineRateAboveTarget
        expr: bloomline_key_error_now > bloomline_key_error_target unless bloomline_key_rebuilding == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.key }} errs more often than was asked. Rebuild it in the native format."

      - alert: BloomlineRebuildLeftOpen
        expr: bloomline_key_rebuilding == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.key }} has been rebuilding for an hour. Run its job again."

      # Not an increase: the writes stay missing, and an AOF is replayed before the first scrape.
      - alert: BloomlineUpstreamWritesFailed
        expr: redis_script_values{key="bf_upstream_failures"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} lacks writes of its primary or AOF. Do not promote it; see its log."
