"""Names that callers chose, made safe to show."""


def visible(text: str) -> str:
    """The text on one line, with control and invisible characters spelled as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
