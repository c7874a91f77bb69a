"""What SHAP, LIME and Captum return, as the spans that an audit takes. None of them is imported."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tokenproof._data.labels import class_index
from tokenproof._errors import InputError, listing

Spans = list[tuple[int, int, float]]


def from_shap(explanation: Any, texts: Sequence[str], targets: Sequence[str]) -> list[Spans]:
    """From the `shap.Explanation` of `texts`, each text's spans for its class in `targets`.

    A target is one of the explainer's `output_names`, or an index. A single output is taken as it is.
    """
    _require_one_each(explanation.values, texts, targets)
    names = [] if explanation.output_names is None else np.atleast_1d(explanation.output_names).tolist()
    spans = []
    for values, tokens, text, target in zip(
        explanation.values, explanation.data, texts, targets, strict=True
    ):
        values = np.asarray(values, dtype=float).reshape(len(tokens), -1)
        outputs = values.shape[1]
        column = (
            0
            if outputs == 1
            else _column(target, names if len(names) == outputs else range(outputs), "output_names")
        )
        spans.append(_located(text, tokens, values[:, column].tolist()))
    return spans


def from_lime(explanations: Sequence[Any], targets: Sequence[str]) -> list[Spans]:
    """From each text's `LimeTextExplainer.explain_instance`, the spans for its class in `targets`.

    A target is one of the explainer's `class_names`, or an index. A repeated word's weight is shared out.
    """
    _require_one_each(explanations, targets)
    spans = []
    for explanation, target in zip(explanations, targets, strict=True):
        label = _column(target, explanation.class_names, "class_names")
        words = explanation.domain_mapper.indexed_string
        if label not in explanation.local_exp:
            raise InputError(f"LIME did not explain {target!r}. Pass labels=[{label}] to explain_instance.")
        text_spans: Spans = []
        for feature, weight in explanation.local_exp[label]:
            starts, length = words.string_position(feature).tolist(), len(words.word(feature))
            text_spans += [(start, start + length, float(weight) / len(starts)) for start in starts]
        spans.append(text_spans)
    return spans


def from_captum(attributions: Any, offsets: Any) -> list[Spans]:
    """From attributions of shape (texts, tokens) or (texts, tokens, width), which is summed.

    `offsets` is the tokenizer's `offset_mapping` for the same batch. Special tokens and padding are left out.
    """
    _require_one_each(attributions, offsets)
    spans = []
    for values, text_spans in zip(attributions, offsets, strict=True):
        if len(values) != len(text_spans):
            raise InputError(
                f"There are {len(values)} attributions for {len(text_spans)} offsets. Pad both alike."
            )
        scores = values.detach().cpu().reshape(len(text_spans), -1).double().sum(-1).tolist()
        spans.append(
            [(int(a), int(b), score) for (a, b), score in zip(text_spans, scores, strict=True) if a < b]
        )
    return spans


def _require_one_each(*lists: Any) -> None:
    if (
        any(isinstance(one, str) or not hasattr(one, "__len__") for one in lists)
        or len({*map(len, lists)}) > 1
    ):
        raise InputError("Each argument must be a list with one item for each text.")


def _column(target: str, names: Any, argument: str) -> int:
    index = class_index(target, [str(name) for name in names])
    if index is None:
        raise InputError(
            f"{target!r} is not among the explainer's classes, {listing(names)}. Give it {argument}."
        )
    return index


def _located(text: str, tokens: Sequence[str], scores: Sequence[float]) -> Spans:
    """SHAP's tokens are slices of the text, in order. The bytes of one character each hold all of it."""
    spans: Spans = []
    for token, score in zip(tokens, scores, strict=True):
        if not (piece := token.strip()):
            continue
        last_start, last_end = spans[-1][:2] if spans else (0, 0)
        start = text.find(piece, last_end)
        is_adjacent = start >= 0 and not any(map(str.isalnum, text[last_end:start]))
        if not is_adjacent and text.startswith(piece, last_start):
            start = last_start
        if start < 0:
            raise InputError(
                f"SHAP's token {listing([piece])} is not in {listing([text])}. Pass the texts that were "
                "explained, and give the masker a tokenizer that has offsets."
            )
        spans.append((start, start + len(piece), score))
    return spans
