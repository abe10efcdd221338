import pytest

from tests.unit.formats.support import refusal
from unstale.formats.kind_names import parse_kind_names, parse_workload_kinds
from unstale.model.kinds import INFRASTRUCTURE, KNATIVE_SERVICE, SERVICE, Kind

KAFKA = Kind("kafka.strimzi.io", "Kafka", "v1beta2", "kafkas")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        *((text, SERVICE) for text in ("services", "Service", "v1/Service", "services.v1")),
        *((text, INFRASTRUCTURE) for text in ("Infrastructure", "infrastructures.config.openshift.io")),
        *((f"{name}.kafka.strimzi.io", KAFKA) for name in ("kafkas", "Kafka", "kafkas.v1beta2")),
        *((f"kafka.strimzi.io/{name}", KAFKA) for name in ("Kafka", "v1beta2/Kafka")),
        ("services.serving.knative.dev", KNATIVE_SERVICE),
    ],
)
def test_a_name_stands_for_one_kind(text, kind):
    (name,) = parse_kind_names(f" {text},\r\n")
    assert [*filter(name.names, (SERVICE, INFRASTRUCTURE, KAFKA, KNATIVE_SERVICE))] == [kind]


@pytest.mark.parametrize("text", ["*", "all", "*.example.com", "a/../b", "kafkas.bad_group"])
def test_there_are_no_wildcards(text):
    assert "is not a kind" in refusal(parse_kind_names, text)


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("clusters.db.example.com", "spec.template.metadata.annotations"),
        ("Clusters.v1.db.example.com=metadata.annotations", "metadata.annotations"),
        ("db.example.com/v1/clusters = .spec.podAnnotations,\r\n", "spec.podAnnotations"),
    ],
)
def test_a_workload_kind_keeps_the_case_of_its_path(text, path):
    assert parse_workload_kinds(text) == (("db.example.com", "clusters", tuple(path.split("."))),)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("clonesets", "with its group"),
        ("jobs.batch", "with its group"),
        ("clusters.db.example.com=", "neither"),
        ("clusters.db.example.com=metadata.labels", "neither"),
        ("clusters.db.example.com=spec.pods[0].annotations", "neither"),
    ],
)
def test_a_workload_kind_that_cannot_be_restarted_is_refused(text, says):
    assert says in refusal(parse_workload_kinds, text)
