"""One contract for the real API server and for the one in memory, on which the explorations rest."""

import contextlib
import json
from functools import partial
from uuid import uuid4

import pytest

from tests.faults.clusters import SETTINGS
from tests.faults.clusters.parts import HOME
from tests.support.exploring import long_only
from tests.support.memory_api import MemoryApi, Store
from tests.support.tidy import CONTENT, tidied
from unstale.cluster import client
from unstale.cluster.client import Cluster, Query
from unstale.engine.engine import Engine
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.local.control_plane import ControlPlane
from unstale.local.crds import USUAL_KINDS, small_crds
from unstale.model.errors import Conflict, Denied
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, KINDS, NAMESPACE, NODE_POOL, OWN_PROXY, SECRET
from unstale.model.refs import Ref


def in_memory():
    return Admin(Cluster(MemoryApi(Store(tuple(kind for kind in USUAL_KINDS if kind in KINDS)))))


@pytest.fixture(scope="module")
def real():
    """Without controllers, whose writes would make the two differ."""
    with ControlPlane(controllers=False) as plane:
        admin = Admin(plane.cluster)
        admin.install_crds(small_crds())
        yield admin


@pytest.fixture(params=["memory", "real"])
def user(request):
    return request.getfixturevalue("real") if request.param == "real" else in_memory()


@pytest.fixture
def space(user):
    return user.ensure_namespace(f"contract-{uuid4().hex[:8]}")


@pytest.fixture(params=[CONFIG_MAP, NODE_POOL], ids=str)
def ref(request, user, space):
    return user.create(samples.build(request.param, space, "one"))


def labelled(value):
    return {"metadata": {"labels": {"colour": value}}}


def test_a_create_fails_if_the_name_is_taken_or_the_namespace_absent(user, ref):
    with pytest.raises(Conflict):
        user.cluster.create(ref, {})
    with pytest.raises(Denied):
        user.cluster.create(Ref(ref.kind, "nowhere", "one"), {})


@pytest.mark.parametrize("meanwhile", ["changed", "changed back", "deleted", "made again"])
def test_a_write_holds_only_for_the_version_that_was_seen(user, ref, meanwhile):
    seen = user.get(ref)
    if meanwhile.startswith("changed"):
        user.patch(ref, labelled("red"))
    else:
        user.delete(ref)
    if meanwhile == "changed back":
        user.patch(ref, labelled(None))
    if meanwhile == "made again":
        assert user.cluster.create(ref, {}).uid != seen.uid
    before = user.get(ref)
    with pytest.raises(Conflict):
        user.cluster.patch(seen, labelled("blue"))
    with pytest.raises(Conflict):
        user.cluster.delete(seen)
    assert (before and before.body) == ((after := user.get(ref)) and after.body)


def test_a_write_for_the_present_version_is_made_once(user, ref):
    seen = user.get(ref)
    written = user.cluster.patch(seen, labelled("red"))
    assert (written.uid, written.labels) == (seen.uid, {"colour": "red"})
    assert seen.version != written.version == user.get(ref).version
    with pytest.raises(Conflict):
        user.cluster.patch(seen, labelled("red"))
    user.cluster.delete(written)
    assert user.get(ref) is None


def test_a_patch_that_changes_nothing_keeps_the_version(user, ref):
    seen = user.get(ref)
    assert user.cluster.patch(seen, {"metadata": {"annotations": None}}).version == seen.version


def test_a_null_removes_a_key_and_an_empty_map_is_none(user, space):
    ref = user.create(samples.config_map(space, "one", {"a": "1", "b": "2"}, labels={"colour": "red"}))
    user.patch(ref, {"data": {"a": None, "c": "3"}})
    assert user.get(ref).at("data") == {"b": "2", "c": "3"}
    user.patch(ref, {"data": {"b": None, "c": None}, **labelled(None)})
    assert (user.get(ref).at("data"), user.get(ref).at("metadata", "labels")) == (None, None)


def test_metadata_comes_without_content(user, space):
    ref = user.create(samples.secret(space, "one", {"a": "1"}))
    (listed,) = user.cluster.list(Query(SECRET, space, metadata_only=True))
    for found in (listed, user.cluster.get(ref, metadata_only=True)):
        assert (found.version, found.at("data"), found.at("type")) == (user.get(ref).version, None, None)


def test_the_type_and_immutable_data_cannot_change(user, space):
    ref = user.create(samples.secret(space, "one", {"a": "1"}, immutable=True))
    for patch in ({"type": "example.test/other"}, {"data": {"a": None}}):
        with pytest.raises(Denied):
            user.patch(ref, patch)
    assert user.cluster.patch(user.get(ref), labelled("red")).labels


@pytest.mark.parametrize(
    ("kind", "generations"), [(DEPLOYMENT, [1, 2, 3, 3]), (NODE_POOL, [1, 1, 2, 2])], ids=str
)
def test_what_moves_the_generation(user, space, kind, generations):
    ref, seen = user.create(samples.workload(kind, space, "one")), []
    for write, body in [
        (user.patch, labelled("red")),
        (user.patch, {"metadata": {"annotations": {"note": "x"}}}),
        (user.patch, {"spec": {"replicas": 2}}),
        (user.set_status, {"replicas": 2}),
    ]:
        write(ref, body)
        seen.append(user.get(ref))
    assert [each.at("metadata", "generation") for each in seen] == generations
    assert len({each.version for each in seen}) == len(seen)


@pytest.mark.parametrize(
    ("labels", "fields", "names"),
    [
        ("", "", "abc"),
        ("colour", "", "ac"),
        ("!colour", "", "b"),
        ("colour=red", "", "c"),
        ("colour in (red,blue)", "", "ac"),
        ("colour,colour notin (red)", "", "a"),
        ("", "metadata.name=b", "b"),
    ],
)
def test_lists_select_and_come_in_pages_by_name(user, space, monkeypatch, labels, fields, names):
    for name, colour in (("c", "red"), ("a", "blue"), ("b", None)):
        user.create(samples.secret(space, name, labels=colour and {"colour": colour}))
    monkeypatch.setattr(client, "FIRST_DATA_PAGE_ITEMS", 1)
    pages = list(user.cluster.pages(Query(SECRET, space, labels, fields)))
    assert "".join(each.ref.name for page in pages for each in page.items) == names
    assert len(pages[0].items) == 1


def test_a_namespace_can_be_selected_by_name(user, space):
    assert [
        each.ref.name for each in user.list(NAMESPACE, labels=f"kubernetes.io/metadata.name={space}")
    ] == [space]


def test_a_kind_that_is_not_installed_is_empty(user):
    assert (user.cluster.serves(NODE_POOL), user.cluster.serves(OWN_PROXY)) == (True, False)
    assert user.list(OWN_PROXY) == []


class Transcript:
    """Notes each write of the engine, Events and the ledger aside."""

    def __init__(self, admin):
        self._api, self.writes = admin.cluster.api, []

    def request(self, method, path, query=None, body=None, **options):
        answer = self._api.request(method, path, query, body, **options)
        if method != "GET" and "/events" not in path and "unstale-ledger" not in json.dumps([path, body]):
            self.writes.append((method, path, answer.code, sorted(body.get("data", ()))))
        return answer


@pytest.mark.parametrize(
    "name",
    [
        "chain",
        "node-proxy",
        *(
            pytest.param(name, marks=long_only)
            for name in ("mirror", "bundle", "injected", "rollout", "hosted-trust")
        ),
    ],
)
def test_the_engine_makes_the_same_writes_on_both(real, name):
    setting = SETTINGS[name]

    def play(admin):
        transcript, held = Transcript(admin), []
        engine = Engine(Cluster(transcript), HOME, concurrency=0)
        steps = [
            partial(_install, setting.objects),
            partial(_install, setting.later),
            *setting.edits.values(),
        ]
        for number, step in enumerate(steps):
            with contextlib.suppress(Conflict, Denied):
                step(admin)
            assert not engine.sweep(str(number)).retry
            held.append([link.value_in(admin) for link in setting.links])
        return transcript.writes, held

    with tidied(real.cluster, CONTENT):
        writes, held = play(real)
    assert len(writes) > 2
    assert (writes, held) == play(in_memory())


def _install(objects, admin):
    for each in objects:
        if each["kind"] == "Namespace":
            admin.patch(admin.ref(each), each) if admin.get(admin.ref(each)) else admin.create(each)
        elif not admin.get(admin.ref(each)):
            admin.create(each)


def test_managed_fields_say_who_last_set_each_key(user, space):
    def owners():
        entries = user.get(ref).writes
        assert all(each["time"] for each in entries)
        return {each["manager"] == "unstale": each["fieldsV1"].get("f:data") for each in entries}

    ref = user.create(samples.config_map(space, "one", {"a": "1", "b": "1", "c": "1"}))
    user.cluster.patch(user.get(ref), {"data": {"a": "1", "b": "2", "c": None, "d": "1"}})
    assert owners() == {False: {".": {}, "f:a": {}}, True: {"f:b": {}, "f:d": {}}}
    user.patch(ref, {"data": {"b": None, "d": "2"}})
    assert owners() == {False: {".": {}, "f:a": {}, "f:d": {}}}


def test_no_writer_is_tracked_on_an_object_that_was_created_empty(user, space):
    ref = user.create(samples.config_map(space, "one"))
    user.patch(ref, {"data": {"a": "1"}})
    assert user.get(ref).writes == []
