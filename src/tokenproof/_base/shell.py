"""Writing a command so that it can be pasted into a shell."""

import re
import shlex
import sys
from collections.abc import Mapping
from typing import Any

from tokenproof._base.options import COMMAS, Call, is_in_memory

# What stands in an advised command for something that only the user knows.
WORD_TO_FORBID = "WORD_TO_FORBID"
TRAINING_ROWS, HELD_OUT_ROWS, MORE_TEXTS = "TRAINING_ROWS", "HELD_OUT_ROWS", "MORE_TEXTS"

_BARE = re.compile(r"[\w./:+=,-]+")
_SPECIAL_IN_DOUBLE_QUOTES = re.compile(r'["%!$`\\\n]')  # to sh, PowerShell or cmd.exe
_SPECIAL_TO_CMD = re.compile(r'["%!\n]')


def command_line(call: type[Call], options: Mapping[str, Any]) -> str:
    """The arguments, and then a flag for each option that is not at its default."""
    fields, arguments = call.model_fields, call.arguments()
    given = {name: value for name, value in options.items() if value not in (None, fields[name].default)}
    words = [_typed(name, given[name]) for name in arguments if name in given]
    for name, value in given.items():
        if name not in arguments:
            words += _flags(call, name, value)
    return " ".join(map(shell_word, ["tokenproof", call.command, *words]))


def _flags(call: type[Call], name: str, value: Any) -> list[str]:
    spelled = call.spelled(name)
    if isinstance(value, bool):
        return [f"--{spelled}" if value else f"--no-{spelled}"]
    items = [_typed(name, item) for item in (value if isinstance(value, list) else [value])]
    if COMMAS in call.model_fields[name].metadata and not any("," in item for item in items):
        items = [",".join(items) or "none"]
    return [word for item in items for word in (f"--{spelled}", item)]


def _typed(name: str, value: Any) -> str:
    """A placeholder stands for an object that was in memory."""
    return name.upper() if is_in_memory(value) else str(value)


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
