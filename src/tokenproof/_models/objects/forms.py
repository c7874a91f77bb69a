"""The forms in which objects return scores and decisions, other than a plain array."""

from collections.abc import Mapping, Sequence
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np

from tokenproof._data.labels import class_index
from tokenproof._models.given import untracked


def plain(answer: Any) -> Any:
    """A model's output, a tensor or a sparse matrix as an array, and a frame as a mapping for each row."""
    if isinstance(answer, Mapping) and "logits" in answer:
        answer = answer["logits"]
    answer = untracked(answer)
    if hasattr(answer, "columns"):
        return answer.to_dict("records")
    return answer.toarray() if hasattr(answer, "toarray") else answer


def scores_by_name(answer: Any) -> list[dict[str, float]] | None:
    """For each text, if the answer names its classes."""
    try:
        if not isinstance(answer := _by_text(answer), list | tuple):
            return None
        return [{str(name): float(score) for name, score in _pairs_in(row)} for row in answer] or None
    except (KeyError, IndexError, TypeError, ValueError):
        return None


def is_ranked(answer: Any) -> bool:
    """Whether named scores come as a pipeline's do, so that their order says nothing of the columns."""
    first = _by_text(answer)[0]
    return not isinstance(first, Mapping) or "labels" in first


def _pairs_in(row: Any) -> list[tuple[Any, Any]]:
    """Pipelines sort a text's classes by score. They are sorted by name here, to be the same for all."""
    if not isinstance(row, Mapping):
        if not (len(row) and isinstance(row[0], Mapping)):
            raise TypeError
        return sorted((one["label"], one["score"]) for one in row)
    if "labels" in row:
        return sorted(zip(row["labels"], row["scores"], strict=True))
    if "label" in row:  # the top class alone
        raise TypeError
    return list(row.items())


def scores_of_yes(answer: Any) -> np.ndarray | None:
    """(texts, labels), if each label has a column for no and one for yes, as scikit-learn gives them."""
    if isinstance(answer, list) and all(getattr(part, "ndim", 0) == 2 for part in answer):
        answer = np.stack(answer, 1) if len({part.shape for part in answer}) == 1 else None
    is_paired = isinstance(answer, np.ndarray) and answer.ndim == 3 and answer.shape[2] == 2
    return answer[..., 1] if is_paired and answer.shape[1] > 1 else None


def are_decisions_and_scores(answer: Any) -> bool:
    """Not if each text has a list of names, since its scores are then in that list's order."""
    if not (isinstance(answer, tuple) and len(answer) == 2):
        return False
    decisions, scores = (np.asarray(plain(part)) for part in answer)
    has_lists_of_names = decisions.ndim > 1 and decisions.dtype.kind == "U"
    return scores.ndim == 2 and scores.shape[1] > 1 and not has_lists_of_names


def decisions_in(answer: Any) -> list[Any]:
    """For each text a class, or a list of classes or of flags."""

    def decision(row: Any) -> Any:
        row = plain(row)
        if isinstance(row, Enum):
            return row.name
        if isinstance(row, Mapping):
            return _decision_among({name: decision(value) for name, value in row.items()})
        if isinstance(row, tuple) and len(row) == 2 and isinstance(row[1], float | np.floating):
            return row[0]  # with its probability
        if isinstance(row, list | tuple | set):
            return list(map(decision, row))
        return row.tolist() if isinstance(row, np.ndarray | np.generic) else row

    return list(map(decision, _by_text(plain(answer))))


def labels_in(answer: Any) -> list[list[Any]] | None:
    """For each text the labels that it was given, unless the answer holds scores. "" stands for none."""
    try:
        rows = [one if isinstance(one, list) else [one] for one in decisions_in(answer)]
    except (AttributeError, IndexError, TypeError, ValueError):
        return None
    if isinstance(answer, str) or not all(isinstance(one, str | int | None) for row in rows for one in row):
        return None
    return [
        ["" if one is None else one if isinstance(one, str | bool) else float(one) for one in row]
        for row in rows
    ]


def _decision_among(fields: dict[Any, Any]) -> Any:
    """A class beside its probabilities, or the labels that are on. Scores are left as they are."""
    others = [value for value in fields.values() if not isinstance(value, float | list)]
    if "label" in fields or len(others) == 1:
        return fields["label"] if "label" in fields else others[0]
    values = list(fields.values())
    return [name for name, on in fields.items() if on] if all(on in (0, 1) for on in values) else values


def _by_text(answer: Any) -> Any:
    """A mapping holds a column for each name."""
    if not isinstance(answer, Mapping):
        return answer
    return [dict(zip(answer, row, strict=True)) for row in zip(*answer.values(), strict=True)]


def are_scores(values: Any) -> bool:
    """And not classes or flags, which are whole numbers if they are numbers at all."""
    if isinstance(values, list):
        return any(map(are_scores, values))
    return isinstance(values, Real) and not float(values).is_integer()


def column_of(decision: Any, namings: Sequence[Sequence[str]]) -> int | None:
    """By the first of the namings that has it. True and False may stand for columns 1 and 0."""
    spellings = [decision, int(decision)] if isinstance(decision, bool) else [decision]
    found = (class_index(spelling, names) for names in namings for spelling in spellings)
    return next((column for column in found if column is not None), None)
