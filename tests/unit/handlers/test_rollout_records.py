"""Which edits of a template count as one."""

import pytest

from unstale.handlers.rollout.comparison import same_but_for_a_restart, template_digest


def digest_of(annotations=None, **container):
    return template_digest(
        {"metadata": {"annotations": annotations}, "spec": {"containers": [{"name": "a", **container}]}}
    )


def limited(**limits):
    return digest_of(resources={"limits": limits})


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (digest_of(), digest_of({}, resources={}, args=[], stdin=False), True),
        (digest_of(), digest_of({"unstale.dev/restarted-for": "1-a"}), True),
        (limited(cpu=0.5, memory="1024Mi"), limited(cpu="500m", memory="1Gi"), True),
        (limited(cpu=1000), limited(cpu="1k"), True),
        (limited(memory="1G"), limited(memory="1Gi"), False),
        (digest_of(args=["1"]), digest_of(args=["1000m"]), False),
        (digest_of(args=["a"]), digest_of(args=["a", ""]), False),
        (digest_of(), digest_of({"kubectl.kubernetes.io/restartedAt": "now"}), False),
    ],
)
def test_only_an_edit_that_replaces_pods_changes_the_digest(one, other, same):
    assert (one == other) == same


def test_a_restart_by_kubectl_can_be_told_from_any_other_edit():
    assert same_but_for_a_restart(digest_of(), digest_of({"kubectl.kubernetes.io/restartedAt": "now"}))
    assert not same_but_for_a_restart(digest_of(), digest_of({"release": "2"}))
