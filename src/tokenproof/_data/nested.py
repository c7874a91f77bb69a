"""Fields inside a cell's objects and lists, named by their path, as in `data.text` or `answers.0.choice`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

_DEEPEST_OFFERED = 8


def field_of(cell: Any, path: Sequence[str]) -> Any:
    """None where the path leads nowhere."""
    for step in path:
        if isinstance(cell, Mapping):
            cell = cell.get(step)
        elif isinstance(cell, list | tuple | np.ndarray) and step.isdecimal() and int(step) < len(cell):
            cell = cell[int(step)]
        else:
            return None
    return cell


def paths_to_strings(cell: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Those below the top level, through each list's first item."""
    if isinstance(cell, str) and len(path) > 1:
        yield ".".join(path)
    elif isinstance(cell, Mapping | list) and len(path) < _DEEPEST_OFFERED:
        for step, inner in cell.items() if isinstance(cell, Mapping) else enumerate(cell[:1]):
            yield from paths_to_strings(inner, (*path, str(step)))
