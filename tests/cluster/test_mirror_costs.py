"""What `mirror` asks of the API server follows the job, and not the number of sources or copies."""

import pytest

from tests.support import marks
from unstale.handlers.mirror import copies
from unstale.local.samples import secret
from unstale.model.kinds import SECRET
from unstale.model.refs import Ref, namespace_ref

REFLECTOR = "reflector.v1.k8s.emberstack.com/"
MIRROR = {marks.MIRROR: "true"}


@pytest.fixture
def listed(world, monkeypatch):
    """The number of objects in each answer."""
    counts, request = [], world.api.request

    def counting(*arguments, **options):
        answer = request(*arguments, **options)
        counts.append(len(answer.body.get("items") or ()))
        return answer

    monkeypatch.setattr(world.api, "request", counting)
    return counts


@pytest.mark.parametrize("compat", ["none", "reflector"])
def test_a_new_namespace_costs_the_same_beside_any_number_of_sources(world, ns, team, compat):
    world.policy(compat=compat)
    tenant = ns("tenant")
    world.admin.create(secret(world.home, "wanted", labels=MIRROR, annotations={marks.TO: "new-*"}))

    def cost(numbers):
        for number in numbers:
            # Those of the tenant select the new namespace, and lack its consent.
            for where, to in ((world.home, team), (tenant, "new-*")):
                world.admin.create(
                    secret(where, f"source-{number}", labels=MIRROR, annotations={marks.TO: to})
                )
        world.event(namespace_ref(name := ns("new")))
        assert [each.ref.name for each in world.admin.list(SECRET, name)] == ["wanted"]
        return len(
            [each for each in world.requests if "continue" not in each.query and "/events" not in each.path]
        )

    # Two reads that run side by side are sometimes shared.
    assert cost(range(4)) + 3 >= cost(range(4, 24))


@pytest.mark.parametrize("made_by", ["us", "hand"])
def test_the_echo_of_a_copy_under_reflectors_annotations_reads_none_of_its_siblings(
    world, ns, listed, made_by
):
    world.policy(compat="reflector")
    said = {"reflection-allowed": "true", "reflection-allowed-namespaces": "app-.*"}
    said |= {"reflection-auto-enabled": str(made_by == "us")}
    source = world.admin.create(
        secret(
            world.home, "tls", {"k": "1"}, annotations={REFLECTOR + key: value for key, value in said.items()}
        )
    )

    def cost(count):
        names = [ns("app") for _ in range(count)]
        for name in names if made_by == "hand" else ():
            world.add(secret(name, "tls", annotations={REFLECTOR + "reflects": source.path}))
        world.event(source)
        listed.clear()
        world.event(copy := Ref(SECRET, names[0], "tls"))
        assert world.data(copy) == {"k": "1"}
        return len(world.requests), sum(listed)

    assert cost(1) == cost(6)


def test_an_edit_costs_a_write_and_an_event_for_each_copy_and_no_read(world, ns):
    source = world.admin.create(secret(world.home, "pull", labels=MIRROR, annotations={marks.TO: "app-*"}))

    def cost(count):
        for _ in range(count):
            ns("app")
        world.event(source)
        world.put(source, k=str(count))
        return len(world.requests)

    # More than the first page of their list.
    few = cost(10)
    assert cost(8) == few + 2 * 8


def test_a_settled_sweep_does_not_look_through_all_sources_for_each_copy(world, team, monkeypatch):
    for number in range(20):
        world.admin.create(
            secret(world.home, f"source-{number}", labels=MIRROR, annotations={marks.TO: team})
        )
    world.sweep()
    asked, copy_name = [], copies.copy_name
    monkeypatch.setattr(copies, "copy_name", lambda source: asked.append(source) or copy_name(source))
    world.sweep()
    assert 20 <= len(asked) < 20 * 20
