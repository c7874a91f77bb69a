"""Making any text safe to show."""

import re

# C0 and C1 controls but for tab and line feed, and the marks that override the direction of text.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """Spell out the characters that a terminal would obey, or that would reorder what follows."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
