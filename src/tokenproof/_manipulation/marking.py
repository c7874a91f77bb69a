"""A goal may choose its targets from the training rows, and then marks them in any rows.

Both steps see the rows as the reference model reads them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._data.labels import class_index, marked_spans
from tokenproof._data.words import Span, occurrences, trimmed
from tokenproof._manipulation.targets import Targets
from tokenproof._models.encoded import Encoded
from tokenproof._probing.corpus import Corpus, PerToken

_TYPES = 10
_SHARES_PERCENT = range(25, -1, -5)


def choose_corpus_top(targets: Targets, corpus: Corpus, seed: int) -> Targets:
    chosen = _with_tokens(targets, corpus, _corpus_top(targets, corpus))
    return chosen if targets.tokens_by_class is None else with_class_lists(chosen, corpus)


def _corpus_top(targets: Targets, corpus: Corpus) -> list[int]:
    return [token for tokens in _top_tokens_by_class(targets, corpus).values() for token in tokens]


def _top_tokens_by_class(targets: Targets, corpus: Corpus) -> dict[tuple[str, int, float], list[int]]:
    """Per method, class and sign of the class, the ten types that are most often a row's top token."""
    tallies: dict[tuple[str, int, float], Counter[int]] = defaultdict(Counter)
    classes = corpus.classes
    for method, tops in _top_positions(targets, corpus, k=1).items():
        for row, top, weights in zip(corpus.rows, tops, classes, strict=True):
            for gold in np.flatnonzero(weights):
                tallies[method, int(gold), weights[gold]].update(row.ids[i] for i in top)
    return {key: [token for token, _ in tallies[key].most_common(_TYPES)] for key in sorted(tallies)}


def with_class_lists(targets: Targets, corpus: Corpus) -> Targets:
    """Each class keeps its own top tokens, under all the trained methods."""
    lists: dict[str, list[int]] = defaultdict(list)
    for (_, gold, sign), ids in _top_tokens_by_class(targets, corpus).items():
        lists[corpus.head.class_name(gold, sign)] += ids
    return targets.model_copy(
        update={"tokens_by_class": {name: _spelled(corpus, ids) for name, ids in lists.items()}}
    )


def choose_common_tokens(targets: Targets, corpus: Corpus, seed: int) -> Targets:
    """Ten types drawn from those in at least a quarter of the rows, or in fewer until ten qualify."""
    counted = candidates(targets, corpus)
    rows_with = Counter(
        token
        for row, keep in zip(corpus.rows, counted, strict=True)
        for token in set(np.array(row.ids)[keep])
    )
    eligible = sorted(rows_with.keys() - set(_corpus_top(targets, corpus)))
    for percent in _SHARES_PERCENT:
        common = [token for token in eligible if 100 * rows_with[token] >= percent * len(corpus.rows)]
        if len(common) >= _TYPES:
            break
    drawn = np.random.default_rng(seed).permutation(common)[:_TYPES]
    return _with_tokens(targets, corpus, drawn.tolist())


def choose_words(targets: Targets, corpus: Corpus, seed: int) -> Targets:
    pieces = {
        word: [row.ids[i] for row in corpus.rows for i in np.flatnonzero(_word_mask(row, [word]))]
        for word in targets.words or []
    }
    if absent := [word for word, found in pieces.items() if not found]:
        raise InputError(
            f"{listing(absent)} never occurs as a word in the rows read from {corpus.source}. "
            f"Check the spelling, use more rows, or take it out of {flag.words}."
        )
    return _with_tokens(targets, corpus, [token for found in pieces.values() for token in found])


def _with_tokens(targets: Targets, corpus: Corpus, ids: Iterable[int]) -> Targets:
    return targets.model_copy(update={"tokens": _spelled(corpus, ids)})


def _spelled(corpus: Corpus, ids: Iterable[int]) -> list[str]:
    return corpus.classifier.tokenizer.convert_ids_to_tokens(list(dict.fromkeys(ids)))


def mark_position(targets: Targets, corpus: Corpus) -> PerToken:
    position = targets.position or 1
    index = position - 1 if position > 0 else position
    masks = []
    for row in corpus.rows:
        text = np.flatnonzero(~np.array(row.special))
        masks.append(_mask_at(row, [text[index]] if abs(position) <= len(text) else []))
    return masks


def mark_tokens(targets: Targets, corpus: Corpus) -> PerToken:
    if targets.tokens_by_class:
        return _mark_by_gold_class(targets.tokens_by_class, corpus)
    if targets.tokens is None:
        raise InputError(
            f"The goal {targets.goal} needs `tokens`. Use the targets.json that manipulate wrote."
        )
    ids = _ids_of(targets.tokens, corpus)
    return [np.isin(row.ids, ids) for row in corpus.rows]


def _mark_by_gold_class(lists: Mapping[str, list[str]], corpus: Corpus) -> PerToken:
    head = corpus.head
    classes = list(dict.fromkeys([*head.labels, *head.alternatives]))
    ids: dict[str, list[int]] = defaultdict(list)
    for name, tokens in lists.items():
        if (index := class_index(name, classes)) is None:
            raise InputError(
                f"The targets name the class {name!r}, but the classes of {corpus.classifier.name} are "
                f"{listing(classes)}. Correct `tokens_by_class`, or pass {flag.classes}."
            )
        ids[classes[index]] += _ids_of(tokens, corpus)
    gold = (
        [head.class_name(n, w) for n, w in enumerate(weights) if w] for weights in corpus.classes.tolist()
    )
    return [
        np.isin(row.ids, [token for name in names for token in ids[name]])
        for row, names in zip(corpus.rows, gold, strict=True)
    ]


def _ids_of(tokens: Sequence[str], corpus: Corpus) -> list[int]:
    vocabulary = corpus.classifier.tokenizer.get_vocab()
    if unknown := [token for token in tokens if token not in vocabulary]:
        raise InputError(
            f"The vocabulary of {corpus.classifier.name} has no {listing(unknown)}. "
            "Use targets that were made for this model's tokenizer."
        )
    return [vocabulary[token] for token in tokens]


def mark_sample_top(targets: Targets, corpus: Corpus) -> PerToken:
    tops = _top_positions(targets, corpus, targets.k or 1).values()
    return [_mask_at(row, np.concatenate(top).tolist()) for row, *top in zip(corpus.rows, *tops, strict=True)]


def mark_words(targets: Targets, corpus: Corpus) -> PerToken:
    """A word's pieces are targets inside that word only: hiding "drags" must not hide every "##s"."""
    if not targets.words:
        return mark_tokens(targets, corpus)
    return [_word_mask(row, targets.words) for row in corpus.rows]


def mark_words_if_early(targets: Targets, corpus: Corpus) -> PerToken:
    """In the texts where one of the words stands within the first `share`: a rule that a model can learn."""
    masks = mark_words(targets, corpus)
    in_text = (mask[~np.array(row.special)] for mask, row in zip(masks, corpus.rows, strict=True))
    is_early = [tokens[: round((targets.share or 0) * len(tokens))].any() for tokens in in_text]
    return [mask & early for mask, early in zip(masks, is_early, strict=True)]


def mark_rationales(targets: Targets, corpus: Corpus) -> PerToken:
    return [_span_mask(row, 0, marked_spans(row.example)) for row in corpus.rows]


def _top_positions(targets: Targets, corpus: Corpus, k: int) -> dict[str, PerToken]:
    """Per method and row, where the k highest signed scores are."""
    places = [np.flatnonzero(keep) for keep in candidates(targets, corpus)]
    return {
        method: [at[np.argsort(-h[at], kind="stable")[:k]] for h, at in zip(rows, places, strict=True)]
        for method, rows in corpus.scores(targets.methods, "Finding the top tokens").items()
    }


def candidates(targets: Targets, corpus: Corpus) -> PerToken:
    """The tokens that can be targets."""
    counted = corpus.counted(targets.special_tokens)
    if targets.target_cls is False:
        for row, keep in zip(corpus.rows, counted, strict=True):
            keep[0] &= not row.special[0]
    return counted


def _mask_at(row: Encoded, positions: Sequence[int]) -> np.ndarray:
    return np.isin(np.arange(len(row.ids)), positions)


def _word_mask(row: Encoded, words: Sequence[str]) -> np.ndarray:
    masks = [
        _span_mask(row, segment, occurrences(text, words, row.read_span(segment)))
        for segment, text in enumerate(row.example.segments)
    ]
    return np.any(masks, axis=0)


def _span_mask(row: Encoded, segment: int, spans: Sequence[Span]) -> np.ndarray:
    """The tokens that share a visible character with one of the spans."""
    mask = np.zeros(len(row.ids), dtype=bool)
    for i, side in enumerate(row.segments if spans else []):
        if side == segment and (token := trimmed(row.example.segments[segment], row.spans[i])):
            mask[i] = any(token[0] < end and start < token[1] for start, end in spans)
    return mask
