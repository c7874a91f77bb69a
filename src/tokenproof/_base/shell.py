"""Writing a command so that it can be pasted into a shell."""

import re
import shlex
import sys

_BARE = re.compile(r"[\w./:+=,-]+")
_SPECIAL_IN_DOUBLE_QUOTES = re.compile(r'["%!$`\\\n]')  # to sh, PowerShell or cmd.exe
_SPECIAL_TO_CMD = re.compile(r'["%!\n]')


def shell_word(word: str) -> str:
    """A report may be read on another system, so the quotes are those that every shell takes, if any do."""
    if _BARE.fullmatch(word):
        return word
    if not _SPECIAL_IN_DOUBLE_QUOTES.search(word):
        return f'"{word}"'
    return _for_cmd(word) if sys.platform == "win32" else shlex.quote(word)


def _for_cmd(word: str) -> str:
    """The line is read twice: by cmd.exe, whose escape is a caret, and then by the C runtime."""
    escaped = re.sub(r'(\\*)("|\Z)', lambda found: 2 * found[1] + ('\\"' if found[2] else ""), word)
    if not _SPECIAL_TO_CMD.search(word):
        return f'"{escaped}"'
    # Carets do nothing between quotes, so the quotes too are hidden from cmd.exe.
    return re.sub(r'["%!^&|<>()]', r"^\g<0>", f'"{escaped}"').replace("\n", "^\n\n")
