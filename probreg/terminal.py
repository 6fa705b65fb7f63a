"""Users' text, as a terminal may show it."""

WIDTH = 100


def printable(text: str) -> str:
    """Show line breaks and control codes in users' text, so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
