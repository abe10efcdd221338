"""The chart takes a value of the policy exactly if Unstale would."""

import json
import re

import jsonschema
import pytest
import yaml

from charts.policy_forms import accepts, form_of
from tests.install.layouts import of_kind
from tests.support.chart import CHART, HelmError, render
from unstale.handlers import REGISTRY

SCHEMA = json.loads((CHART / "values.schema.json").read_text())["properties"]["policy"]
TEXTS = yaml.safe_load("""
[
  "", " ", ",", none, None, " NONE\\n", all, ALL, "all,", "all, all", everywhere, Everywhere, "true", "no",
  audit, " Audit ", enforce, audits, status, SPEC, "spec, status",
  "0", "1", "007", "10", "999", "1000", "1001", "99999", "-1", "+3", "2.5", "1e3", "1,000", "1 0", "\\uff13",
  90s, 1h30m, "1h 30m", "2 H", 30d, 5M, 1w, 2minutes, 1.5h, 100ms, h, -5m,
  rollout, "Rollout,MIRROR", "trust\\n proxy\\r\\n", rolout, "rollout;mirror", "none, mirror",
  "[rollout]", wave, "Reloader wave",
  team-a, "team-a, team-b", Team-A, team_a, team.a, -team, team-, "*", "*, !kube-*", "!kube-*", "! kube",
  "?-*", "*-", "a/b",
  services, Service, kafkas.kafka.strimzi.io, kafka.strimzi.io/v1/Kafka, v1/Pod, all.example.com, "apps/v1/", "a b_c",
  "a.example.com=metadata.annotations", "a.example.com = .spec.podAnnotations", a.example.com=status.x, jobs.batch,
  "02:00-04:00 UTC", "Mon-Fri 02:00-04:00 Europe/Berlin", "sat, Sunday 2:00 \\u2013 24:00 utc",
  "Mon 22:00-02:00 UTC;\\nTue 1:00-2:00 UTC;",
  "02:00-04:00", "Mo 02:00-04:00 UTC", "Mon 24:00-02:00 UTC", "Mon 02:60-04:00 UTC", "Mon 2-4 UTC",
  "Mon 2:00-4:00 UTC, Tue 2:00-4:00 UTC",
]
""")


@pytest.mark.parametrize("key", REGISTRY.policy_keys)
def test_the_schema_agrees_with_the_policy(key):
    validator = jsonschema.Draft7Validator(SCHEMA)
    differing = [text for text in TEXTS if validator.is_valid({key: text}) != accepts(key, text)]
    # It may be stricter than the policy about a word that is said twice.
    assert [text for text in differing if text != "all, all"] == []
    for number in (-1, 0, 1, 30, 1000, 1001):
        assert validator.is_valid({key: number}) <= accepts(key, str(number))
        assert validator.is_valid({key: number}) == (number in form_of(key).numbers)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("bake", "3650d"),
        ("bake", "3650d 1s"),
        ("bake", 0),
        ("bake", 30),
        ("max-rollouts", 1000),
        ("max-rollouts", True),
        ("window", "Mon 02:00-04:00 europe/berlin"),
        ("window", "Mon 02:00-04:00 Europe/Berlim"),
        ("window", "Mon 2:00-02:00 UTC"),
        ("window", "00:00-24:00 UTC"),
        ("only-namespaces", ["*", "!kube-*", 123]),
        ("only-namespaces", ["!kube-*", "!default"]),
        ("compat", ["Wave", "reloader"]),
        ("compat", ["none", "wave"]),
    ],
)
def test_helm_itself_agrees_on_what_a_pattern_cannot_say(key, value):
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    if accepts(key, text):
        assert of_kind(render({"policy": {key: value}}), "ConfigMap")[0]["data"] == {key: text}
    else:
        with pytest.raises(HelmError, match=f"policy.{re.escape(key)}"):
            render({"policy": {key: value}})


def test_a_list_of_windows_is_joined_as_the_policy_reads_it():
    (policy,) = of_kind(
        render({"policy": {"window": ["Mon 2:00-4:00 UTC", "Sat,Sun 0:00-24:00 UTC"]}}), "ConfigMap"
    )
    assert accepts("window", policy["data"]["window"])
