# `make chart` writes this file from charts/unstale.
# All after `spec:` is a plain Prometheus rules file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: unstale
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  groups:
  - name: unstale-sweeps
    rules:
    - alert: UnstaleNotMonitored
      annotations:
        description: Check that `unstale watch` runs, is scraped, and may read the sweep
          record.
        runbook_url: docs/operate/runbooks.md#unstalenotmonitored
        summary: Nothing reports whether Unstale's sweeps succeed.
      expr: absent(unstale_sweep_record_readable == 1)
      for: 15m
      labels:
        severity: warning
    - alert: UnstaleSweepOverdue
      annotations:
        description: Anything may be stale. Run `unstale doctor`, then `unstale check
          -A`.
        runbook_url: docs/operate/runbooks.md#unstalesweepoverdue
        summary: No sweep has succeeded for more than 30 minutes.
      expr: time() - max(unstale_last_sweep_timestamp_seconds) > 1800
      for: 10m
      labels:
        severity: critical
    - alert: UnstaleTargetsBroken
      annotations:
        description: '`unstale check{{ with $labels.namespace }} -n {{ . }}{{ end }}`
          gives the cause.'
        runbook_url: docs/operate/runbooks.md#unstaletargetsbroken
        summary: 'The {{ $labels.kind }} {{ $labels.name }} is {{ $labels.state }}:
          {{ $labels.reason }}.'
      expr: max by (namespace, kind, name, function, state, reason) (unstale_target_not_fresh{state!~"waiting|paused",
        reason!~"Audit|RolledBack|RestartUndone"})
      for: 15m
      labels:
        severity: warning
    - alert: UnstaleRestartUndone
      annotations:
        description: Its pods may run on the old value. Mend the input, or run `kubectl
          rollout restart`.
        runbook_url: docs/operate/runbooks.md#unstalerestartundone
        summary: The restart of the {{ $labels.kind }} {{ $labels.name }} was undone.
      expr: max by (namespace, kind, name) (unstale_target_not_fresh{reason=~"RolledBack|RestartUndone"})
      for: 5m
      labels:
        severity: warning
    - alert: UnstaleTargetWaitingLong
      annotations:
        description: '`unstale check{{ with $labels.namespace }} -n {{ . }}{{ end }}`
          says what for.'
        runbook_url: docs/operate/runbooks.md#unstaletargetwaitinglong
        summary: 'The {{ $labels.kind }} {{ $labels.name }} has waited for over six
          hours: {{ $labels.reason }}.'
      expr: time() - min by (namespace, kind, name, reason) (unstale_target_not_fresh_since_timestamp_seconds{state="waiting",
        reason!="OutsideWindow"}) > 6 * 3600
      for: 15m
      labels:
        severity: info
    - alert: UnstaleTargetsUnnamed
      annotations:
        description: '`unstale check` lists them all.'
        runbook_url: docs/operate/runbooks.md#unstaletargetsunnamed
        summary: More targets are not fresh than the metrics can name.
      expr: max(unstale_unnamed_targets) > 0
      for: 15m
      labels:
        severity: warning
    - alert: UnstaleCertificateExpiresSoon
      annotations:
        description: Add its successor to the bundle's sources, and remove it once nothing
          needs it.
        runbook_url: docs/operate/runbooks.md#unstalecertificateexpiressoon
        summary: A certificate of the bundle {{ $labels.bundle }} expires within 30
          days, or has expired.
      expr: min by (bundle) (unstale_bundle_expiry_timestamp_seconds) - time() < 30
        * 86400
      for: 15m
      labels:
        severity: warning
  - name: unstale-watch
    rules:
    - alert: UnstaleEventsUndelivered
      annotations:
        description: The log of `unstale watch` names the object and the sink's answer.
        runbook_url: docs/operate/runbooks.md#unstaleeventsundelivered
        summary: An event has not been acknowledged for more than 10 minutes.
      expr: max(unstale_watch_oldest_event_seconds) > 600
      for: 5m
      labels:
        severity: warning
    - alert: UnstaleWatchFailing
      annotations:
        description: Grant the permission, or turn off the function that needs the kind.
        runbook_url: docs/operate/runbooks.md#unstalewatchfailing
        summary: The kind {{ $labels.kind }} cannot be watched, so its changes wait
          for a sweep.
      expr: sum by (kind) (unstale_watch_watches{phase!="watching"}) > 0
      for: 15m
      labels:
        severity: warning
    - alert: UnstaleQueueOverflowing
      annotations:
        description: Nothing is lost, but it comes late. Find the busy namespace, or
          raise --queue-size.
        runbook_url: docs/operate/runbooks.md#unstalequeueoverflowing
        summary: Events or timers keep being given up for sweeps.
      expr: sum(increase(unstale_watch_overflows_total[15m])) > 0 or sum(increase(unstale_watch_timers_dropped_total[15m]))
        > 0
      for: 30m
      labels:
        severity: warning
  - name: unstale-functions
    rules:
    - alert: UnstaleEventsFailing
      annotations:
        description: The log of the functions has the causes.
        runbook_url: docs/operate/runbooks.md#unstaleeventsfailing
        summary: More than a quarter of the events are refused or have to be sent again.
      expr: sum(rate(unstale_events_total{code!~"2.."}[15m])) / sum(rate(unstale_events_total[15m]))
        > 0.25
      for: 15m
      labels:
        severity: warning
    - alert: UnstaleEventsLost
      annotations:
        description: The event source loses events, or does not watch a kind that this
          function needs.
        runbook_url: docs/operate/runbooks.md#unstaleeventslost
        summary: Sweeps keep making changes for {{ $labels.function }} that no event
          brought.
      expr: sum by (function) (increase(unstale_sweep_caught_total[30m])) > 0
      for: 1h
      labels:
        severity: info
  - name: unstale-notifications
    rules:
    - alert: UnstaleNotificationsFailing
      annotations:
        description: Run `unstale doctor --notify`. The log has the cause.
        runbook_url: docs/operate/runbooks.md#unstalenotificationsfailing
        summary: A message for the receiver {{ $labels.receiver }} was not delivered.
      expr: count by (receiver) (increase(unstale_notifications_total{result!="sent"}[30m])
        > 0 or (last_over_time(unstale_notifications_total{result!="sent"}[30m]) unless
        last_over_time(unstale_notifications_total[30m] offset 30m)))
      labels:
        severity: warning
