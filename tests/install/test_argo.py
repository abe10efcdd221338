"""Works out, from the manifests, the request that each Sensor sends, and posts it to the server."""

import json
import re
import uuid

import pytest
import urllib3

from tests.install.layouts import of_kind, rights, with_everything
from tests.support.install import build, install_rbac
from tests.support.marks import DEFAULT_HOME, MIRROR, TO
from unstale.engine.sweep_record import read_sweep_record
from unstale.handlers import REGISTRY
from unstale.local import processes, samples
from unstale.model.kinds import CONFIG_MAP, KINDS, SECRET
from unstale.model.objects import dig
from unstale.model.refs import Ref
from unstale.server.events import decode_request

CONTENT = "not-for-the-wire"


def routes(objects):
    """Each trigger with the kind that it forwards, or None for the calendar."""
    sources = {each["metadata"]["name"]: each["spec"] for each in of_kind(objects, "EventSource")}
    for sensor in of_kind(objects, "Sensor"):
        dependencies = {each["name"]: each for each in sensor["spec"]["dependencies"]}
        for trigger in sensor["spec"]["triggers"]:
            dependency = dependencies.pop(trigger["template"]["conditions"])
            source, entry = sources[dependency["eventSourceName"]], dependency["eventName"]
            yield (
                trigger,
                None if entry in source.get("calendar", ()) else watched_by(source["resource"][entry]),
            )
        assert not dependencies


def watched_by(entry):
    assert (entry["namespace"], entry["eventTypes"]) == ("", ["ADD", "UPDATE", "DELETE"])
    named = entry["group"], entry["version"], entry["resource"]
    (kind,) = [each for each in KINDS if (each.group, each.version, each.plural) == named]
    return kind


def look_up(value, key):
    """The part of gjson's path syntax that the Sensors use: `[a,b]` lists those of a and b that exist."""
    if choice := re.fullmatch(r"\[(.*)\]\.0\.(.*)", key):
        found = [dig(value, *path.split(".")) for path in choice[1].split(",")]
        return look_up(next(each for each in found if each is not None), choice[2])
    result = dig(value, *key.split("."))
    assert isinstance(result, str), f"{key} is missing, which fails the trigger"
    return result


def request_of(trigger, data):
    context = {"id": uuid.uuid4().hex}

    def resolve(source):
        assert source.pop("dependencyName") == trigger["template"]["conditions"]
        ((way, key),) = source.items()
        return key if way == "value" else look_up({"contextKey": context, "dataKey": data}[way], key)

    http = trigger["template"]["http"]
    headers = http["headers"] | {each["dest"]: resolve({**each["src"]}) for each in http["dynamicHeaders"]}
    return headers, json.dumps({each["dest"]: resolve({**each["src"]}) for each in http["payload"]}).encode()


def event_data(ref):
    """An update, a deletion, and a deletion that was noticed only on listing again."""
    body = samples.build(ref.kind, ref.namespace, ref.name, data={"key": CONTENT})
    return [
        {"type": "UPDATE", "body": body, "oldBody": body},
        {"type": "DELETE", "body": body, "oldBody": None},
        {"type": "DELETE", "body": {"Key": ref.path, "Obj": body}, "oldBody": None},
    ]


def example(kind):
    return Ref(kind, "team" if kind.namespaced else "", "cluster")


def test_every_watched_kind_is_forwarded_once_and_secrets_only_on_request():
    for objects, expected in (
        (with_everything("eventsources/argo"), REGISTRY.watched_kinds()),
        (build("eventsources/argo"), [k for k in REGISTRY.watched_kinds() if not k.optional and k != SECRET]),
    ):
        kinds = [kind for _, kind in routes(objects)]
        assert kinds.count(None) == 1
        assert sorted(filter(None, kinds)) == sorted(expected)
        granted = {("", kind.group, kind.plural, "", verb) for kind in expected for verb in ("list", "watch")}
        assert rights(objects, "unstale-argo") == granted
        watching = [each["spec"] for each in of_kind(objects, "EventSource") if "resource" in each["spec"]]
        assert {spec["template"]["serviceAccountName"] for spec in watching} == {"unstale-argo"}
        (bus,) = of_kind(objects, "EventBus")
        users = of_kind(objects, "EventSource") + of_kind(objects, "Sensor")
        assert {each["spec"]["eventBusName"] for each in users} == {bus["metadata"]["name"]}


def test_every_trigger_retries_what_is_not_success():
    for trigger, _ in routes(with_everything("eventsources/argo")):
        assert trigger["atLeastOnce"] is True
        assert trigger["retryStrategy"]["steps"] > 5
        assert trigger["policy"]["status"]["allow"] == [200, 204]
        assert trigger["template"]["http"]["url"] == f"http://unstale.{DEFAULT_HOME}.svc/"


@pytest.mark.parametrize("kind", REGISTRY.watched_kinds(), ids=str)
def test_a_sensor_sends_the_reference_and_nothing_else(kind):
    (trigger,) = [each for each, its in routes(with_everything("eventsources/argo")) if its == kind]
    for data in event_data(example(kind)):
        headers, body = request_of(trigger, data)
        assert decode_request(headers, body).ref == example(kind)
        assert json.loads(body).keys() <= {"apiVersion", "kind", "namespace", "name"}
        assert CONTENT not in f"{headers}{body}"


def test_the_bus_takes_an_update_of_the_largest_object():
    (bus,) = of_kind(build("eventsources/argo"), "EventBus")
    # A mebibyte of binary data, and the annotations. The event holds two of them, in base64 once more.
    largest = (1 << 20) * 4 / 3 + (256 << 10)
    assert int(bus["spec"]["jetstream"]["maxPayload"].removesuffix("MB")) << 20 > 2 * largest * 4 / 3


@pytest.mark.parametrize("source", ["argo", "apiserversource"])
def test_trust_bundles_can_be_watched_in_the_version_of_older_clusters(source):
    folder = f"eventsources/{source}"
    usual, older = (build(folder, f"{folder}/components/cluster-trust-bundles{v}") for v in ("", "/v1beta1"))
    assert "v1beta1" in json.dumps(older)
    assert json.dumps(older).replace("v1beta1", "v1") == json.dumps(usual).replace("v1beta1", "v1")


def test_the_server_accepts_every_request_and_acts_on_it(plane, admin, home, ns):
    team = ns("team")
    triggers = {kind: trigger for trigger, kind in routes(with_everything("eventsources/argo"))}
    source = admin.create(
        samples.config_map(home, "shared", {"a": "1"}, labels={MIRROR: "true"}, annotations={TO: team})
    )
    with processes.serve(install_rbac(plane, home).functions, home) as server:

        def post(kind, data):
            headers, body = request_of(triggers[kind], data)
            return urllib3.request("POST", server.url, headers=headers, body=body, retries=False).status

        assert post(CONFIG_MAP, event_data(source)[0]) == 204
        assert admin.get(Ref(CONFIG_MAP, team, "shared")).data == {"a": b"1"}
        assert {post(kind, event_data(example(kind))[-1]) for kind in REGISTRY.watched_kinds()} == {204}
        assert post(None, {"eventTime": "2030-01-31 02:00:00.001 +0000 UTC"}) == 204
    assert read_sweep_record(plane.cluster, home).succeeded
