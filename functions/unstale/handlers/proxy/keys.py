"""The labels, annotations and settings of `proxy`."""

from unstale.contract.policy import Setting
from unstale.model.errors import BadValue
from unstale.model.marks import PREFIX

NAME = "proxy"
NODE_PROXY = PREFIX + "node-proxy"
INJECT_PROXY = PREFIX + "inject-proxy"
ROLE_LABEL = "machineconfiguration.openshift.io/role"


def _section(text: str) -> str:
    if text.lower() not in ("status", "spec"):
        raise BadValue("must be status or spec")
    return text.lower()


PROXY_FROM = Setting("proxy-from", _section, "")
