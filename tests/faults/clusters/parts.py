"""What the small clusters share."""

from functools import cache

from unstale.engine.digest_key import key_ref
from unstale.formats.pem import parse_certificates
from unstale.local import samples
from unstale.local.certificates import make_ca
from unstale.model.kinds import SECRET
from unstale.model.marks import DEFAULT_HOME

HOME = DEFAULT_HOME
CA_KEY = "ca-bundle.crt"
VALUES = "ABC"
CAS = {name: make_ca(name).decode() for name in (*VALUES, "X", "Y")}
_NAMES = {parse_certificates(pem.encode())[0]: name for name, pem in CAS.items()}
DIGEST_KEY = samples.secret(HOME, key_ref(HOME).name, {"key": "k" * 32})


@cache
def ca_names(pem):
    """As one word, such as "AX". Public roots show as "+"."""
    return pem and "".join(sorted({_NAMES.get(each, "+") for each in parse_certificates(pem)}))


def cas_in(found, key=CA_KEY):
    return found and ca_names(found.data.get(key))


def text_in(found, key="value"):
    return found.data[key].decode() if found and key in found.data else None


def namespaces(*names):
    return [samples.namespace(name) for name in (HOME, *names)]


def holder(ref, data=None, **options):
    build = samples.secret if ref.kind == SECRET else samples.config_map
    return build(ref.namespace, ref.name, data, **options)


def patch(ref, body):
    return lambda admin: admin.patch(ref, body)


def put(ref, data):
    return patch(ref, {"data": samples.encoded(data) if ref.kind == SECRET else data})


def label(ref, key, value):
    return patch(ref, {"metadata": {"labels": {key: value}}})


def annotate(ref, key, value):
    edit = patch(ref, {"metadata": {"annotations": {key: value}}})
    edit.__name__ = f"{ref} {key}={value}"
    return edit


def delete(ref):
    return lambda admin: admin.delete(ref)


def create(obj):
    return lambda admin: admin.create(obj)


def opting(ref, key, value="true"):
    return {"out": label(ref, key, None), "in": label(ref, key, value)}


def touch(ref):
    """An event for the object, with no change that matters."""
    return lambda admin: (found := admin.get(ref)) and annotate(ref, "touched", found.version)(admin)
