# A plain Prometheus rules file. The chart adds each alert's runbook_url.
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
        expr: >-
          max by (namespace, kind, name, function, state, reason)
          (unstale_target_not_fresh{state!~"waiting|paused", reason!~"Audit|RolledBack|RestartUndone"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} is {{ $labels.state }}: {{ $labels.reason }}."
          description: "`unstale check{{ with $labels.namespace }} -n {{ . }}{{ end }}` gives the cause."
      - alert: UnstaleRestartUndone
        expr: max by (namespace, kind, name) (unstale_target_not_fresh{reason=~"RolledBack|RestartUndone"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The restart of the {{ $labels.kind }} {{ $labels.name }} was undone.
          description: Its pods may run on the old value. Mend the input, or run `kubectl rollout restart`.
      - alert: UnstaleTargetWaitingLong
        expr: >-
          time() - min by (namespace, kind, name, reason)
          (unstale_target_not_fresh_since_timestamp_seconds{state="waiting", reason!="OutsideWindow"}) > 6 * 3600
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} has waited for over six hours: {{ $labels.reason }}."
          description: "`unstale check{{ with $labels.namespace }} -n {{ . }}{{ end }}` says what for."
      - alert: UnstaleTargetsUnnamed
        expr: max(unstale_unnamed_targets) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More targets are not fresh than the metrics can name.
          description: "`unstale check` lists them all."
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
  # These come from both.
  - name: unstale-notifications
    rules:
      - alert: UnstaleNotificationsFailing
        # A series begins with its first failure, which `increase` does not see.
        expr: >-
          count by (receiver) (increase(unstale_notifications_total{result!="sent"}[30m]) > 0
          or (last_over_time(unstale_notifications_total{result!="sent"}[30m])
          unless last_over_time(unstale_notifications_total[30m] offset 30m)))
        labels: {severity: warning}
        annotations:
          summary: A message for the receiver {{ $labels.receiver }} was not delivered.
          description: Run `unstale doctor --notify`. The log has the cause.
