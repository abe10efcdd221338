"""Saying what a command is to look at. Objects are named as for kubectl."""

import contextlib
from collections.abc import Sequence

import click
from msgspec.structs import replace

from unstale.cli.options import Access, Command, Decorator
from unstale.cluster.api import Api
from unstale.cluster.client import Cluster, Query
from unstale.formats.values import parse_list, shown, trim
from unstale.handlers import REGISTRY
from unstale.model.errors import BadValue, ClusterError
from unstale.model.kinds import KINDS, SERVICE, Kind, kind_named
from unstale.model.refs import Ref, check_namespace

COMPLETION_SECONDS = 2.0
PEERS = REGISTRY.compat

# The parameter `namespace` is empty if none was given.
namespace_option = click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    callback=lambda context, parameter, value: "" if value is None else check_namespace(trim(value)),
    help="The namespace of the object, or else the only one to look at.",
)


def object_argument(metavar: str = "[KIND/NAME]") -> Decorator:
    """Adds the parameter `words`, for `Named`."""
    return click.argument("words", nargs=-1, metavar=metavar, shell_complete=complete_object)


def looking_options(command: Command) -> Command:
    """Adds `namespace`, `all_namespaces` and `compat`."""
    compat = click.option(
        "--compat",
        metavar="PEERS",
        callback=lambda context, parameter, value: None if value is None else _peers(value),
        help=f"Look as if the policy had this compat setting: some of {','.join(PEERS)}.",
    )
    meaning = "Look at the whole cluster, as without -n."
    everywhere = click.option("-A", "--all-namespaces", is_flag=True, help=meaning)
    return namespace_option(everywhere(compat(command)))


def _peers(text: str) -> tuple[str, ...]:
    chosen = parse_list(text.lower())
    if chosen in (["all"], ["none"]):
        return PEERS if chosen == ["all"] else ()
    if not chosen or not set(chosen) <= set(PEERS):
        raise BadValue(f"--compat takes some of {', '.join(PEERS)}, or all, or none; not {shown(text)}")
    return tuple(peer for peer in PEERS if peer in chosen)


class Named:
    """`KIND/NAME`, `KIND NAME`, or either with `NAMESPACE/NAME`, which is how the commands print an object."""

    def __init__(self, words: Sequence[str], namespace: str = "") -> None:
        typed = trim(" ".join(words))
        parts = typed.replace("/", " ").split()
        if len(parts) not in (2, 3):
            raise BadValue(f"{shown(typed)} is not KIND/NAME, such as configmap/settings")
        self.kind, self._name = _kind(parts[0]), parts[-1]
        self._names_group = "." in parts[0]
        if len(parts) == 3 and namespace not in ("", parts[1]):
            raise BadValue(f"-n {namespace} is not the namespace in {shown(typed)}")
        # Like kubectl, it ignores -n for a kind that has no namespace.
        self._namespace = parts[1] if len(parts) == 3 else namespace if self.kind.namespaced else ""
        self._ref("default")

    @property
    def lacks_namespace(self) -> bool:
        return self.kind.namespaced and not self._namespace

    def ref(self, usual_namespace: str) -> Ref:
        if not self.kind.plural:
            raise BadValue(f"unknown kind {shown(self.kind.name)}; only the cluster can tell what it is")
        return self._ref(usual_namespace)

    def _ref(self, usual_namespace: str) -> Ref:
        return Ref(self.kind, usual_namespace if self.lacks_namespace else self._namespace, self._name)

    def ref_in(self, cluster: Cluster) -> Ref:
        """Where two groups have a kind of this name, and none was typed, it is the one that the cluster serves."""
        ref = self._ref(cluster.api.connection.namespace)
        if not self.kind.plural:
            if (kind := cluster.find_kind(self.kind.group, self.kind.name)) is None:
                cause = f"the cluster serves none in {shown(self.kind.group)}"
                raise BadValue(f"unknown kind {shown(self.kind.name)}: {cause}")
            return Ref(kind, ref.namespace if kind.namespaced else "", ref.name)
        namesakes = [] if self._names_group else [kind for kind in KINDS if kind.name == self.kind.name]
        if len(namesakes) < 2 or self.kind.namespaced:
            return ref
        return replace(ref, kind=next(filter(cluster.serves, namesakes), self.kind))


def named_object(words: Sequence[str], namespace: str, all_namespaces: bool) -> Named | None:
    if namespace and all_namespaces and not words:
        raise BadValue("give either -n or -A")
    return Named(words, namespace) if words else None


def _kind(typed: str) -> Kind:
    """Derivations may read any kind. One that we do not know needs its group, and has no plural yet."""
    name, _, group = typed.lower().partition(".")
    if not group and name in (SERVICE.name.lower(), SERVICE.plural, *SERVICE.short_names):
        return SERVICE
    try:
        return kind_named(typed)
    except BadValue:
        if not group:
            raise
        return Kind(group, name, "", "")


def complete_object(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Kinds, and after the slash the names in the cluster."""
    kind, slash, _ = typed.partition("/")
    offers = [f"{each}/" for each in KINDS]
    if slash:
        offers = []
        with contextlib.suppress(BadValue, ClusterError):
            offers = [f"{kind}/{name}" for name in _names(context, kind_named(kind))]
    return [offer for offer in offers if offer.startswith(typed)]


def _names(context: click.Context, kind: Kind) -> list[str]:
    connection = Access.take_from(dict(context.params))[0].connection(compress=True)
    cluster = Cluster(Api(connection, timeout=COMPLETION_SECONDS, attempts=1))
    query = Query(kind, context.params.get("namespace") or connection.namespace, metadata_only=True)
    return [found.ref.name for found in cluster.list(query)]
