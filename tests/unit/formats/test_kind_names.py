import pytest

from tests.unit.formats.support import refusal
from unstale.formats.kind_names import parse_kind_names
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
