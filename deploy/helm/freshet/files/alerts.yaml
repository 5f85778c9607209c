# Example alerts for Prometheus. The alerts expect the three services in a job named freshet.
groups:
  - name: freshet
    rules:
      - alert: FreshetDown
        expr: up{job="freshet"} == 0 or absent(up{job="freshet"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape a Freshet service.

      - alert: FreshetNotReady
        expr: freshet_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready. It is waiting for: {{ $labels.check }}."

      - alert: FreshetNoLeader
        expr: max by (shard) (freshet_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A shard has no leader, so the shard's Components are not applied or repaired.

      - alert: FreshetSourceStale
        expr: freshet_source_age_seconds > 3 * freshet_source_interval_seconds + 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The source of {{ $labels.component }} has had no successful fetch for more than three polling intervals."

      - alert: FreshetIntervalNotHeld
        expr: sum by (flag) (freshet_sources_slowed or freshet_budget_sources_slowed) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.flag }} keeps {{ $value }} sources from being polled at their interval. Change the flag, or increase source.interval."

      - alert: FreshetSourceFailing
        expr: freshet_component_condition{condition="Fetched"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The source of {{ $labels.component }} cannot be fetched or rendered. See the Fetched condition."

      - alert: FreshetComponentNotReady
        expr: freshet_component_ready == 0 unless freshet_component_suspended == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The Component {{ $labels.component }} is not ready."

      - alert: FreshetDeletionsWaiting
        expr: freshet_component_condition{condition="Pruned"} == 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The Component {{ $labels.component }} has deletions that wait or have failed. See the Pruned condition."

      - alert: FreshetRepairsRepeat
        expr: increase(freshet_repairs_total[30m]) > 10
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Another controller or person keeps changing the objects of {{ $labels.component }}. See the Repaired Events."

      - alert: FreshetStreamSilent
        expr: freshet_stream_silence_seconds > 120
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The reconciler receives no messages from the cache, so new content is not applied.

      - alert: FreshetSlowToApply
        expr: histogram_quantile(0.9, sum by (le) (rate(freshet_change_to_applied_seconds_bucket[1h]))) > 60
        for: 15m
        labels: {severity: info}
        annotations:
          summary: More than 10% of changes take longer than a minute to be applied.

      - alert: FreshetApiErrors
        expr: |
          sum(rate(freshet_api_requests_total{code=~"5..|429|none"}[10m]))
            / sum(rate(freshet_api_requests_total[10m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than 20% of the reconciler's requests to the API server fail.
