"""More slow Derivations than fit in a namespace's quota are all written, and cost a new process next to nothing."""

import pytest

from tests.support.derivations import conditions, derivation_crd, named  # noqa: F401
from unstale.formats.templates import sandbox
from unstale.handlers.derivation import rendering
from unstale.handlers.derivation.spec import ACCEPT_DERIVATION
from unstale.local import processes
from unstale.local.samples import derivation, secret
from unstale.local.waiting import wait_for
from unstale.model.kinds import DERIVATION, SECRET
from unstale.model.outcomes import State
from unstale.model.refs import Ref

pytestmark = pytest.mark.usefixtures("derivation_crd")

HTPASSWD = {"auth": "{% for name, password in users | items %}{{ password | htpasswd(name) }}\n{% endfor %}"}


def declare(admin, team, count, users):
    login = admin.create(secret(team, "users", {f"u{number}": "pw" for number in range(users)}))
    for number in range(count):
        admin.create(derivation(team, f"d{number}", {"users": named(login)}, {"kind": "Secret"}, HTPASSWD))
    return login


def reasons(admin, team):
    return [each.at("status", "conditions") and conditions(each)[2] for each in admin.list(DERIVATION, team)]


@pytest.fixture
def new_process(monkeypatch):
    """Every job counts as three and a half seconds, so three fit in the quota on any machine."""
    ask, jobs = sandbox._Child.ask, []
    monkeypatch.setattr(sandbox._Child, "ask", lambda self, job: jobs.append(job) or (ask(self, job)[0], 3.5))

    def start():
        rendering._sandbox().close()
        rendering._sandbox.cache_clear()
        jobs.clear()
        return jobs

    yield start
    start()


def test_each_process_goes_on_where_the_last_one_stopped(world, admin, team, terminal, new_process):
    admin.create(secret(team, "d0", {"theirs": "1"}, annotations={ACCEPT_DERIVATION: "d0"}))
    login = declare(admin, team, 7, 1)
    new_process()
    assert set(terminal.states()[1].values()) == {"stale"}
    for _ in range(2):
        for waiting in (4, 1, 0):
            new_process()
            world.event(login)
            assert (reasons(admin, team).count("TemplateQuota"), bool(world.report.retry)) == (
                waiting,
                waiting > 0,
            )
        jobs = new_process()
        assert {each.state for each in world.sweep().values()} == {State.FRESH}
        assert (terminal.states()[0], jobs, world.writes) == (0, [], [])
        admin.patch(login, {"stringData": {"u0": "new"}})


def test_a_receipt_does_not_vouch_for_an_edited_target(world, admin, team, new_process):
    declare(admin, team, 1, 1)
    target = Ref(SECRET, team, "d0")
    world.sweep()
    before = world.data(target)
    for damage in ({"auth": "edited"}, {"auth": None}, {"extra": "x"}):
        new_process()
        world.put(target, **damage)
        assert world.data(target) == before


@pytest.mark.slow
def test_what_a_sweep_has_to_leave_is_written_with_no_further_change(plane, admin, home, team):
    declare(admin, team, 24, 10)
    with processes.serve(plane.kubeconfig, home) as serve, processes.watch(plane.kubeconfig, home, serve.url):
        wait_for(lambda: reasons(admin, team) == ["UpToDate"] * 24, "all 24 to be written", seconds=600)
