# For `make test-alerts`.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - { series: 'bloomline_key_full{key="healthy"}', values: 0+0x70 }
      - { series: 'bloomline_key_error_target{key="healthy"}', values: 0.01+0x70 }
      - { series: 'bloomline_key_error_now{key="healthy"}', values: 0.009+0x70 }
      - { series: 'bloomline_key_rebuilding{key="healthy"}', values: 1+0x20 0+0x49 }
      - { series: 'bloomline_key_full{key="full"}', values: 1+0x70 }
      - { series: 'bloomline_key_error_target{key="erring"}', values: 0.01+0x70 }
      - { series: 'bloomline_key_error_now{key="erring"}', values: 0.02+0x70 }
      - { series: 'bloomline_key_error_target{key="open"}', values: 0.01+0x70 }
      - { series: 'bloomline_key_error_now{key="open"}', values: 0.02+0x70 }
      - { series: 'bloomline_key_rebuilding{key="open"}', values: 1+0x70 }
      - { series: 'redis_script_values{key="bf_refused_adds",instance="a"}', values: 0+0x5 3+0x64 }
      - { series: 'redis_script_values{key="bf_upstream_failures",instance="a"}', values: 0+0x70 }
      - { series: 'redis_script_values{key="bf_upstream_failures",instance="b"}', values: 2+0x70 }
      - { series: 'redis_script_values{key="bf_num_guards_in_doubt",instance="a"}', values: 0+0x30 1+0x39 }
      - { series: 'redis_script_values{key="bf_mirror_lapses",instance="a"}', values: 0+5x70 }
      - { series: 'redis_script_values{key="bf_mirror_reloads",instance="a"}', values: 0+0x55 100+0x14 }
      - { series: 'redis_script_values{key="bf_mirror_reloads",instance="b"}', values: 0+5x70 }
    promql_expr_test:
      - expr: count by (alertname, key) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="BloomlineFilterFull",key="full"}', value: 1 }
          - { labels: '{alertname="BloomlineAddsRefused",key="bf_refused_adds"}', value: 1 }
          - { labels: '{alertname="BloomlineUpstreamWritesFailed",key="bf_upstream_failures"}', value: 1 }
      - expr: count by (alertname, key) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - { labels: '{alertname="BloomlineFilterFull",key="full"}', value: 1 }
          - { labels: '{alertname="BloomlineRateAboveTarget",key="erring"}', value: 1 }
          - { labels: '{alertname="BloomlineRebuildLeftOpen",key="open"}', value: 1 }
          - { labels: '{alertname="BloomlineUpstreamWritesFailed",key="bf_upstream_failures"}', value: 1 }
          - { labels: '{alertname="BloomlineGuardInDoubt",key="bf_num_guards_in_doubt"}', value: 1 }
          - { labels: '{alertname="BloomlineMirrorsLapsing",key="bf_mirror_lapses"}', value: 1 }
          - { labels: '{alertname="BloomlineMirrorsReloading",key="bf_mirror_reloads"}', value: 1 }
