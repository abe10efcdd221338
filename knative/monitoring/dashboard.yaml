# `make chart` writes this file from charts/unstale.
# Grafana's sidecar loads this by its label.
apiVersion: v1
kind: ConfigMap
metadata:
  name: unstale-dashboard
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    grafana_dashboard: "1"
    install.unstale.dev/name: unstale
data:
  unstale.json: |
    {
      "uid": "unstale", "title": "Unstale", "tags": ["unstale"], "schemaVersion": 39,
      "time": {"from": "now-6h", "to": "now"}, "refresh": "1m",
      "templating": {"list": [
        {"name": "datasource", "label": "Prometheus", "type": "datasource", "query": "prometheus"},
        {"name": "namespace", "label": "Namespace", "type": "query", "refresh": 2,
         "datasource": {"type": "prometheus", "uid": "${datasource}"},
         "query": "label_values(unstale_target_not_fresh, namespace)",
         "multi": true, "includeAll": true, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
      ]},
      "panels": [
        {
          "id": 1, "type": "stat", "title": "Stale or broken", "gridPos": {"x": 0, "y": 0, "w": 6, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "instant": true, "format": "time_series",
             "expr": "sum(max by (state) (unstale_target_states{state!~\"fresh|waiting|paused\"}))"}
          ]
        },
        {
          "id": 2, "type": "stat", "title": "Waiting or paused", "gridPos": {"x": 6, "y": 0, "w": 6, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "yellow", "value": 1}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "instant": true, "format": "time_series",
             "expr": "sum(max by (state) (unstale_target_states{state=~\"waiting|paused\"}))"}
          ]
        },
        {
          "id": 3, "type": "stat", "title": "Fresh", "gridPos": {"x": 12, "y": 0, "w": 6, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "instant": true, "format": "time_series",
             "expr": "max(unstale_target_states{state=\"fresh\"})"}
          ]
        },
        {
          "id": 4, "type": "stat", "title": "Since the last sweep", "gridPos": {"x": 18, "y": 0, "w": 6, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1800}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "instant": true, "format": "time_series",
             "expr": "time() - max(unstale_last_sweep_timestamp_seconds)"}
          ]
        },
        {
          "id": 5, "type": "table", "title": "Not fresh", "gridPos": {"x": 0, "y": 4, "w": 16, "h": 9},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s"}, "overrides": []},
          "transformations": [{"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value": "for"}, "indexByName": {"state": 0, "namespace": 1, "kind": 2, "name": 3, "reason": 4}}}],
          "targets": [
            {"refId": "A", "instant": true, "format": "table",
             "expr": "time() - min by (namespace, kind, name, state, reason) (unstale_target_not_fresh_since_timestamp_seconds{namespace=~\"$namespace\"})"}
          ]
        },
        {
          "id": 6, "type": "table", "title": "First expiry in each bundle", "gridPos": {"x": 16, "y": 4, "w": 8, "h": 9},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s"}, "overrides": []},
          "transformations": [{"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value": "left"}, "indexByName": {"bundle": 0}}}],
          "targets": [
            {"refId": "A", "instant": true, "format": "table",
             "expr": "sort(min by (bundle) (unstale_bundle_expiry_timestamp_seconds) - time())"}
          ]
        },
        {
          "id": 7, "type": "timeseries", "title": "Targets that are not fresh", "gridPos": {"x": 0, "y": 13, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "targets": [
            {"refId": "A", "legendFormat": "{{state}}",
             "expr": "max by (state) (unstale_target_states{state!=\"fresh\"})"}
          ]
        },
        {
          "id": 8, "type": "timeseries", "title": "Reconciled targets", "gridPos": {"x": 8, "y": 13, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "ops"}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{function}} {{outcome}}",
             "expr": "sum by (function, outcome) (rate(unstale_targets_total[$__rate_interval]))"}
          ]
        },
        {
          "id": 9, "type": "timeseries", "title": "Time for an event, 95th percentile", "gridPos": {"x": 16, "y": 13, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s"}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{scope}}",
             "expr": "histogram_quantile(0.95, sum by (le, scope) (rate(unstale_reconcile_seconds_bucket[$__rate_interval])))"}
          ]
        },
        {
          "id": 10, "type": "timeseries", "title": "Events that wait", "gridPos": {"x": 0, "y": 21, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "targets": [
            {"refId": "A", "legendFormat": "events",
             "expr": "max(unstale_watch_queue_depth)"}
          ]
        },
        {
          "id": 11, "type": "timeseries", "title": "API requests", "gridPos": {"x": 8, "y": 21, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "reqps"}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{code}}",
             "expr": "sum by (code) (rate(unstale_api_requests_total[$__rate_interval]))"}
          ]
        },
        {
          "id": 12, "type": "timeseries", "title": "Notifications", "gridPos": {"x": 16, "y": 21, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "targets": [
            {"refId": "A", "legendFormat": "{{receiver}} {{result}}",
             "expr": "sum by (receiver, result) (unstale_notifications_total)"}
          ]
        }
      ]
    }
