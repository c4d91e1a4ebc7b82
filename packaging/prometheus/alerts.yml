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

      - alert: BloomlineGuardInDoubt
        expr: redis_script_values{key="bf_num_guards_in_doubt"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has a guard that lets every lookup through. Load it again."

      # Each lapse holds up the key's writers for as long as one lease.
      - alert: BloomlineMirrorsLapsing
        expr: increase(redis_script_values{key="bf_mirror_lapses"}[5m]) > 10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Mirrors of {{ $labels.instance }} keep losing their leases. Look for pauses in the applications."

      # A replacement makes every mirror reload once, which is over before this fires.
      - alert: BloomlineMirrorsReloading
        expr: increase(redis_script_values{key="bf_mirror_reloads"}[5m]) > 10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Mirrors of {{ $labels.instance }} keep reloading. They may fall behind bf-max-mirror-bytes."

      # Not an increase: the writes stay missing, and an AOF is replayed before the first scrape.
      - alert: BloomlineUpstreamWritesFailed
        expr: redis_script_values{key="bf_upstream_failures"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} lacks writes of its primary or AOF. Do not promote it; see its log."
