"""Never fight: counts the writes that someone undoes, and stops making them."""

from datetime import datetime, timedelta

import orjson
from msgspec import Struct
from msgspec.structs import replace

from unstale.contract.ledger import Ledger
from unstale.contract.plans import Delete, Own, Put, Refusal
from unstale.engine.ledger import Ledgers, entries_of
from unstale.engine.view import Context, RecordingView, Task
from unstale.engine.writes import Write
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.kinds import SECRET
from unstale.model.objects import DATA_FIELDS, Json, KubeObject, dig
from unstale.model.outcomes import Reason


class _Entry(Struct):
    """The last times that one target was given the same write."""

    signature: str
    made: list[str | float]
    at: float


# An entry that was damaged must not stop the writes to every other target.
REBOOTS = Ledger("reboots", dict[str, _Entry], disposable=True)
# Spread by target, so that many repairs at once do not queue for one object.
FIGHTS = tuple(replace(REBOOTS, name=f"fights-{number}") for number in range(32))
# Where the first release kept all of them. It is only read.
_UNSPREAD_FIGHTS = replace(REBOOTS, name="fights")
UNDONE_LIMIT = 10
FIGHT_SECONDS = 600
# The first write and one repeat.
DISRUPTION_LIMIT = 2
MAX_ATTEMPTS_NOTED = 8
MAX_ENTRIES = 1000
RECENT = timedelta(seconds=3)
_ABSENT = "absent"


class FightGuard(Struct, frozen=True):
    """Counts and limits one write that may be a repair or restarts nodes. Other writes never come here."""

    context: Context
    task: Task
    write: Write
    # Stands for "the same write". Keyed where it covers a Secret's data or a proxy's password.
    signature: str
    _now: float

    @classmethod
    def of(cls, context: Context, task: Task, view: RecordingView, write: Write) -> "FightGuard":
        change, target = write.change, write.base.object
        if change.disruption:
            # An object that is deleted each time gets a new UID; one that the user replaced is a new start.
            lasting = target.uid if target and not isinstance(change, Own | Delete) else ""
            signature = view.secret_digest(change.disruption.inputs, lasting)
        else:
            sign = view.secret_digest if task.subject.kind == SECRET else digest
            # A declaration that was made anew is a new input, even if it asks for the same.
            declared = view.declaration.uid if view.declaration else ""
            signature = sign(
                str(task.subject), declared, orjson.dumps(write.wanted, option=orjson.OPT_SORT_KEYS)
            )
        return cls(context, task, write, signature, view.now.timestamp())

    @property
    def _name(self) -> str:
        return f"{self.task.function} {self.task.subject}"

    @property
    def _fights(self) -> Ledger:
        return FIGHTS[int(digest(self._name, length=8), 16) % len(FIGHTS)]

    def check(self) -> None:
        """Raises Refusal if the write must not be made again."""
        self._check(
            self._read(REBOOTS)
            if self.write.change.disruption
            else self._or_earlier(self._read(self._fights))
        )

    def _read(self, ledger: Ledger) -> Json:
        return entries_of(ledger, self.context.reads.read(ledger.ref(self.context.home), content=True).object)

    def _or_earlier(self, entries: Json) -> Json:
        earlier = None if self._name in entries else self._read(_UNSPREAD_FIGHTS).get(self._name)
        return {**entries, self._name: earlier} if earlier else entries

    def before(self, ledgers: Ledgers) -> None:
        """A disruptive write is noted first, by the version that it replaces, so that its retries count once."""
        if self.write.change.disruption:
            ledgers.update(REBOOTS, lambda entries: self._with(self._check(entries), self._replaces()))

    def rejected(self, ledgers: Ledgers) -> None:
        """Takes back this attempt's note alone: another replica's, for the same version, may have got through."""

        def edit(entries: Json) -> Json:
            if self._replaces() not in (made := self._made(entries)):
                return entries
            made.remove(self._replaces())
            return {**entries, self._name: {**entries[self._name], "made": made}}

        if self.write.change.disruption:
            ledgers.update(REBOOTS, edit)

    def after(self, ledgers: Ledgers, written: KubeObject | None) -> None:
        if not self.write.change.disruption:
            ledgers.update(self._fights, lambda entries: self._with(self._or_earlier(entries), self._now))
        elif written and self._replaces() == _ABSENT:
            ledgers.update(REBOOTS, lambda entries: self._with(entries, written.uid, instead_of=_ABSENT))

    def _replaces(self) -> str:
        target = self.write.base.object
        # The generation, where there is one, so that a status update does not make a retry look like a repeat.
        return f"{target.uid}:{target.at('metadata', 'generation') or target.version}" if target else _ABSENT

    def _made(self, entries: Json) -> list[str | float]:
        entry = entries.get(self._name)
        made = entry["made"] if entry and entry["signature"] == self.signature else []
        return [each for each in made if isinstance(each, str) or each > self._now - FIGHT_SECONDS]

    def _check(self, entries: Json) -> Json:
        made, subject = self._made(entries), self.task.subject
        if disruption := self.write.change.disruption:
            if len(set(made)) >= DISRUPTION_LIMIT and self._replaces() not in made:
                cause = "this write was undone twice, and each one restarts nodes or pods, so it is not made again"
                raise Refusal(subject, Reason.FIGHT, f"{cause}; {disruption.remedy}")
        # The write that was undone first is not among the repairs.
        elif len(made) + 1 >= UNDONE_LIMIT:
            cause = f"another writer{self._rivals()} undid this write ten times in ten minutes; backing off"
            raise Refusal(subject, Reason.FIGHT, cause)
        return entries

    def _rivals(self) -> str:
        target = self.write.base.object
        managers = {entry.get("manager", "") for entry in target.writes} if target else set()
        names = ", ".join(sorted(managers - {marks.FIELD_MANAGER, ""}))
        return f" (field managers: {names})" if names else ""

    def _with(self, entries: Json, made: str | float, instead_of: str = "") -> Json:
        earlier = [each for each in self._made(entries) if each != instead_of]
        if isinstance(made, str) and earlier.count(made) >= MAX_ATTEMPTS_NOTED:
            return entries
        mine = {"signature": self.signature, "made": [*earlier, made], "at": self._now}
        oldest = 0 if self.write.change.disruption else self._now - FIGHT_SECONDS
        others = [(name, entry) for name, entry in entries.items() if entry["at"] > oldest]
        newest = sorted(others, key=lambda item: item[1]["at"])[-MAX_ENTRIES:]
        return {**dict(newest), self._name: mine}


def may_be_a_repair(write: Write, now: datetime) -> bool:
    """Whether another writer may have undone this before. Not so for a new object, or keys that only we wrote."""
    target = write.base.object
    if isinstance(write.change, Put) and not write.change.may_be_repair:
        return False
    if target is None or write.body is None:
        return True
    keys = [(field, key) for field in DATA_FIELDS for key in write.body.get(field, ())]
    ours = next((entry for entry in target.writes if entry.get("manager") == marks.FIELD_MANAGER), None)
    if ours is None:
        just_made = len(target.writes) <= 1 and _is_recent(target.seniority[0], now)
        return not just_made or any(dig(target.body, *path) for path in keys)
    still_ours = keys and all(
        dig(ours, "fieldsV1", f"f:{field}", f"f:{key}") is not None for field, key in keys
    )
    # Two of our functions, or two installations, write under the same name, and could be undoing each other.
    return not still_ours or _is_recent(ours.get("time") or target.last_written, now)


def _is_recent(moment: str, now: datetime) -> bool:
    return now - datetime.fromisoformat(moment) < RECENT
