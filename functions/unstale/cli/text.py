"""Wording that commands share. Text from the cluster is made harmless here."""


def printable(text: str) -> str:
    """One line, with a visible escape for whatever a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")
