"""Users' text as it may be shown."""


def printable(name: object) -> str:
    """With its control characters spelled out, so that no terminal acts on them."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(name))


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def drawable(name: object) -> str:
    """The start of a name, in the letters that every font has."""
    return printable(name).encode("ascii", "backslashreplace").decode()[:22]
