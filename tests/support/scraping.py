"""Reads Prometheus metrics."""

from collections import defaultdict

import urllib3
from prometheus_client.parser import text_string_to_metric_families


def parse_metrics(text):
    """`{name: {label values, in the order of the labels' names: value}}`."""
    figures = defaultdict(dict)
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            figures[sample.name][tuple(value for _, value in sorted(sample.labels.items()))] = sample.value
    return figures


def scrape(url):
    answer = urllib3.request("GET", f"{url}/metrics", retries=False, timeout=30)
    assert answer.status == 200
    return parse_metrics(answer.data.decode())
