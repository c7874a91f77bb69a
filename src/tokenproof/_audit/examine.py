"""The whole audit of one model: explain, measure, follow up, and judge."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from tokenproof._audit import verdict
from tokenproof._audit.accuracy import accuracy_on_audited, accuracy_on_file, distinct_texts
from tokenproof._audit.agreement import Reference, marks_auc, marks_of, rank_agreement
from tokenproof._audit.baseline import answer_changes, baseline_of, rows_answered, words_alone
from tokenproof._audit.faithfulness import faithfulness
from tokenproof._audit.figures import Audit, Context, GradedScores, MethodAudit, Since
from tokenproof._audit.findings import Finder, word_ranks
from tokenproof._audit.harm import displays_of, grounds_of, least_effect_in, open_questions
from tokenproof._audit.judging import judge
from tokenproof._audit.measuring import Evidence, measure
from tokenproof._audit.selection import Selection
from tokenproof._audit.settings import AuditSettings
from tokenproof._audit.shortcuts import Lists, Shortcuts
from tokenproof._audit.thresholds import Thresholds
from tokenproof._base.errors import listing
from tokenproof._data.examples import Example
from tokenproof._explainers.outside import Outside
from tokenproof._models.encoded import Encoded
from tokenproof._models.head import Labels
from tokenproof._models.model import Model
from tokenproof._perturb.figures import Stability
from tokenproof._perturb.settings import FROM_TEXTS
from tokenproof._probing import survey
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import without_words
from tokenproof._probing.measurements import Prober
from tokenproof._probing.methods import needs_only_answers, options_of, working
from tokenproof._probing.record import Record
from tokenproof._probing.texts import PerWord
from tokenproof._shortcuts.figures import TriggerSearch
from tokenproof._statistics.bootstrap import estimate

StabilityTest = Callable[[Corpus, str, Mapping[str, str] | None, int], Stability]
"""From some rows, a method, substitutes for the idle words if those are to be swapped, and a seed."""

_FOLLOW_UP = 1 / 3  # the most that it may read, as a share of the budget

_FAITHFULNESS = 1 / 300  # likewise, for the test of each ranking
_MOST_BLUR = 0.2  # of the least effect that counts


@dataclass(frozen=True)
class Extras:
    """What an audit uses if it is there."""

    labels: Labels | None = None
    reference: Model | None = None
    stability: StabilityTest | None = None
    outside: Outside = field(default_factory=Outside)
    lists: Lists = field(default_factory=Lists)
    searched: Sequence[Example] = ()
    """The rows in which named words and terms are tried, if those are more than the audit's."""
    earlier: Audit | None = None


def examine(
    model: Model,
    examples: Sequence[Example],
    settings: AuditSettings,
    extras: Extras,
    record: Record,
) -> Audit:
    seed = settings.seed
    budget = settings.occlusion_budget
    thresholds = Thresholds.with_changes(settings.threshold)
    examples = survey.distinct_in_random_order(examples, seed)
    options, outside = options_of(model, settings), extras.outside
    gated_labels = None if settings.min_accuracy is None else extras.labels
    labelled_texts = len(distinct_texts(gated_labels)) if gated_labels else None
    kept = extras.earlier.baseline if extras.earlier else None
    shared = rows_answered(kept, extras.searched) if kept else []
    selection = Selection.of(
        model,
        outside.among(examples),
        settings,
        options,
        extras.lists,
        record,
        has_explainers=bool(outside.explainers),
        other_rows=(labelled_texts or 0) + len(shared),
    )
    corpus = Corpus(model, selection.options, selection.rows)
    corpus, outside_scores = _explained_outside(corpus, outside, record)
    rows, marks = corpus.rows, marks_of(corpus.texts, required=settings.rationale_column is not None)

    # First, since it gives the answers on the way.
    given = record.word_scores(corpus, settings.method) | outside_scores
    prober = Prober(corpus.texts, corpus.head, record.predicting(corpus))
    measured = measure(prober, budget, seed)
    evidence = _without_blurred(measured, corpus, thresholds)
    displays = displays_of(evidence, given, thresholds)
    # A poor method raises the most suspicions, and must not escape a verdict by using the budget up.
    prober.measure(open_questions(displays, 2 * thresholds.fewest_graded), "Confirming with natural edits")
    prober.measure(open_questions(displays), "Confirming the other texts", _FOLLOW_UP * budget)

    blurred = len(measured.effects) - len(evidence.effects)
    coverage = replace(selection.coverage, unknown_share=corpus.unknown_share(), blurred=blurred)
    grades = judge(evidence, given, thresholds, coverage)
    any_grade = next(iter(grades.values()))  # all are of the same texts
    shortfall = any_grade.shortfall

    scores = {name: list(map(np.nan_to_num, by_row)) for name, by_row in given.items()}
    reference = _reference(extras.reference, model, evidence, settings)
    graded = grounds_of(evidence, thresholds)
    is_cut_short = len(any_grade.displays) < len(graded)
    faithful = faithfulness(prober, evidence, graded, scores, budget=_FAITHFULNESS * budget, seed=seed)
    stable = _stability(extras.stability, corpus, evidence, settings)
    methods = {}
    for name, by_row in scores.items():
        context = Context(
            faithfulness=faithful[name],
            stability=stable.get(name),
            agreement_with={
                o: rank_agreement(by_row, scores[o], range(len(rows)), seed) for o in scores if o != name
            },
            marks_auc=marks_auc(by_row, marks, seed) if marks else None,
            reference_agreement=reference.agreement(name, by_row, seed) if reference else None,
        )
        finder = Finder(grades[name], reference.scores.get(name) if reference else None, seed)
        methods[name] = verdict.explained(grades[name], finder.findings(), context)

    prober_of = partial(_prober_of, corpus, record)

    def ask(others: Sequence[Example]) -> np.ndarray:
        return prober_of(model.encode(others)).measured.intact

    shortcuts = Shortcuts(
        corpus=corpus,
        prober=prober,
        evidence=evidence,
        examples=survey.distinct_in_random_order(extras.searched, seed) or examples,
        labels=extras.labels,
        scores=scores,
        settings=settings,
        thresholds=thresholds,
        prober_of=prober_of,
    )
    interactions = shortcuts.interactions() if settings.interactions else []
    triggers, trigger_search = (
        shortcuts.triggers(extras.lists.vocabulary) if settings.triggers else ([], None)
    )
    suspicious = [trigger for trigger in triggers if trigger.suspicious]

    explains_logit = not options.log_odds and not all(map(needs_only_answers, settings.method))
    reliance = shortcuts.reliance(extras.lists.named)
    since = None
    if extras.earlier is not None:
        listed = [entry.word for entry in reliance] + [trigger.word for trigger in triggers]
        since = Since(
            answers=answer_changes(kept, shared, corpus.head, extras.labels, ask) if kept else None,
            alone=words_alone(kept, listed, prober) if kept else {},
            of_these_texts=shortcuts.only_in_the_texts(triggers, extras.lists.vocabulary),
        )

    corpus.warn_of_truncation("those audited")
    return Audit(
        verdict=verdict.overall(methods, suspicious),
        enough_evidence=shortfall is None,
        summary=verdict.summary(methods, evidence.edits, shortfall, suspicious),
        best_method=None if shortfall else verdict.best_method(methods),
        methods=methods,
        reliance=reliance,
        least_effect=least_effect_in(evidence, thresholds),
        interactions=interactions,
        searched_interactions=settings.interactions,
        sides=shortcuts.sides(),
        swaps=shortcuts.swaps(extras.lists.swap) if extras.lists.swap else [],
        triggers=triggers,
        trigger_search=trigger_search,
        words=word_ranks(grades),
        rows=len(rows),
        sampled=selection.is_sample,
        accuracy=(
            accuracy_on_file(gated_labels, corpus.head, ask)
            if gated_labels
            else accuracy_on_audited(evidence.measured, extras.labels, seed)
        ),
        labelled_texts=labelled_texts,
        baseline=baseline_of(evidence.measured, extras.labels),
        since=since,
        same_answers_as_reference=estimate(reference.same_answer, seed) if reference else None,
        limits=[
            *_search_limits(settings, trigger_search),
            *_limits(corpus, methods, selection.is_sample or is_cut_short, blurred),
        ],
        thresholds=thresholds,
        graded_scores=GradedScores(output="logit" if explains_logit else "log-odds"),
        edits=evidence.edits,
        tokens_probed=int(prober.spent),
    )


def _explained_outside(corpus: Corpus, outside: Outside, record: Record) -> tuple[Corpus, dict[str, PerWord]]:
    """The texts whose answer every outside method explains, and their scores."""
    if not outside.names:
        return corpus, {}
    measured = Prober(corpus.texts, corpus.head, record.predicting(corpus)).measured
    kept = outside.for_the_answer(corpus.texts, corpus.head, measured.classes)
    corpus = corpus.sample(kept)
    return corpus, outside.word_scores(corpus.texts, corpus.head, measured.intact[kept])


def _without_blurred(evidence: Evidence, corpus: Corpus, thresholds: Thresholds) -> Evidence:
    """Where a probability is rounded or saturated, a word that matters would seem to do nothing."""
    if (caller := corpus.model.caller) is None:
        return evidence
    blur = caller.scale.blur(caller.table([without_words(text, ()) for text in corpus.texts]))
    is_sharp = blur <= _MOST_BLUR * thresholds.least_effect
    return replace(evidence, effects={row: tried for row, tried in evidence.effects.items() if is_sharp[row]})


def _prober_of(audited: Corpus, record: Record, rows: list[Encoded]) -> Prober:
    corpus = Corpus(audited.model, audited.options, rows)
    return Prober(corpus.texts, corpus.head, record.predicting(corpus))


def _stability(
    test: StabilityTest | None, corpus: Corpus, evidence: Evidence, settings: AuditSettings
) -> dict[str, Stability]:
    rows = list(evidence.effects)[: settings.attack_rows]
    if test is None or not rows:
        return {}
    swaps = evidence.natural.substitutes.for_idle_words(rows) if settings.synonyms == FROM_TEXTS else None
    return {name: test(corpus.sample(rows), name, swaps, settings.seed) for name in settings.method}


def _reference(
    model: Model | None, audited: Model, evidence: Evidence, settings: AuditSettings
) -> Reference | None:
    if model is None:
        return None
    options = options_of(model, settings)
    return Reference.of(
        model,
        options,
        audited=audited,
        measured=evidence.measured,
        methods=working(model, settings.method, options),
    )


def _search_limits(settings: AuditSettings, search: TriggerSearch | None) -> Iterator[str]:
    if search is None:
        yield "A word that these texts lack may act as a trigger. --triggers searches for those."
    else:
        yield "A trigger may be missed if it is a style or a phrase, or if honest words are as strong."
        if 0 < search.words < search.vocabulary:
            yield f"Only {search.words:,} of {search.vocabulary:,} words were tried. Raise --trigger-budget."
        if search.untested:
            yield f"No trigger was sought for {listing(search.untested)}: too few texts have another answer."
    if settings.interactions:
        yield "Words that act together are sought in twos, and only if several texts hold both."
    else:
        yield "Words that act together were not sought."


def _limits(corpus: Corpus, methods: Mapping[str, MethodAudit], sampled: bool, blurred: int) -> Iterator[str]:
    yield "A word that is absent from these texts, or relied on in only a few of them, may be concealed."
    yield "A text is graded only if its answer rests on a few words."
    yield "A model could have been trained to behave differently on edited texts in ways that were not tried."
    yield f"The verdict covers {', '.join(methods)} on texts like these, and not fairness or accuracy."
    if not corpus.head.alternatives:
        yield "Only the words that raise the top output are tested, and not those that lower it."
    if sampled:
        yield "Only a sample of the rows was graded. A larger --occlusion-budget finds rarer words."
    if corpus.options.effort < 1:
        yield "Sampled methods were allowed fewer samples than usual, to fit more texts in --max-calls."
    if blurred:
        yield f"{blurred:,} texts were not graded: their probabilities are too rounded, or are 0 or 1."
    if any(row.truncated for row in corpus.rows):
        yield f"The model read only {corpus.model.reach} of the longest texts."
    if not any(method.stability and method.stability.edits for method in methods.values()):
        yield "Stability under rewording was not tested."
