# All after `spec:` is a plain Prometheus rules file, so keep it last:
#   sed '1,/^spec:/d' knative/monitoring/rules.yaml > unstale.rules.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: unstale
  namespace: unstale-system
spec:
  groups:
    # These come from `unstale watch`, also with --metrics-only, so they work while the functions are at zero.
    - name: unstale-sweeps
      rules:
        - alert: UnstaleNotMonitored
          expr: absent(unstale_sweep_record_readable == 1)
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Nothing reports whether Unstale's sweeps succeed.
            description: Check that `unstale watch` runs, is scraped, and may read the sweep record.
        - alert: UnstaleSweepOverdue
          # Three sweeps at the default interval.
          expr: time() - max(unstale_last_sweep_timestamp_seconds) > 1800
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: No sweep has succeeded for more than 30 minutes.
            description: Anything may be stale. Run `unstale doctor`, then `unstale check -A`.
        - alert: UnstaleTargetsBroken
          expr: max by (function, outcome) (unstale_last_sweep_targets{outcome=~"refused|failed"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Targets of {{ $labels.function }} are {{ $labels.outcome }}: {{ $value }}."
            description: They keep their last good content. `unstale check -A` names each and its cause.
        - alert: UnstaleCertificateExpiresSoon
          expr: min by (bundle) (unstale_bundle_expiry_timestamp_seconds) - time() < 30 * 86400
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A certificate of the bundle {{ $labels.bundle }} expires within 30 days, or has expired.
            description: Add its successor to the bundle's sources, and remove it once nothing needs it.
    - name: unstale-watch
      rules:
        - alert: UnstaleEventsUndelivered
          expr: max(unstale_watch_oldest_event_seconds) > 600
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: An event has not been acknowledged for more than 10 minutes.
            description: The log of `unstale watch` names the object and the sink's answer.
        - alert: UnstaleWatchFailing
          expr: sum by (kind) (unstale_watch_watches{phase!="watching"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The kind {{ $labels.kind }} cannot be watched, so its changes wait for a sweep.
            description: Grant the permission, or turn off the function that needs the kind.
        - alert: UnstaleQueueOverflowing
          expr: >-
            sum(increase(unstale_watch_overflows_total[15m])) > 0
            or sum(increase(unstale_watch_timers_dropped_total[15m])) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Events or timers keep being given up for sweeps.
            description: Nothing is lost, but it comes late. Find the busy namespace, or raise --queue-size.
    # These come from the functions, while they run.
    - name: unstale-functions
      rules:
        - alert: UnstaleEventsFailing
          expr: >-
            sum(rate(unstale_events_total{code!~"2.."}[15m])) / sum(rate(unstale_events_total[15m])) > 0.25
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: More than a quarter of the events are refused or have to be sent again.
            description: The log of the functions has the causes.
        - alert: UnstaleEventsLost
          expr: sum by (function) (increase(unstale_sweep_caught_total[30m])) > 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: Sweeps keep making changes for {{ $labels.function }} that no event brought.
            description: The event source loses events, or does not watch a kind that this function needs.
