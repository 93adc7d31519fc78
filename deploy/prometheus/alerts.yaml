# Alerts on the workers' /metrics. With several apps, scrape each as a job of its own.
groups:
  - name: clicktide
    rules:
      - alert: ClicktideHasNoLearner
        expr: >
          absent(clicktide_pending_records)
          or (count by (job) (clicktide_broker_reachable) unless count by (job) (clicktide_pending_records))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is running the learner, so nothing is published.
      - alert: ClicktideCannotReachKafka
        expr: clicktide_broker_reachable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Kafka. Its log says why."
      - alert: ClicktideClockHasStopped
        expr: max by (job) (clicktide_watermark_seconds{stage="learner"}) == max by (job) (clicktide_watermark_seconds{stage="learner"} offset 10m)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The stream's clock stands still. Look for an input partition that lags, or an open transaction in one.
      - alert: ClicktideFallsBehind
        expr: >
          sum by (job) (clicktide_lag_records{stage="intake"}) > 1e6
          and sum by (job) (deriv(clicktide_lag_records{stage="intake"}[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Lag is {{ $value | humanize }} records and rising. Add workers, or if partitions are paused, lower view_sample.
      - alert: ClicktideRecoversSlowly
        expr: clicktide_recovering == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.partition }} has been recovering for 5 minutes."
      - alert: ClicktideCommitsFail
        expr: increase(clicktide_partitions_given_up_total[15m]) > 20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps giving partitions up after errors from Kafka."
      - alert: ClicktideDropsInput
        expr: >
          sum by (job, count) (rate(clicktide_counts_total{count=~"rejected|late"}[10m]))
          > on (job) group_left ()
          0.01 * sum by (job) (rate(clicktide_counts_total{count=~"views|clicks|rejected|late"}[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the input is {{ $labels.count }}. The rejected topic has each record with its reason.
      - alert: ClicktideEvicts
        expr: sum by (job, part) (increase(clicktide_evictions_total[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: The cap on {{ $labels.part }} has been reached, so some are being forgotten.
      - alert: ClicktidePredictsWorseThanPopularity
        expr: >
          max by (job, scheme) (clicktide_log_loss{scheme="tensor"})
          > on (job) group_left () 1.02 * max by (job) (clicktide_log_loss{scheme="emp"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The segments predict clicks worse than one CTR for everyone does.
