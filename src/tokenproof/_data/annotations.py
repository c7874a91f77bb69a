"""Labels as labelling tools store them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from tokenproof._data.table import Table, column_key

FASTTEXT_PREFIX = "__label__"

_FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_PREFIX}(\S+)\s*")
_PRODIGY_ANSWERS = ("accept", "reject", "ignore")


def is_fasttext(lines: Sequence[str]) -> bool:
    """A text may mention the prefix, so most lines must hold a label."""
    return 2 * sum(1 for line in lines if FASTTEXT_PREFIX in line and _FASTTEXT_LABEL.search(line)) > len(
        lines
    )


def fasttext_records(lines: Sequence[str]) -> Iterable[dict[str, Any]]:
    """fastText takes any word with the prefix for a label, wherever it stands."""
    labels = [_FASTTEXT_LABEL.findall(line) for line in lines]
    has_several = any(len(own) > 1 for own in labels)
    for line, own in zip(lines, labels, strict=True):
        label = None if not own else own if has_several else own[0]
        yield {"text": _FASTTEXT_LABEL.sub("", line).strip(), "label": label}


def unaccepted_rows(table: Table, label: int) -> set[int]:
    """Prodigy stores the label that it proposed, and under `answer` what the annotator made of it."""
    for index, name in enumerate(table.names):
        if column_key(name) == "answer" and index != label and index not in table.not_text:
            answers = table.column(index)
            given = [answer for answer in answers if isinstance(answer, str) and answer]
            if given and all(answer in _PRODIGY_ANSWERS for answer in given):
                return {row for row, answer in enumerate(answers) if answer != "accept"}
    return set()
