"""The user: edits sources, and writes down each value with the revision that it got."""

import itertools

from tests.faults.soak import readers
from tests.faults.soak.judge import Absence, Source
from tests.support import marks
from unstale.cluster.client import object_path
from unstale.contract.versions import promotion
from unstale.local import samples
from unstale.local.certificates import make_ca
from unstale.model.kinds import SECRET
from unstale.model.marks import PROMOTED

_serials = itertools.count(1)


def patch(admin, ref, body, query=None, expect=()):
    """Like `Admin.patch`, with the answer."""
    merge = "application/merge-patch+json"
    return admin.cluster.api.request(
        "PATCH", object_path(ref), query, body, content_type=merge, expect=expect
    )


def revision_of(answer):
    return int(answer.body["metadata"]["resourceVersion"])


class Editable(Source):
    """A part of an existing object. Subclasses say how a value is made, stored and recognised."""

    # Whether it has opted out or is deleted.
    away = False

    def __init__(self, admin, ref, part):
        super().__init__(f"{ref} {part}")
        self.ref = ref
        self.part = part
        self._admin = admin
        self._values = []
        self.change()

    def change(self):
        self._put(self._make(f"v{next(_serials)}"))

    def change_back(self):
        """A to B to A. Never to the first value, which the rival uses and which must stay wrong."""
        if len(self._values) > 2:
            self._put(self._values[-2])
        else:
            self.change()

    def touch(self):
        """An edit that must change no target."""
        return self._patch({"metadata": {"annotations": {"touched": str(next(_serials))}}})

    def _put(self, value):
        self._values.append(value)
        revision = self._patch(self._fields(value))
        if not self.away:
            self._note(revision)

    def _patch(self, fields):
        return revision_of(patch(self._admin, self.ref, fields))

    def _note(self, revision):
        self.edits.append((revision, self._token(self._values[-1])))

    def _make(self, serial):
        return serial

    def _token(self, value):
        return value

    def _fields(self, value):
        data = {self.part: value}
        return {"data": samples.encoded(data) if self.ref.kind == SECRET else data}


class Key(Editable):
    def _token(self, value):
        return f"{self.part}={value}"


class Authority(Editable):
    def _make(self, serial):
        return make_ca(serial).decode()

    def _token(self, value):
        return readers.certificates(value).pop()


class OptingOut(Key):
    """A mirror source that opts out and in. What it gets while it is out counts only once it is back."""

    LEFT = "a source opted out"

    def leave(self):
        patch(self._admin, self.ref, {"metadata": {"labels": {marks.MIRROR: None}}})
        self.away = True

    def come_back(self):
        answer = patch(self._admin, self.ref, {"metadata": {"labels": {marks.MIRROR: "true"}}})
        self.away = False
        self._note(revision_of(answer))


class Promoted(Key):
    """A mirror source whose first stage has no reader, so that the other copies get only what is promoted."""

    LEFT = "a staged change was held"

    def __init__(self, admin, ref, part):
        super().__init__(admin, ref, part)
        self.released = Source(f"{self.name}, as promoted")
        self.come_back()

    def leave(self):
        self.change()
        self.away = True

    def come_back(self):
        found = self._admin.get(self.ref)
        revision = self._patch({"metadata": {"annotations": {PROMOTED: promotion(found, found.data)}}})
        self.released.edits.append((revision, self.edits[-1][1]))
        self.away = False


class Deleted(Editable):
    """A source that is deleted, and made again with the last value that was chosen for it."""

    LEFT = "a source was deleted"

    def leave(self):
        self._last = self._admin.get(self.ref)
        self._admin.delete(self.ref)
        self.away = True

    def come_back(self):
        ref, last = self.ref, self._last
        body = samples.build(
            ref.kind, ref.namespace, ref.name, labels=last.labels, annotations=last.annotations
        )
        self._admin.create(body | self._fields(self._values[-1]))
        self.away = False
        self._note(int(self._admin.get(ref).version))

    def _patch(self, fields):
        return None if self.away else super()._patch(fields)


class DeletedKey(Deleted, Key):
    """Its copies stay as they are while it is gone."""


class DeletedAuthority(Deleted, Authority):
    """Its CA leaves the bundle while it is gone."""

    def leave(self):
        # The deletion comes after this revision, and nothing else edits the source between.
        before = self.touch()
        super().leave()
        self.edits.append((before, None))


class Membership:
    """A workload that opts out and in."""

    LEFT = "a workload opted out"
    away = False

    def __init__(self, admin, workload):
        self._admin = admin
        self._workload = workload

    def leave(self):
        self._workload.absences.append(Absence(self._label("false")))
        self.away = True

    def come_back(self):
        self._workload.absences[-1].end = self._label("true")
        self.away = False

    def _label(self, value):
        labels = {"metadata": {"labels": {marks.ROLLOUT: value}}}
        return revision_of(patch(self._admin, self._workload.ref, labels))


class ProxyHost(Editable):
    def _make(self, serial):
        return f"{serial}.soak.test"

    def _fields(self, value):
        url = f"http://{value}:3128"
        return {"spec": {"httpProxy": url, "httpsProxy": url, "noProxy": value}}


class Server(Editable):
    """The address in a ServiceAccount's kubeconfig. Nothing connects to it."""

    def _make(self, serial):
        return f"https://{serial}.soak.test:6443"

    def _fields(self, value):
        return {"metadata": {"annotations": {marks.SERVER: value}}}


class Identity(Source):
    """A ServiceAccount that is deleted and made again, which replaces its token."""

    def __init__(self, admin, ref):
        super().__init__(f"{ref} token")
        self.ref = ref
        self._admin = admin
        self._note()

    def change(self):
        old = self._admin.get(self.ref)
        self._admin.delete(self.ref)
        self._admin.apply(
            samples.service_account(
                self.ref.namespace, self.ref.name, labels=old.labels, annotations=old.annotations
            )
        )
        self._note()

    change_back = touch = change

    def _note(self):
        account = self._admin.get(self.ref)
        self.edits.append((int(account.version), account.uid))
