# Example rules for Prometheus. They expect the three services in a job called freshet.
groups:
  - name: freshet
    rules:
      - alert: FreshetDown
        expr: up{job="freshet"} == 0 or absent(up{job="freshet"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A Freshet service cannot be scraped.

      - alert: FreshetNotReady
        expr: freshet_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} waits for: {{ $labels.check }}."

      - alert: FreshetNoLeader
        expr: max by (shard) (freshet_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No reconciler of a shard holds its Lease, so nothing of it is applied or repaired.

      - alert: FreshetSourceStale
        expr: freshet_source_age_seconds > 3 * freshet_source_interval_seconds + 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The origin of {{ $labels.component }} has not confirmed its content for several intervals."

      - alert: FreshetSourceFailing
        expr: freshet_component_condition{condition="Fetched"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The source of {{ $labels.component }} gives no usable revision."

      - alert: FreshetComponentNotReady
        expr: freshet_component_ready == 0 unless freshet_component_suspended == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} is not ready."

      - alert: FreshetDeletionsWaiting
        expr: freshet_component_condition{condition="Pruned"} == 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.component }} has deletions that are held or refused."

      - alert: FreshetRepairsRepeat
        expr: increase(freshet_repairs_total[30m]) > 10
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Something keeps changing the objects of {{ $labels.component }}."

      - alert: FreshetStreamSilent
        expr: freshet_stream_silence_seconds > 120
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The reconciler hears nothing from the cache, so it applies no new content.

      - alert: FreshetSlowToApply
        expr: histogram_quantile(0.9, sum by (le) (rate(freshet_change_to_applied_seconds_bucket[1h]))) > 60
        for: 15m
        labels: {severity: info}
        annotations:
          summary: More than one change in ten takes over a minute to be applied.

      - alert: FreshetApiErrors
        expr: |
          sum(rate(freshet_api_requests_total{code=~"5..|429|none"}[10m]))
            / sum(rate(freshet_api_requests_total[10m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server fails more than a fifth of the reconciler's requests.
