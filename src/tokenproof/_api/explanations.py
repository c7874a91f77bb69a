"""From examples to explanations, a window of rows at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tokenproof._api.identity import Window, confirm_window, open_windows
from tokenproof._attribution.options import COMPLETENESS_TOLERANCE, Options, Scored
from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._base.options import InMemory
from tokenproof._base.progress import Advance, note, part_of, stage, unheard
from tokenproof._data.examples import Example, Examples
from tokenproof._explainers.outside import Explainer, scores_from
from tokenproof._explainers.targets import Target
from tokenproof._models.head import Head, Labels
from tokenproof._models.model import Model, warn_of_truncation
from tokenproof._models.units import TextUnit
from tokenproof._probing.calls import CallBudget
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.measurements import chunks_of
from tokenproof._probing.methods import (
    default_method,
    explaining_work,
    needs_only_answers,
    options_of,
    require_support,
)
from tokenproof._probing.settings import ExplainSettings
from tokenproof._probing.texts import Text
from tokenproof._results.explanation import Explanation, Feature, Span
from tokenproof._store.store import Scratch

# A window's rows are sorted by length together: enough to leave little padding, few enough to stream.
_WINDOW_ROWS = 1024
_WINDOW_WORK = 102_400  # tokens read, which is what a stopped run can lose
_CHARACTERS_PER_TOKEN = 4
_MARGIN = 1.1  # on advice that rests on the first texts alone


def explanations_of(
    model: Model, examples: Examples, settings: ExplainSettings, scratch: Scratch
) -> Iterator[Explanation]:
    options = options_of(model, settings)
    settings = settings.updated(baseline=options.baseline)
    method = settings.method or default_method(model, options)
    if isinstance(method, InMemory):  # to us, the user's own explainer costs one reading of each text
        explainer, method, methods = method.thing, method.removeprefix("<").removesuffix(" in memory>"), []
    else:
        explainer, methods = None, [method]
        require_support(model, method, options)
    labels = model.head.read_labels(examples) if settings.target == "label" else None
    sample = (labels.examples if labels else examples).sample(settings.limit, settings.seed)
    classes = _explained_classes(model.head, sample, labels, settings.target)
    options = _within_calls(model, sample, methods, options)

    characters = (sum(map(len, example.segments)) for example in sample)
    lengths = (1 + min(count // _CHARACTERS_PER_TOKEN, model.max_length) for count in characters)
    sizes = np.array([explaining_work([length], methods, options) for length in lengths])
    windows = chunks_of(sizes.clip(min=_WINDOW_WORK // _WINDOW_ROWS), _WINDOW_WORK + 1)
    stored = None
    if (
        scratch.folder and len(windows) > 1 and model.inside and methods
    ):  # a function keeps its answers instead
        stored = open_windows(model, scratch, sample, settings)
    tolerance, cut, incomplete = settings.tolerance or COMPLETENESS_TOLERANCE, 0, 0

    def read(indices: np.ndarray) -> Corpus:
        rows, chosen = (
            model.encode([sample[i] for i in indices]),
            None if classes is None else classes[indices],
        )
        return Corpus(model, options, rows, explained=chosen, unit=settings.unit)

    def explained(indices: np.ndarray, advance: Advance = unheard) -> Window:
        corpus = read(indices)
        texts = corpus.texts
        scored = (
            _scored_by(explainer, method, corpus, advance) if explainer else corpus.scored(methods, advance)
        )
        return Window(
            rows=[_explanation(model, *both, method, settings) for both in zip(texts, scored, strict=True)],
            incomplete=sum(result.is_incomplete(tolerance) for result in scored),
            logits=[result.logits.tolist() for result in scored],
        )

    def confirm(window: Window, indices: np.ndarray) -> None:
        confirm_window(
            window, model, options, [sample[i] for i in indices], lambda at: explained(indices[at])
        )

    with stage(f"Explaining with {method}") as advance:
        for number, indices in enumerate(windows):
            share = sizes[indices].sum() / sizes.sum()
            if stored and (window := stored.get([str(number)]).get(str(number))):
                if number == 0 and model.by_tokens:
                    model = model.by_tokens.in_bf16(window.rows[0].precision == "bf16")
                confirm(window, indices)
                advance(share)
                if number == 0:
                    warn("Going on from the rows of a run that was stopped.")
            else:
                if number == 0 and settings.precision == "auto" and methods:
                    model = read(indices).in_fastest_precision(methods, len(sample)).model
                window = explained(indices, part_of(advance, share))
                if stored:
                    stored.keep({str(number): window})
            cut += sum(row.truncated for row in window.rows)
            incomplete += window.incomplete
            yield from window.rows

    warn_of_truncation(model, cut, len(sample), examples.source)
    if incomplete:
        warn(
            f"In {incomplete} of {len(sample)} rows, ig's scores miss the change that they should sum to by "
            f"more than {100 * tolerance:g}%. Raise {flag.steps}, "
            f"{'' if settings.tolerance else f'pass {flag.tolerance}, '}or try another {flag.baseline} or "
            f"{flag.method}."
        )


def _within_calls(model: Model, sample: Sequence[Example], methods: list[str], options: Options) -> Options:
    """Options under which the run cannot pass --max-calls. Its cost is stated before it is paid."""
    if (caller := model.caller) is None or not sample:
        return options
    distinct = list({example.content: example for example in sample}.values())
    method, words = methods[0] if methods else "your explainer", list[int]()
    for start in range(0, len(distinct), _WINDOW_ROWS):  # a file may be far too long, and need not be read
        words += (row.special.count(False) for row in model.encode(distinct[start : start + _WINDOW_ROWS]))
        budget = CallBudget(
            caller, methods, options.samples, np.array(words), other_calls=caller.calls_per_answer - 1
        )
        if (covered := budget.covers(least := budget.readings(0))) < len(words):
            needed = int(_MARGIN * budget.needed(least, len(distinct)))
            raise InputError(
                f"{flag(max_calls=caller.most_calls)} covers {covered:,} of the {len(distinct):,} texts "
                f"under {method}. Pass about {needed:,} or more, or a {flag.limit}."
            )
    effort = budget.effort_for(len(distinct))
    planned, in_full = (int(budget.totals(budget.readings(one))[-1]) for one in (effort, 1))
    if effort < 1:
        note(
            f"To stay within {flag(max_calls=caller.most_calls)}, {method} may stop before a text's "
            f"scores are settled: see each one's error. It would take up to {in_full:,} calls."
        )
    if len(distinct) > 1:
        note(caller.plan(planned))
    return replace(options, effort=effort)


def _explained_classes(
    head: Head, rows: Sequence[Example], labels: Labels | None, target: str
) -> np.ndarray | None:
    """Per row. None leaves it to the prediction."""
    if target == "predicted":
        return None
    if labels:
        return head.gold_classes(labels.of(rows))
    if (classes := head.classes_named(target)) is None:
        raise InputError(
            f"The model has no class {target!r}. Pass {flag.target} with predicted, label, "
            f"or one of its labels: {listing(head.labels)}."
        )
    return np.tile(classes, (len(rows), 1))


def _scored_by(explainer: Explainer, name: str, corpus: Corpus, advance: Advance) -> list[Scored]:
    """Each piece of a word gets the word's score, which is NaN if the explainer gave it none."""
    answers, texts = corpus.scored([]), corpus.texts
    targets = [
        Target.of(corpus.head, t, one.classes, one.logits) for t, one in zip(texts, answers, strict=True)
    ]
    by_text = zip(answers, texts, scores_from(name, explainer, texts, targets, advance), strict=True)
    return [replace(answer, scores={name: text.by_token(scores)}) for answer, text, scores in by_text]


def _explanation(
    model: Model, row: Text, scored: Scored, method: str, settings: ExplainSettings
) -> Explanation:
    head, logits, classes = model.head, scored.logits, scored.classes
    is_from_outside = isinstance(settings.method, InMemory) or needs_only_answers(method)
    average = settings.pool == "mean" or is_from_outside
    explained = head.log_odds if settings.log_odds or is_from_outside else head.logit
    scores = scored.scores[method].tolist()

    def feature(unit: TextUnit) -> Feature:
        total = sum(scores[token] for token in unit.tokens)
        text = row.example.segments[unit.segment][unit.start : unit.end]
        score = total / len(unit.tokens) if average else total
        error = float(scored.errors[method][unit.tokens[0]]) if method in scored.errors else None
        return Feature(text, unit.start, unit.end, score, unit.segment, error)

    span, integrated = row.example.span, "completeness_error" in scored.diagnostics
    return Explanation(
        row=row.example.row,
        id=row.example.id,
        text=row.example.text,
        pair=row.example.pair,
        method=method,
        prediction=head.answer(logits),
        probability=head.answer_probability(logits),
        target=head.describe_classes(classes),
        output=float(explained(logits, classes)),
        truncated=row.truncated,
        precision=model.precision,
        features=tuple(one for one in map(feature, row.units) if not math.isnan(one.score)),
        span=span and Span(span.start, span.end, row.example.text[span.start : span.end]),
        labels=head.labels_on(logits),
        completeness_error=scored.diagnostics.get("completeness_error"),
        steps=int(scored.diagnostics["steps"]) if integrated else None,
        baseline=settings.baseline if integrated else None,
    )
