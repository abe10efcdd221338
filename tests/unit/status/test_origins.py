"""Who is named as having begun a restart, where managed fields cannot tell two writes apart."""

from types import SimpleNamespace

import pytest

from unstale.model.kinds import CONFIG_MAP, PROXY
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Trail
from unstale.model.refs import Ref
from unstale.status.history import origin_of

FIRST, SECOND = "2026-01-01T00:00:01Z", "2026-01-01T00:00:02Z"


@pytest.mark.parametrize(("kind", "part"), [(CONFIG_MAP, "f:data"), (PROXY, "f:spec")])
@pytest.mark.parametrize(
    ("writes", "expected"),
    [
        ([("helm", FIRST, [".", "f:a"]), ("terraform", SECOND, ["f:b"])], (SECOND, "terraform")),
        ([("helm", FIRST, ["."]), ("terraform", FIRST, ["f:a"])], (FIRST, "terraform")),
        ([("helm", FIRST, [".", "f:a"]), ("terraform", FIRST, ["f:b"])], (FIRST, "")),
        ([("helm", FIRST, ["f:a"]), ("helm", FIRST, ["f:b"])], (FIRST, "helm")),
        ([("helm", SECOND, ["."]), ("terraform", FIRST, ["f:a"])], (SECOND, "helm")),
        ([("unstale", FIRST, [".", "f:a"]), ("terraform", FIRST, ["f:b"])], None),
        ([("unstale", FIRST, ["."]), ("terraform", FIRST, ["f:a"])], (FIRST, "terraform")),
    ],
)
@pytest.mark.parametrize("order", [list, reversed])
def test_a_manager_is_named_only_if_no_other_can_have_made_the_edit(kind, part, writes, expected, order):
    entries = [
        {"manager": manager, "time": time, "fieldsV1": {part: {key: {} for key in keys}}}
        for manager, time, keys in order(writes)
    ]
    body = {"metadata": {"creationTimestamp": FIRST, "managedFields": entries}}
    found = KubeObject(Ref(kind, "shop" if kind.namespaced else "", "settings"), body, complete=False)
    survey = SimpleNamespace(cluster=SimpleNamespace(get=lambda ref, metadata_only: found))

    origin = origin_of(survey, Trail((found.ref,), ""), SECOND)

    assert (origin and (origin.time, origin.manager)) == expected
