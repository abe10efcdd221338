import subprocess
from itertools import product

import pytest

from tests.support import marks
from tests.support.derivations import conditions, derivation_crd, named  # noqa: F401
from tests.support.workloads import consumer
from unstale.formats.templates import sandbox
from unstale.handlers.derivation.spec import ACCEPT_DERIVATION, DERIVED_BY
from unstale.local import samples
from unstale.local.certificates import make_ca
from unstale.local.samples import config_map, derivation, env_from, secret
from unstale.local.waiting import wait_for
from unstale.model.errors import Denied
from unstale.model.hints import Hints
from unstale.model.kinds import CONFIG_MAP, DERIVATION, PROXY, SECRET, SERVICE
from unstale.model.objects import TOKEN_TYPE
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref

pytestmark = pytest.mark.usefixtures("derivation_crd")

READY = (True, False, "UpToDate")


def stalled(reason):
    return False, True, reason


@pytest.fixture
def db(world, team):
    return world.add(config_map(team, "db", {"host": "one"}))


@pytest.fixture
def out(team):
    return Ref(SECRET, team, "out")


@pytest.fixture
def derive(world, team, db, out):
    """By default the Derivation `app`, which copies the host from `db` into the Secret `out`."""

    def make(template="{{ db.host }}", name="app", target=None, inputs=None, **spec):
        inputs = {"db": named(db)} if inputs is None else inputs
        return world.add(derivation(team, name, inputs, target or named(out), {"url": template}, **spec))

    return make


@pytest.fixture
def state(admin):
    return lambda ref: conditions(admin.get(ref))


def respec(world, ref, **spec):
    return world.edit(ref, {"spec": spec})


def test_the_target_follows_inputs_and_templates_and_returns_after_damage(world, derive, db, out, state):
    app = derive()
    assert (world.data(out), state(app)) == ({"url": "one"}, READY)
    world.put(db, host="two")
    assert world.data(out) == {"url": "two"}
    assert [each.path.rpartition("/")[2] for each in world.writes] == ["out"]
    respec(world, app, data={"url": None, "new": "{{ db.host }}!"})
    assert (world.data(out), state(app)) == ({"new": "two!"}, READY)
    world.put(out, new="edited", foreign="x")
    assert world.data(out) == {"new": "two!"}
    world.remove(out)
    assert world.data(out) == {"new": "two!"}
    for settle in (world.sweep, lambda: world.event(app), lambda: world.event(db)):
        assert settle()[out].state == State.FRESH
        assert not world.writes


def test_kubectl_waits_for_it_and_prints_it(world, admin, plane, team, db, out):
    def kubectl(*arguments):
        command = [plane.programs / "kubectl", "--kubeconfig", plane.kubeconfig, "--cache-dir", plane.folder]
        return subprocess.run([*command, "-n", team, *arguments], capture_output=True, text=True)

    app = admin.create(derivation(team, "app", {"db": named(db)}, named(out), {"url": "{{ db.host }}"}))
    assert admin.get(app).at("status") == {"observedGeneration": -1}
    world.sweep()
    assert kubectl("wait", "derivation/app", "--for=condition=Ready", "--timeout=20s").returncode == 0
    assert kubectl("get", "drv").stdout.split()[5:9] == ["app", "secret/out", "True", "UpToDate"]


def test_the_schema_refuses_what_it_can(world, derive):
    app = derive()
    for spec, cause in [
        ({"data": None}, "needs data or dataFrom"),
        ({"target": {"kind": "Pod"}}, "spec.target.kind"),
        ({"target": {"type": TOKEN_TYPE}}, "token cannot be a target"),
        ({"inputs": {"db": {"name": None}}}, "either a name or a selector"),
    ]:
        with pytest.raises(Denied, match=cause):
            respec(world, app, **spec)


def test_bad_input_keeps_the_last_good_output_until_it_is_mended(world, admin, derive, db, out, state):
    app = derive("{{ (db.host | trim) * (db.times | default(1) | int) }}")
    large = config_map(db.namespace, "db", {"host": "two", "times": "400000"})
    for damage, reason, words in [
        (
            lambda: world.put(db, host=None),
            "BadTemplate",
            "data.url, line 1, column 15: trim: undefined value",
        ),
        (lambda: world.remove(db), "SourceMissing", "input db: configmap db does not exist"),
        (lambda: world.add(large), "TooLarge", "1 MiB"),
        (lambda: respec(world, app, inputs={"in": named(db)}), "BadValue", "spec.inputs.in"),
    ]:
        damage()
        assert (world.data(out), state(app)) == ({"url": "one"}, stalled(reason))
        assert words in world.warnings(app)[reason]
        assert words in admin.get(app).at("status", "conditions")[0]["message"]
        world.event(app)
        assert not world.writes
    respec(world, app, inputs={"in": None}, data={"url": "{{ db.host }}"})
    assert (world.data(out), state(app)) == ({"url": "two"}, READY)


def test_a_template_that_crashes_the_engine_runs_once_for_the_same_inputs(
    world, derive, db, state, monkeypatch
):
    app = derive("{{ ([db.host * 400000] * 400) | join }}")
    assert state(app) == stalled("TemplateLimit")
    # Another replica, which remembers nothing.
    jobs = []
    monkeypatch.setattr(sandbox.Sandbox, "render", lambda self, job, tenant: jobs.append(job) or {"url": b""})
    assert State.REFUSED in {each.state for each in world.sweep().values()}
    assert (jobs, world.writes) == ([], [])
    world.put(db, host="")
    assert (bool(jobs), state(app)) == (True, READY)


def test_a_selector_follows_objects_that_come_and_go(world, team, derive, out, state):
    parts = {"parts": {"kind": "ConfigMap", "selector": {"matchLabels": {"part": "yes"}}}}
    app = derive("{{ parts | map(attribute='v') | join }}", inputs=parts)
    assert state(app) == stalled("SourceMissing")
    b, a = (world.add(config_map(team, name, {"v": name}, labels={"part": "yes"})) for name in "ba")
    assert world.data(out) == {"url": "ab"}
    world.label(a, {"part": None})
    assert world.data(out) == {"url": "b"}
    respec(world, app, inputs={"parts": {"optional": True}})
    world.remove(b)
    assert (world.data(out), state(app)) == ({"url": ""}, READY)


def test_a_selector_takes_the_target_of_another_derivation_once(world, team, derive, out):
    derive(name="part", target=named(Ref(SECRET, team, "part"), labels={"part": "yes"}))
    parts = {"parts": {"kind": "Secret", "selector": {"matchLabels": {"part": "yes"}}}}
    derive("{{ parts | map(attribute='url') | join(',') }}", inputs=parts)
    assert world.data(out) == {"url": "one"}
    world.sweep()
    assert not world.writes


def test_type_labels_and_annotations_follow_the_spec(world, admin, derive, out, state):
    app = derive(target=named(out, labels={"a": "1"}, annotations={"b": "{{ literal }}"}))
    assert (admin.get(out).labels["a"], admin.get(out).annotations["b"]) == ("1", "{{ literal }}")
    respec(world, app, target={"type": "kubernetes.io/basic-auth", "labels": None, "annotations": None})
    assert (world.data(out), state(app)) == ({"url": "one"}, stalled("BadValue"))
    respec(world, app, data={"username": "ann"})
    found = admin.get(out)
    assert (found.at("type"), "a" in found.labels, "b" in found.annotations) == (
        "kubernetes.io/basic-auth",
        False,
        False,
    )


def test_a_derivation_cannot_forge_our_marks(world, admin, team):
    forged = product(
        ["labels", "annotations"], [marks.MANAGED, marks.OWNER, marks.MIRROR_OF, marks.DUE, DERIVED_BY]
    )
    for number, (field, mark) in enumerate(forged):
        admin.create(derivation(team, f"d{number}", {}, {"kind": "Secret", field: {mark: "x"}}, {"k": ""}))
    world.sweep()
    assert [*map(conditions, admin.list(DERIVATION, team))] == [stalled("BadValue")] * 10
    assert not admin.list(SECRET, team)


def test_the_target_goes_with_its_derivation_or_its_name(world, admin, derive, team, out):
    app = derive()
    respec(world, app, target={"kind": "ConfigMap", "name": "moved"})
    moved = Ref(CONFIG_MAP, team, "moved")
    assert (world.data(out), world.data(moved)) == (None, {"url": "one"})
    admin.delete(app)
    world.sweep()
    assert world.data(moved) is None


def test_a_kept_target_stays_even_if_the_derivation_was_broken_and_can_be_taken_up_again(
    world, admin, derive, out
):
    app = derive()
    respec(world, app, keep=True, data={"url": "{{ broken"})
    world.remove(app)
    assert (world.data(out), admin.get(out).labels) == ({"url": "one"}, {})
    assert out not in world.sweep()
    respec(world, derive(), data={"url": None, "new": "x"})
    assert world.data(out) == {"new": "x"}


def test_an_existing_object_is_taken_only_with_consent_and_then_by_key(
    world, admin, derive, team, out, state
):
    world.add(secret(team, "out", {"theirs": "1"}, annotations={ACCEPT_DERIVATION: "another"}))
    app = derive()
    assert (world.data(out), state(app)) == ({"theirs": "1"}, stalled("NameTaken"))
    world.annotate(out, {ACCEPT_DERIVATION: "another, app"})
    assert (world.data(out), state(app)) == ({"theirs": "1", "url": "one"}, READY)
    respec(world, app, data={"url": None, "new": "x"})
    assert world.data(out) == {"theirs": "1", "new": "x"}
    world.remove(app)
    assert (world.data(out), admin.get(out).labels) == ({"theirs": "1", "new": "x"}, {})


def test_of_two_derivations_for_one_target_the_older_wins(world, derive, out, state):
    first, second = derive(), derive("second", name="zebra")
    assert (world.data(out), state(first), state(second)) == ({"url": "one"}, READY, stalled("NameTaken"))
    assert world.check()[second].reason == "NameTaken"
    world.remove(first)
    assert (world.data(out), state(second)) == ({"url": "second"}, READY)


def test_a_config_map_gets_only_certificates_from_a_secret(world, team, derive, state):
    ca = make_ca("ca").decode()
    tls = world.add(secret(team, "tls", {"ca.crt": f"note: hunter2\n{ca}", "password": "hunter2"}))
    public = Ref(CONFIG_MAP, team, "public")
    app = derive("{{ tls['ca.crt'] }}", target=named(public), inputs={"tls": named(tls)})
    assert world.data(public) == {"url": ca}
    for template in (
        "{{ tls.password | sha256 }}",
        "{{ 1 if tls.password > 'h' else 0 }}",
        "{{ tls | tojson }}",
    ):
        respec(world, app, data={"url": template})
        assert (world.data(public), state(app)) == ({"url": ca}, stalled("SecretInConfigMap"))


def test_a_token_is_neither_input_nor_target(world, admin, team, derive, out, state):
    admin.create(samples.service_account(team, "robot"))
    said = {"kubernetes.io/service-account.name": "robot", ACCEPT_DERIVATION: "writer"}
    token = admin.create(secret(team, "token", type=TOKEN_TYPE, annotations=said))
    assert state(derive("{{ t.token }}", inputs={"t": named(token)})) == stalled("ServiceAccountToken")
    assert state(derive(name="writer", target=named(token))) == stalled("ServiceAccountToken")
    assert (world.data(out), "url" in world.data(token)) == (None, False)


def test_other_kinds_are_inputs_only_if_the_policy_lists_them(world, admin, team, derive, out, state):
    cache = admin.create(samples.build(SERVICE, team, "cache", spec={"ports": [{"port": 1}]}))
    app = derive("{{ s.spec.ports[0].port }}", inputs={"s": named(cache, apiVersion="v1")})
    assert state(app) == stalled("KindNotAllowed")
    assert "does not list services" in world.warnings(app)["KindNotAllowed"]
    world.event(world.policy(input_kinds="Service, namespaces"))
    world.edit(cache, {"spec": {"ports": [{"port": 2}]}})
    assert (world.data(out), state(app)) == ({"url": "2"}, READY)
    for name, expected in ((team, READY), ("kube-system", stalled("KindNotAllowed"))):
        respec(
            world,
            app,
            inputs={"s": named(namespace_ref(name), apiVersion="v1")},
            data={"url": "{{ s.kind }}"},
        )
        assert state(app) == expected


def test_a_proxy_with_credentials_needs_a_secret_and_consent(world, admin, team, derive, out, state):
    world.policy(input_kinds="proxies.config.openshift.io")
    proxy = admin.create(samples.build(PROXY, "", "cluster", spec={"httpProxy": "http://proxy.example.com"}))
    inputs, public = {"p": named(proxy, apiVersion=PROXY.api_version)}, Ref(CONFIG_MAP, team, "public")
    apps = [derive("{{ p.spec.httpProxy }}", each.name, named(each), inputs) for each in (out, public)]
    world.edit(proxy, {"spec": {"httpProxy": "http://ann:hunter2@proxy.example.com"}})
    assert [*map(state, apps)] == [stalled("ProxyCredentials")] * 2
    world.annotate(namespace_ref(team), {marks.ACCEPT_PROXY_CREDENTIALS: "true"})
    assert [*map(state, apps)] == [READY, stalled("ProxyCredentials")]
    assert ["hunter2" in world.data(each)["url"] for each in (out, public)] == [True, False]


@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_cycle_of_derivations_is_refused(world, team, derive, state, length):
    links = [Ref(CONFIG_MAP, team, f"link-{number}") for number in range(length)]
    apps = [
        derive("{{ x.url | default('') }}+", link.name, named(link), {"x": named(before, optional=True)})
        for before, link in zip([links[-1], *links], links, strict=False)
    ]
    world.sweep()
    assert [*map(state, apps)] == [stalled("Cycle")] * length
    world.sweep()
    assert not world.writes
    world.remove(apps[-1])
    assert [*map(state, apps[:-1])] == [READY] * (length - 1)


def test_a_selector_that_would_select_its_own_target_is_a_cycle(derive, out, state):
    inputs = {"all": {"kind": "Secret", "selector": {"matchLabels": {"a": "b"}}, "optional": True}}
    assert state(derive("x", target=named(out, labels={"a": "b"}), inputs=inputs)) == stalled("Cycle")


def test_a_cycle_through_a_mirror_is_refused(world, team, derive, out, state):
    target = named(out, labels={marks.MIRROR: "true"}, annotations={marks.TO: team, marks.AS: "echo"})
    app = derive(
        "{{ x.url | default('') }}+",
        target=target,
        inputs={"x": {"kind": "Secret", "name": "echo", "optional": True}},
    )
    for _ in range(2):
        world.sweep()
    assert (world.data(out), state(app)) == ({"url": "+"}, stalled("Cycle"))
    assert not world.writes


def test_trust_two_derivations_and_a_mirror_end_in_one_restart(world, admin, home, ns, team, derive, out):
    shop, first, second = ns("shop", annotations={marks.ACCEPT_FROM: team}), make_ca("a"), make_ca("b")
    ca = world.add(
        config_map(
            home, "ca", {"ca.crt": first.decode()}, labels={marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}
        )
    )
    bundle, direct = (
        world.add(config_map(each, "bundle", labels={marks.INJECT_BUNDLE: "corp"})) for each in (team, shop)
    )
    middle = Ref(CONFIG_MAP, team, "middle")
    derive("{{ b['ca-bundle.crt'] | sha256 }}", "middle", named(middle), {"b": named(bundle)})
    mirrored = named(out, labels={marks.MIRROR: "true"}, annotations={marks.TO: shop})
    derive("{{ m.url }}", target=mirrored, inputs={"m": named(middle)})
    world.event(out)
    copy = Ref(SECRET, shop, "out")
    web = world.add(
        consumer(shop, "web", env_from=[env_from(each.kind, each.name) for each in (direct, copy)])
    )
    before = world.data(copy)
    admin.patch(ca, {"data": {"ca.crt": second.decode()}})
    # The worst order: the workload hears of the short way before anything on the long one has moved.
    world.event(direct)
    for ref in (direct, copy, out, middle, bundle, ca):
        world.event(ref)
        assert world.restarts(web) == 1
    assert before != world.data(copy) == world.data(middle)


def test_a_target_that_opts_in_to_trust_is_shared_by_key(world, home, derive, team):
    ca = make_ca("a").decode()
    world.add(config_map(home, "ca", {"ca.crt": ca}, labels={marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}))
    both = Ref(CONFIG_MAP, team, "both")
    app = derive(target=named(both, labels={marks.INJECT_BUNDLE: "corp"}))
    world.event(both)
    respec(world, app, data={"url": None, "new": "x"})
    assert world.data(both) == {"new": "x", "ca-bundle.crt": ca}
    assert {each.state for each in world.sweep().values()} == {State.FRESH}
    respec(world, app, target={"labels": None})
    assert world.data(both) == {"new": "x"}


@pytest.mark.parametrize("paused", ["derivation", "input", "target", "namespace", "home"])
def test_a_pause_holds_the_write(world, admin, home, team, derive, db, out, state, paused):
    app = derive()
    ref = {"derivation": app, "input": db, "target": out, "namespace": namespace_ref(team)}.get(paused)
    ref = ref or namespace_ref(home)
    world.annotate(ref, {marks.PAUSED: "for now"})
    assert world.put(db, host="two")[out].state == State.PAUSED
    assert (world.data(out), state(app)) == (
        {"url": "one"},
        READY if paused == "home" else (False, False, "Paused"),
    )
    world.annotate(ref, {marks.PAUSED: None})
    assert (world.data(out), state(app)) == ({"url": "two"}, READY)


def test_audit_mode_withholds_the_write_and_says_so(world, derive, db, out, state):
    app = derive()
    world.event(world.policy(mode="audit"))
    world.put(db, host="two")
    assert (world.data(out), state(app)) == ({"url": "one"}, (False, False, "Audit"))
    world.event(world.policy(mode="enforce"))
    assert (world.data(out), state(app)) == ({"url": "two"}, READY)


def test_a_denied_write_shows_in_the_status(world, admin, team, derive, state):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none", "namespace": team}}
    ref = admin.create(quota | {"spec": {"hard": {"secrets": "0"}}})
    admin.set_status(ref, {"hard": {"secrets": "0"}, "used": {"secrets": "0"}})
    app = derive()
    assert state(app) == stalled("WriteDenied")
    admin.delete(ref)
    wait_for(lambda: world.event(app) and state(app) == READY, "the quota to lift")


def test_one_edit_reads_the_same_for_any_number_of_derivations(world, admin, team, db):
    for number in range(12):
        admin.create(
            derivation(team, f"d{number}", {"db": named(db)}, {"kind": "Secret"}, {"url": "{{ db.host }}"})
        )
    world.sweep()
    world.put(db, host="two")
    reads = [each for each in world.requests if each.method == "GET" and "/secrets/" in each.path]
    lists = [each for each in world.requests if each.path.endswith("/derivations") and each.content]
    assert (len(world.writes), reads, len(lists)) == (12, [], 1)


def test_the_echo_of_a_write_lists_no_derivations_and_still_mends_damage(world, admin, derive, out):
    derive()
    admin.patch(out, {"stringData": {"url": "damaged"}})
    world.event(out, hints=Hints({"derivation": frozenset([out])}))
    assert world.data(out) == {"url": "one"}
    assert not [each for each in world.requests if each.path.endswith("/derivations")]


def test_an_older_derivation_that_names_the_target_later_takes_it_over(world, derive, out, state):
    older = derive("older", name="aaa", target={"kind": "Secret"})
    younger = derive()
    respec(world, older, target=named(out))
    assert (world.data(out), state(older), state(younger)) == ({"url": "older"}, READY, stalled("NameTaken"))
