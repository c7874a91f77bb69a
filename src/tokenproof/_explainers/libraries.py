"""What SHAP, LIME and Captum return, as the spans that an audit takes. None of them is imported."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, listing
from tokenproof._explainers.targets import SLICED_AWAY, Classes
from tokenproof._models.given import untracked

Spans = list[tuple[int, int, float]]
PairSpans = list[tuple[int, int, float, int]]


def from_shap(
    explanation: Any, texts: Sequence[str], targets: Sequence[Any], classes: Sequence[Any] | None = None
) -> list[Spans]:
    """From the `shap.Explanation` of `texts`, each text's spans for its class in `targets`.

    Of two classes, the values for one are negated for the other. `classes` lists the model's. It is needed
    only for targets that are no audit's, where the explainer has no `output_names`.
    """
    _require_one_each(explanation.values, texts, targets)
    outputs, explained = _shap_outputs(explanation)
    spans = []
    for row, (text, target) in enumerate(zip(texts, targets, strict=True)):
        tokens = explanation.data[row]
        values = np.asarray(explanation.values[row], dtype=float).reshape(len(tokens), len(explained) or 1)
        known = Classes.behind(target, classes, outputs or ["0", "1"])
        if outputs:
            found = known.column(target, outputs, explained)
            scores = None if found is None else found[1] * values[:, explained.index(found[0])]
        else:
            sign = known.sign_of_unnamed(target, float(np.sum(explanation.base_values[row]) + values.sum()))
            scores = None if sign is None else sign * values[:, 0]
        if scores is None:
            raise InputError(
                f"SHAP's values do not speak of {str(target)!r}, which is one of {listing(known.names)}. "
                "Pass the explanation of every class."
            )
        spans.append(_located(text, tokens, scores.tolist()))
    return spans


def from_lime(
    explanations: Sequence[Any], targets: Sequence[Any], classes: Sequence[Any] | None = None
) -> list[Spans]:
    """From each text's `LimeTextExplainer.explain_instance`, the spans for its class in `targets`.

    A repeated word's weight is shared out. Classes are matched as in `from_shap`.
    """
    _require_one_each(explanations, targets)
    spans = []
    for explanation, target in zip(explanations, targets, strict=True):
        outputs, words = list(map(str, explanation.class_names)), explanation.domain_mapper.indexed_string
        known = Classes.behind(target, classes, outputs)
        if (found := known.column(target, outputs, list(explanation.local_exp))) is None:
            raise InputError(
                f"LIME did not explain {str(target)!r}. Pass labels=range({len(outputs)}) to "
                "explain_instance."
            )
        label, sign = found
        text_spans: Spans = []
        for feature, weight in explanation.local_exp[label]:
            starts, length = words.string_position(feature).tolist(), len(words.word(feature))
            text_spans += [(start, start + length, sign * float(weight) / len(starts)) for start in starts]
        spans.append(text_spans)
    return spans


def from_captum(attributions: Any, offsets: Any) -> list[Spans | PairSpans]:
    """From attributions of shape (texts, tokens) or (texts, tokens, width), which is summed.

    `offsets` is the tokenizer's `offset_mapping` for the same batch. Special tokens and padding are left out.
    The spans of a pair have a fourth number, which says which text they are in.
    """
    _require_one_each(attributions, offsets)
    spans: list[Spans | PairSpans] = []
    for values, text_spans in zip(attributions, offsets, strict=True):
        if len(values) != len(text_spans):
            raise InputError(
                f"There are {len(values)} attributions for {len(text_spans)} offsets. Pad both alike."
            )
        scores = np.asarray(untracked(values), dtype=float).reshape(len(text_spans), -1).sum(-1).tolist()
        found = _by_segment([(int(a), int(b)) for a, b in text_spans], scores)
        spans.append(found if any(span[3] for span in found) else [span[:3] for span in found])
    return spans


def _by_segment(offsets: Sequence[tuple[int, int]], scores: Sequence[float]) -> PairSpans:
    """The second text of a pair begins after a separator, whose offsets are (0, 0), or where they go back."""
    spans: PairSpans = []
    segment, is_after_separator = 0, False
    for (start, end), score in zip(offsets, scores, strict=True):
        if start < end:
            if spans and (is_after_separator or start < spans[-1][0]):
                segment += 1
            spans.append((start, end, score, segment))
        is_after_separator = end == 0 or (is_after_separator and start == end)
    return spans


def _require_one_each(*lists: Any) -> None:
    if (
        any(isinstance(one, str) or not hasattr(one, "__len__") for one in lists)
        or len({*map(len, lists)}) > 1
    ):
        raise InputError("Each argument must be a list with one item for each text.")


def _shap_outputs(explanation: Any) -> tuple[list[str], list[int]]:
    """The outputs' names, and which of them the values are of. Both are empty for one unnamed output."""
    names, count = (
        explanation.output_names,
        np.size(explanation.values[0]) // max(1, len(explanation.data[0])),
    )
    if isinstance(names, str):  # one class was sliced out, and only the slicing tells how many there were
        shapes = [step.prev_shape for step in explanation.op_history if len(step.prev_shape) == 3]
        outputs = range(shapes[-1][-1] if shapes else 1)
        for n in outputs:
            if names in (f"Output {n}", f"LABEL_{n}"):
                return list(map(str, outputs)), [n]
        return [str(names), *[SLICED_AWAY] * (len(outputs) - 1)], [0]
    if names is not None and len(names) == count:
        return list(map(str, names)), list(range(count))
    return ([], []) if count == 1 else ([str(n) for n in range(count)], list(range(count)))


def _located(text: str, tokens: Sequence[str], scores: Sequence[float]) -> Spans:
    """SHAP's tokens are slices of the text, in order. The bytes of one character each hold all of it.

    So where the tokens repeat a character, those repeats are shared evenly among its repeats in the text.
    """
    characters = [(character, n) for n, token in enumerate(tokens) for character in token]
    held = {character for character, _ in characters}
    starts: dict[int, int] = {}
    cursor = 0
    for character, group in groupby(characters, key=lambda pair: pair[0]):
        owners = [n for _, n in group]
        if character.isspace():
            continue
        run = _run_of(character, text, cursor, held)[: len(owners)]
        for repeat, n in enumerate(owners):
            starts.setdefault(n, run[repeat * len(run) // len(owners)] if run else len(text))
        cursor = run[-1] + 1 if run else len(text)
    spans = []
    for n, start in starts.items():
        if not text.startswith(piece := tokens[n].strip(), start):
            raise InputError(
                f"SHAP's token {listing([piece])} is not in {listing([text])}. Pass the texts that were "
                "explained, and give the masker a tokenizer that has offsets."
            )
        spans.append((start, start + len(piece), scores[n]))
    return spans


def _run_of(character: str, text: str, start: int, held: set[str]) -> list[int]:
    """Its next places in the text, up to the first other character that a token could hold."""
    run = []
    if (first := text.find(character, start)) >= 0:
        for place in range(first, len(text)):
            if text[place] == character:
                run.append(place)
            elif text[place] in held:
                break
    return run
