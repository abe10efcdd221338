"""The function's labels, annotations and settings."""

from unstale.contract.policy import Setting
from unstale.formats.kind_names import KindName, parse_kind_names
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.marks import PREFIX
from unstale.model.refs import Ref

NAME = "derivation"

# Users write this.
ACCEPT_DERIVATION = marks.ACCEPT_DERIVATION

# Unstale writes these. By the label, a Derivation that has changed or gone finds its former target.
DERIVED_BY = marks.DERIVED_BY
DERIVED_KEYS = PREFIX + "derived-keys"
KEEP = PREFIX + "keep"
RECEIPT = PREFIX + "derived-from"
RECORDS = (DERIVED_BY, DERIVED_KEYS, KEEP, RECEIPT)

INPUT_KINDS: Setting[tuple[KindName, ...]] = Setting("input-kinds", parse_kind_names, (), names_kinds=True)


def label_of(derivation: Ref) -> str:
    """A name may be longer than a label's value."""
    return digest(derivation.name)
