"""Sources of synonyms. Each takes many words at once, and gives each one's synonyms, best first."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tokenproof._base.errors import InputError
from tokenproof._data.files import format_suffix
from tokenproof._data.vectors import holds_vectors, parse_vectors, read_text
from tokenproof._perturb.rewording import Word
from tokenproof._perturb.synonyms.counter_fitted import counter_fitted_vectors
from tokenproof._perturb.synonyms.masked import MaskedProposals
from tokenproof._perturb.synonyms.neighbours import Neighbours
from tokenproof._perturb.synonyms.tables import SynonymTable, read_synonym_table
from tokenproof._perturb.toolkit import Toolkit

Synonyms = Callable[[Sequence[Word]], Sequence[Iterable[str]]]

SOURCES: dict[str, Callable[[Toolkit], Synonyms]] = {
    "mlm": MaskedProposals,
    "counter-fitted": lambda toolkit: Neighbours(counter_fitted_vectors(), toolkit.settings),
}


def open_synonyms(source: Any, toolkit: Toolkit) -> Synonyms:
    """`source` is a name, a file, a mapping or the user's own function."""
    if isinstance(source, Mapping):
        return SynonymTable.of("the synonyms", source)
    if callable(source):
        return source
    if isinstance(source, str) and source in SOURCES:
        return SOURCES[source](toolkit)
    path = Path(os.path.expanduser(source))
    if not os.path.exists(path) or os.path.isdir(path):
        raise InputError(
            f"There is no synonym file {source}. Pass --synonyms with {', '.join(SOURCES)}, "
            "a table of synonyms, or a file of word vectors."
        )
    if format_suffix(path) not in (".json", ".csv", ".xlsx") and holds_vectors(text := read_text(path)):
        return Neighbours(parse_vectors(str(path), text), toolkit.settings)
    return read_synonym_table(path)
