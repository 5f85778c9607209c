# For `promtool test rules`: each alert is quiet at first, and then fires only for the faulty series.
rule_files: [../deploy/helm/freshet/files/alerts.yaml]
tests:
  - name: FreshetDown
    interval: 1m
    input_series:
      - {series: 'up{job="freshet"}', values: 1x5 0x10}
    alert_rule_test:
      - {alertname: FreshetDown, eval_time: 8m}
      - alertname: FreshetDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: freshet, severity: critical}
            exp_annotations:
              summary: "Prometheus cannot scrape a Freshet service."

  - name: FreshetNotReady
    interval: 1m
    input_series:
      - {series: 'freshet_ready{instance="c",check="store"}', values: 0x10}
      - {series: 'freshet_ready{instance="r",check="cache"}', values: 1x10}
    alert_rule_test:
      - {alertname: FreshetNotReady, eval_time: 2m}
      - alertname: FreshetNotReady
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: c, check: store, severity: critical}
            exp_annotations:
              summary: "c is not ready. It is waiting for: store."

  - name: FreshetSourceStale
    interval: 1m
    input_series:
      - {series: 'freshet_source_age_seconds{component="a/b"}', values: 0+60x30}
      - {series: 'freshet_source_interval_seconds{component="a/b"}', values: 60x30}
      - {series: 'freshet_source_age_seconds{component="a/fine"}', values: 0+60x30}
      - {series: 'freshet_source_interval_seconds{component="a/fine"}', values: 3600x30}
    alert_rule_test:
      - {alertname: FreshetSourceStale, eval_time: 8m}
      - alertname: FreshetSourceStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {component: a/b, severity: warning}
            exp_annotations:
              summary: "The source of a/b has had no successful fetch for more than three polling intervals."

  - name: FreshetIntervalNotHeld
    interval: 1m
    input_series:
      - {series: 'freshet_sources_slowed{instance="a",flag="--max-poll-rate"}', values: 30x20}
      - {series: 'freshet_sources_slowed{instance="b",flag="--max-poll-rate"}', values: 10x20}
      - {series: 'freshet_sources_slowed{instance="a",flag="--min-interval"}', values: 0x20}
      - {series: 'freshet_budget_sources_slowed{instance="r",flag="--budget-fetches"}', values: 2x20}
    alert_rule_test:
      - {alertname: FreshetIntervalNotHeld, eval_time: 10m}
      - alertname: FreshetIntervalNotHeld
        eval_time: 16m
        exp_alerts:
          - exp_labels: {flag: --max-poll-rate, severity: warning}
            exp_annotations:
              summary: "--max-poll-rate keeps 40 sources from being polled at their interval. Change the flag, or increase source.interval."
          - exp_labels: {flag: --budget-fetches, severity: warning}
            exp_annotations:
              summary: "--budget-fetches keeps 2 sources from being polled at their interval. Change the flag, or increase source.interval."

  - name: FreshetSourceFailing
    interval: 1m
    input_series:
      - {series: 'freshet_component_condition{component="a/b",condition="Fetched"}', values: 0x20}
      - {series: 'freshet_component_condition{component="a/fine",condition="Drifted"}', values: 0x20}
    alert_rule_test:
      - {alertname: FreshetSourceFailing, eval_time: 10m}
      - alertname: FreshetSourceFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {component: a/b, condition: Fetched, severity: warning}
            exp_annotations:
              summary: "The source of a/b cannot be fetched or rendered. See the Fetched condition."

  - name: FreshetComponentNotReady
    interval: 1m
    input_series:
      - {series: 'freshet_component_ready{component="a/b"}', values: 0x20}
      - {series: 'freshet_component_suspended{component="a/b"}', values: 0x20}
      - {series: 'freshet_component_ready{component="a/fine"}', values: 0x20}
      - {series: 'freshet_component_suspended{component="a/fine"}', values: 1x20}
    alert_rule_test:
      - {alertname: FreshetComponentNotReady, eval_time: 10m}
      - alertname: FreshetComponentNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {component: a/b, severity: warning}
            exp_annotations:
              summary: "The Component a/b is not ready."

  - name: FreshetDeletionsWaiting
    interval: 1m
    input_series:
      - {series: 'freshet_component_condition{component="a/b",condition="Pruned"}', values: 0x70}
    alert_rule_test:
      - {alertname: FreshetDeletionsWaiting, eval_time: 30m}
      - alertname: FreshetDeletionsWaiting
        eval_time: 65m
        exp_alerts:
          - exp_labels: {component: a/b, condition: Pruned, severity: info}
            exp_annotations:
              summary: "The Component a/b has deletions that wait or have failed. See the Pruned condition."

  - name: FreshetRepairsRepeat
    interval: 1m
    input_series:
      - {series: 'freshet_repairs_total{component="a/b"}', values: 0+1x60}
      - {series: 'freshet_repairs_total{component="a/fine"}', values: 0 3x60}
    alert_rule_test:
      - {alertname: FreshetRepairsRepeat, eval_time: 20m}
      - alertname: FreshetRepairsRepeat
        eval_time: 50m
        exp_alerts:
          - exp_labels: {component: a/b, severity: warning}
            exp_annotations:
              summary: "Another controller or person keeps changing the objects of a/b. See the Repaired Events."

  - name: FreshetStreamSilent
    interval: 1m
    input_series:
      - {series: 'freshet_stream_silence_seconds', values: 5x5 60+60x10}
    alert_rule_test:
      - {alertname: FreshetStreamSilent, eval_time: 5m}
      - alertname: FreshetStreamSilent
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "The reconciler receives no messages from the cache, so new content is not applied."

  - name: FreshetSlowToApply
    interval: 1m
    input_series:
      - {series: 'freshet_change_to_applied_seconds_bucket{le="60.0"}', values: 0+1x30 30x40}
      - {series: 'freshet_change_to_applied_seconds_bucket{le="300.0"}', values: 0+1x70}
      - {series: 'freshet_change_to_applied_seconds_bucket{le="+Inf"}', values: 0+1x70}
    alert_rule_test:
      - {alertname: FreshetSlowToApply, eval_time: 30m}
      - alertname: FreshetSlowToApply
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: "More than 10% of changes take longer than a minute to be applied."

  - name: FreshetApiErrors
    interval: 1m
    input_series:
      - {series: 'freshet_api_requests_total{code="200"}', values: 0+2x60}
      - {series: 'freshet_api_requests_total{code="503"}', values: 0x20 1+1x40}
    alert_rule_test:
      - {alertname: FreshetApiErrors, eval_time: 20m}
      - alertname: FreshetApiErrors
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "More than 20% of the reconciler's requests to the API server fail."
