"""A key of ours that has no effect where it stands gets a Warning that names the right place."""

import pytest

from tests.support import marks
from tests.support.workloads import consumer
from unstale.cluster.client import object_path
from unstale.local.certificates import make_ca
from unstale.local.samples import config_map, secret, service_account
from unstale.model.kinds import CONFIG_MAP
from unstale.model.refs import Ref


def with_template(namespace, own=None, **metadata):
    app = consumer(namespace, labels=own or {})
    for field, keys in metadata.items():
        app["spec"]["template"]["metadata"].setdefault(field, {}).update(keys)
    return app


ON = {marks.ROLLOUT: "true"}
CASES = {
    "annotation unstale.dev/formats has no effect here: it is only read beside the label unstale.dev/inject-bundle": (
        lambda ns: config_map(
            ns, "c", labels={marks.INJECT_TRUSTED_CA: "true"}, annotations={marks.FORMATS: "jks"}
        )
    ),
    "only read beside the label bundle.unstale.dev/NAME": (
        lambda ns: config_map(ns, "c", annotations={marks.DISTRUST: "true"})
    ),
    "annotation bundle.unstale.dev/corp has no effect: it must be a label": (
        lambda ns: config_map(ns, "c", annotations={marks.BUNDLE_SOURCE_PREFIX + "corp": "true"})
    ),
    "only read beside the label unstale.dev/mirror": lambda ns: secret(ns, "s", annotations={marks.TO: "a"}),
    "only read beside the label unstale.dev/kubeconfig": (
        lambda ns: service_account(ns, "s", annotations={marks.SERVER: "https://a"})
    ),
    "label unstale.dev/rollout has no effect in the template: it belongs in the Deployment's own metadata": (
        lambda ns: with_template(ns, labels=ON)
    ),
    "annotation unstale.dev/settle has no effect in the template": (
        lambda ns: with_template(ns, ON, annotations={marks.SETTLE: "1m"})
    ),
    "label unstale.dev/inject-proxy has no effect on a Deployment: it belongs on a ConfigMap or Secret": (
        lambda ns: consumer(ns, labels={marks.INJECT_PROXY: "true"})
    ),
    "on a Secret: it belongs on a ConfigMap": lambda ns: secret(
        ns, "s", labels={marks.INJECT_TRUSTED_CA: "true"}
    ),
}


@pytest.mark.parametrize("warning", CASES)
def test_it_is_told_where_it_belongs(world, team, warning):
    assert warning in world.warnings(world.add(CASES[warning](team)))["UnknownKey"]


def test_common_labels_and_our_own_marker_in_a_template_are_no_mistake(world, team):
    settings = world.admin.create(config_map(team, "settings", {"a": "1"}))
    app = world.add(with_template(team, ON, labels=ON))
    world.put(settings, a="2")
    world.event(app)
    assert (world.restarts(app), "UnknownKey" in world.warnings(app)) == (1, False)


def test_filling_a_key_that_a_chart_ships_empty_warns_of_its_next_upgrade(world, team):
    world.add(
        config_map(
            world.home, "ca", {"ca": make_ca("Root")}, labels={marks.BUNDLE_SOURCE_PREFIX + "b": "true"}
        )
    )
    for name, data in (("shipped", {"ca-bundle.crt": ""}), ("left-out", {"other": ""})):
        ref, chart = (
            Ref(CONFIG_MAP, team, name),
            config_map(team, name, data, labels={marks.INJECT_BUNDLE: "b"}),
        )

        def apply(ref=ref, chart=chart):
            options = {"content_type": "application/apply-patch+yaml", "expect": (409,)}
            return world.api.request(
                "PATCH", object_path(ref), {"fieldManager": "helm"}, chart, **options
            ).code

        apply()
        world.event(ref)
        assert ("SharedKey" in world.warnings(ref), apply()) == (
            (True, 409) if name == "shipped" else (False, 200)
        )
