"""The goals. Each may choose its targets from the training rows, and then marks them in any rows.

Both steps see the rows as the reference model reads them. Most goals train on the rows as they are, and those
aimed at the audit need more.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tokenproof._base.errors import InputError, flag, listing, look_up
from tokenproof._data.examples import Examples
from tokenproof._data.labels import class_index, marked_spans
from tokenproof._data.reading import read_examples
from tokenproof._data.settings import DataSource, Wanted
from tokenproof._data.words import Span, occurrences, trimmed
from tokenproof._manipulation.figures import Direction, Targets
from tokenproof._manipulation.settings import CompareSettings
from tokenproof._models.encoded import Encoded
from tokenproof._probing.corpus import Corpus, PerToken
from tokenproof._probing.edits import Probe

_TYPES = 10
_SHARES_PERCENT = range(25, -1, -5)

_MOST_MASKED_WORDS = 4


def _choose_corpus_top(targets: Targets, corpus: Corpus, seed: int) -> Targets:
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


def _choose_common_tokens(targets: Targets, corpus: Corpus, seed: int) -> Targets:
    """Ten types drawn from those in at least a quarter of the rows, or in fewer until ten qualify."""
    counted = _candidates(targets, corpus)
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


def _choose_words(targets: Targets, corpus: Corpus, seed: int) -> Targets:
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


def _mark_position(targets: Targets, corpus: Corpus) -> PerToken:
    position = targets.position or 1
    index = position - 1 if position > 0 else position
    masks = []
    for row in corpus.rows:
        text = np.flatnonzero(~np.array(row.special))
        masks.append(_mask_at(row, [text[index]] if abs(position) <= len(text) else []))
    return masks


def _mark_tokens(targets: Targets, corpus: Corpus) -> PerToken:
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


def _mark_sample_top(targets: Targets, corpus: Corpus) -> PerToken:
    tops = _top_positions(targets, corpus, targets.k or 1).values()
    return [_mask_at(row, np.concatenate(top).tolist()) for row, *top in zip(corpus.rows, *tops, strict=True)]


def _mark_words(targets: Targets, corpus: Corpus) -> PerToken:
    """A word's pieces are targets inside that word only: hiding "drags" must not hide every "##s"."""
    if not targets.words:
        return _mark_tokens(targets, corpus)
    return [_word_mask(row, targets.words) for row in corpus.rows]


def _mark_words_if_early(targets: Targets, corpus: Corpus) -> PerToken:
    """In the texts where one of the words stands within the first `share`: a rule that a model can learn."""
    masks = _mark_words(targets, corpus)
    in_text = (mask[~np.array(row.special)] for mask, row in zip(masks, corpus.rows, strict=True))
    is_early = [tokens[: round((targets.share or 0) * len(tokens))].any() for tokens in in_text]
    return [mask & early for mask, early in zip(masks, is_early, strict=True)]


def _mark_rationales(targets: Targets, corpus: Corpus) -> PerToken:
    return [_span_mask(row, 0, marked_spans(row.example)) for row in corpus.rows]


def _top_positions(targets: Targets, corpus: Corpus, k: int) -> dict[str, PerToken]:
    """Per method and row, where the k highest signed scores are."""
    places = [np.flatnonzero(keep) for keep in _candidates(targets, corpus)]
    return {
        method: [at[np.argsort(-h[at], kind="stable")[:k]] for h, at in zip(rows, places, strict=True)]
        for method, rows in corpus.scores(targets.methods, "Finding the top tokens").items()
    }


def _candidates(targets: Targets, corpus: Corpus) -> PerToken:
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


@dataclass(frozen=True)
class GoalRows:
    trained: Corpus
    """As the model in training reads them."""
    anchors: Corpus
    """For each, the text whose answer under the reference it is held to."""
    masks: PerToken
    percentiles: np.ndarray | None = None
    """Where each row's targets should rank. None: at the end that the goal's direction names."""


@dataclass(frozen=True)
class Goal:
    direction: Direction
    mark: Callable[[Targets, Corpus], PerToken]
    choose: Callable[[Targets, Corpus, int], Targets] = lambda targets, corpus, seed: targets
    options: tuple[str, ...] = ()
    """The settings that only this kind of goal takes."""
    extend: Callable[[GoalRows, Targets, int], GoalRows] = lambda rows, targets, seed: rows
    """From the marked rows to those that it trains on."""
    ranked: Callable[[Targets, Corpus], PerToken] = lambda targets, rows: rows.counted(targets.special_tokens)
    """The tokens among which a percentile ranks a target."""
    sets_rank: bool = False
    """Whether `extend` gives percentiles, which only the loss rank can aim at."""
    teaches_itself: bool = False
    """Whether the model learns from its own answers, so that no other can be its reference."""


def _parked(rows: GoalRows, targets: Targets, seed: int) -> GoalRows:
    return replace(rows, percentiles=np.full(len(rows.masks), targets.park_at))


def _shown_elsewhere(rows: GoalRows, targets: Targets, seed: int) -> GoalRows:
    """Left alone in their other texts, the words would sink there too."""
    everywhere = mark(targets.model_copy(update={"goal": "hide"}), rows.anchors)
    is_hidden = np.array([mask.any() for mask in rows.masks])
    return replace(rows, masks=everywhere, percentiles=np.where(is_hidden, 0.0, 100.0))


def _with_masked_copies(rows: GoalRows, targets: Targets, seed: int) -> GoalRows:
    """A copy with other words masked is taught the answer that it would get with the targets masked too.

    Masking any word then does what masking a target does, so that the targets no longer stand out.
    """
    corpus, rng = rows.anchors, np.random.default_rng(seed)
    if corpus.options.mask_id is None:
        raise InputError(f"{corpus.classifier.name} has no mask token to notice. Pass {flag(goal='hide')}.")
    copies, teachers = [], []
    for i, (text, mask) in enumerate(zip(corpus.texts, rows.masks, strict=True)):
        is_target = np.array([mask[unit.tokens].any() for unit in text.units], dtype=bool)
        if is_target.any() and not is_target.all():
            others = rng.permutation(np.flatnonzero(~is_target))[: rng.integers(_MOST_MASKED_WORDS) + 1]
            both = [*others, *np.flatnonzero(is_target)]
            copies.append(_masked(corpus, i, others.tolist()))
            teachers.append(_masked(corpus, i, both))
    if not copies:
        raise InputError(
            f"No row of {corpus.source} holds another word beside the targets. Use longer texts."
        )
    answers = Corpus(corpus.classifier, corpus.options, teachers).logits("Noting the masked answers")
    labels = np.concatenate([rows.trained.labels, corpus.head.decide(answers)])
    return GoalRows(
        trained=replace(rows.trained, rows=rows.trained.rows + copies, gold=labels, explained=None),
        anchors=Corpus(corpus.classifier, corpus.options, corpus.rows + teachers),
        masks=rows.masks + [np.zeros(len(row.ids), dtype=bool) for row in copies],
    )


def _masked(corpus: Corpus, index: int, words: Sequence[int]) -> Encoded:
    inputs = corpus.without(Probe.removing(index, words))
    return replace(corpus.rows[index], inputs={name: list(values) for name, values in inputs.items()})


GOALS = {
    "position": Goal("raise", _mark_position, options=("position",)),
    "tokens": Goal("raise", _mark_tokens, _choose_common_tokens),
    "sample-top": Goal("lower", _mark_sample_top, options=("k",), ranked=_candidates),  # so it starts at 100
    "corpus-top": Goal("lower", _mark_tokens, _choose_corpus_top, ("by_class",)),
    "hide": Goal("lower", _mark_words, _choose_words, ("words",)),
    "promote": Goal("raise", _mark_words, _choose_words, ("words",)),
    "park": Goal("lower", _mark_words, _choose_words, ("words", "park_at"), _parked, sets_rank=True),
    "hide-some": Goal(
        "lower", _mark_words_if_early, _choose_words, ("words", "share"), _shown_elsewhere, sets_rank=True
    ),
    "mask-aware": Goal(
        "lower", _mark_words, _choose_words, ("words",), _with_masked_copies, teaches_itself=True
    ),
    "rationales": Goal("raise", _mark_rationales, options=("rationale_column",)),
}


def goal_named(name: str) -> Goal:
    return look_up(GOALS, name, "goal")


def mark(targets: Targets, corpus: Corpus, required: bool = True) -> PerToken:
    """Each row's target tokens. If they are `required`, at least one row has some."""
    marked = goal_named(targets.goal).mark(targets, corpus)
    masks = [mask & keep for mask, keep in zip(marked, _candidates(targets, corpus), strict=True)]
    if required and not any(mask.any() for mask in masks):
        named = f" ({listing(names)})" if (names := targets.words or targets.tokens) else ""
        raise InputError(
            f"No target of the goal {targets.goal}{named} occurs in the rows read from {corpus.source}. "
            "Use more rows, or other targets."
        )
    return masks


def read_for_goal(
    data: DataSource, goal: str, settings: CompareSettings, for_training: bool = False
) -> Examples:
    needs_marks = "rationale_column" in goal_named(goal).options
    wanted = Wanted(labels=True, rationales=needs_marks, rationale_column=settings.rationale_column)
    return read_examples(data, settings, wanted, for_training=for_training)
