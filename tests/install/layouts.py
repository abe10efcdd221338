"""Reads the manifests for the tests."""

import itertools

import yaml

from tests.support.install import OPTIONAL, RIGHTS_ONLY, ROOT, build
from unstale.local.accounts import granted_rules
from unstale.model.marks import DEFAULT_HOME


def components_of(folder):
    return sorted(f"{folder}/components/{each.name}" for each in (ROOT / folder / "components").iterdir())


def with_everything(folder):
    """Adds the components that the kustomization leaves off."""
    owner = {"standalone": "knative", "eventsources/watch": None}.get(folder, folder)
    more = {"eventsources/argo": ("secrets",), "knative": RIGHTS_ONLY}.get(owner, ())
    names = (*OPTIONAL, *more) if owner else ()
    already = (ROOT / folder / "kustomization.yaml").read_text()
    return build(
        folder, *(f"{owner}/components/{n}" for n in names if f"\n  - components/{n}\n" not in already)
    )


def of_kind(objects, kind):
    return [each for each in objects if each["kind"] == kind]


def knative_service():
    (service,) = of_kind(build("knative"), "Service")
    return service


def pod_templates():
    """By a name for the place that runs the image."""
    functions, watch = of_kind(build("standalone"), "Deployment")
    (source,) = build("eventsources/watch")
    runners = {"knative": knative_service(), "source": source, "functions": functions, "watch": watch}
    return {name: runner["spec"]["template"] for name, runner in runners.items()}


def settings(template):
    return {each["name"]: each["value"] for each in template["spec"]["containers"][0]["env"]}


def read(*paths):
    return [each for path in paths for each in yaml.safe_load_all((ROOT / path).read_text())]


def rights(objects, account):
    """(namespace, group, resource, name, verb), without what a cluster-wide right already covers."""
    found = {
        (namespace, *right)
        for subject, namespace, rule in granted_rules(objects)
        if (subject["namespace"], subject["name"]) == (DEFAULT_HOME, account)
        for right in itertools.product(
            rule["apiGroups"], rule["resources"], rule.get("resourceNames", [""]), rule["verbs"]
        )
    }
    return without_covered(found)


def without_covered(found):
    return {right for right in found if not right[0] or ("", *right[1:]) not in found}
