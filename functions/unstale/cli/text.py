"""Makes text from the cluster harmless on a terminal. The servers load this too, so it imports nothing."""


def printable(text: str) -> str:
    """One line, with a visible escape for whatever a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
