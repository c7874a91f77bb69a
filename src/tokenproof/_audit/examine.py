"""The whole audit of one model: explain, measure, follow up, and judge."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from torch import Tensor

from tokenproof._attribution.methods import obstacle
from tokenproof._attribution.scoring import options_for
from tokenproof._audit import verdict
from tokenproof._audit.agreement import Reference, marks_auc, marks_of, rank_agreement
from tokenproof._audit.faithfulness import faithfulness
from tokenproof._audit.figures import Audit, Context, GradedScores, MethodAudit, Reliance
from tokenproof._audit.findings import Finder, word_ranks
from tokenproof._audit.harm import displays_of, grounds_of, open_questions
from tokenproof._audit.judging import judge
from tokenproof._audit.measuring import READINGS_PER_TEXT, Evidence, measure
from tokenproof._audit.reliance import reliance_on, removals, removals_of
from tokenproof._audit.shortfalls import Coverage
from tokenproof._audit.thresholds import Thresholds
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._errors import InputError
from tokenproof._models.classifier import Classifier
from tokenproof._models.confusion import warn_if_misordered
from tokenproof._models.head import SINGLE
from tokenproof._perturb.figures import Stability
from tokenproof._probing import survey
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.measurements import Prober
from tokenproof._probing.record import Record
from tokenproof._settings import FROM_TEXTS, AuditSettings
from tokenproof._statistics.bootstrap import estimate
from tokenproof._statistics.figures import Estimate

StabilityTest = Callable[[Corpus, str, Mapping[str, str] | None, int], Stability]
"""From some rows, a method, substitutes for the idle words if those are to be swapped, and a seed."""

# The most that a step may read, as a share of the budget. The last two are for each ranking and each word.
_FOLLOW_UP, _FAITHFULNESS, _NAMED_WORD = 1 / 3, 1 / 300, 1 / 8

_NAMED_ROWS = 100


@dataclass(frozen=True)
class Extras:
    """What an audit uses if it is there."""

    labels: Tensor | None = None
    """For every row of the source."""
    reference: Classifier | None = None
    stability: StabilityTest | None = None


def examine(
    classifier: Classifier,
    examples: Sequence[Example],
    settings: AuditSettings,
    extras: Extras,
    record: Record,
) -> Audit:
    seed, budget, thresholds = (
        settings.seed,
        settings.occlusion_budget,
        Thresholds.with_changes(settings.threshold),
    )
    examples = survey.distinct_in_random_order(examples, seed)
    readable = survey.distinct_as_read(survey.with_words(classifier, examples))
    rows = survey.within(budget / READINGS_PER_TEXT, readable)
    if not rows:
        raise InputError("No row holds a word, so there is nothing to audit. Check --text-column.")
    corpus, sampled = Corpus(classifier, options_for(classifier, settings), rows), any(readable)
    marks = marks_of(corpus.texts, required=settings.rationale_column is not None)

    record.verify(corpus, settings.method)
    scores = record.word_scores(corpus, settings.method)  # first, since it gives the answers on the way
    prober = Prober(corpus.texts, corpus.head, record.predicting(corpus))
    evidence = measure(prober, budget, seed)
    explains_logit = not settings.log_odds
    displays = displays_of(evidence, scores, thresholds, explains_logit)
    # A poor method raises the most suspicions, and must not escape a verdict by using the budget up.
    prober.measure(open_questions(displays, 2 * thresholds.fewest_graded), "Confirming with natural edits")
    prober.measure(open_questions(displays), "Confirming the other texts", _FOLLOW_UP * budget)

    coverage = Coverage(corpus.unknown_share(), outgrown_budget=budget if sampled else None)
    grades = judge(evidence, scores, thresholds, explains_logit=explains_logit, coverage=coverage)
    shortfall = grades[settings.method[0]].shortfall

    reference = _reference(extras.reference, classifier, evidence, settings)
    graded = grounds_of(evidence, thresholds)
    is_cut_short = len(grades[settings.method[0]].displays) < len(graded)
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

    classifier.warn_of_truncation(sum(row.truncated for row in rows), len(rows), "those audited")
    return Audit(
        verdict=verdict.worst(method.verdict for method in methods.values()),
        enough_evidence=shortfall is None,
        summary=verdict.summary(methods, evidence.edits, shortfall),
        best_method=None if shortfall else verdict.best_method(methods),
        methods=methods,
        reliance=_reliance(corpus, evidence, examples, settings, record),
        words=word_ranks(grades),
        rows=len(rows),
        sampled=sampled,
        accuracy=_accuracy(corpus, evidence.measured.intact, extras.labels, seed),
        same_answers_as_reference=estimate(reference.same_answer, seed) if reference else None,
        limits=list(_limits(corpus, methods, sampled or is_cut_short)),
        thresholds=thresholds,
        graded_scores=GradedScores(output="logit" if explains_logit else "log-odds"),
        edits=evidence.edits,
        tokens_probed=int(prober.spent),
    )


def _reliance(
    corpus: Corpus, evidence: Evidence, examples: Sequence[Example], settings: AuditSettings, record: Record
) -> list[Reliance]:
    """Strongest first. A word that the user named is sought in all the examples, on a budget of its own."""
    named, seed = {folded(phrase): phrase for phrase in settings.words}, settings.seed
    shortlist = removals_of(evidence.measured, [word for word in evidence.shortlist if word not in named])
    found = [
        reliance_on(word, pairs, evidence.measured, named=False, seed=seed)
        for word, pairs in shortlist.items()
    ]
    found = [word for word in found if word.rows]
    for phrase in named.values():
        holding = islice(survey.holding(phrase, corpus.classifier, examples), _NAMED_ROWS)
        holders = Corpus(
            corpus.classifier, corpus.options, survey.within(_NAMED_WORD * settings.occlusion_budget, holding)
        )
        pairs = removals({i: text.find([phrase]) for i, text in enumerate(holders.texts)})
        measured = evidence.measured
        if pairs:
            prober = Prober(holders.texts, holders.head, record.predicting(holders))
            prober.measure((probe for pair in pairs for probe in pair), "Measuring a named word")
            measured = prober.measured
        found.append(reliance_on(phrase, pairs, measured, named=True, seed=seed))
    return sorted(found, key=lambda word: (word.effect is None, -(word.effect or 0)))


def _accuracy(corpus: Corpus, logits: Tensor, labels: Tensor | None, seed: int) -> Estimate | None:
    if labels is None:
        return None
    labels = labels[[row.example.row for row in corpus.rows]]
    warn_if_misordered(corpus.head, logits, labels)
    return estimate(corpus.head.correct(logits, labels).tolist(), seed)


def _stability(
    test: StabilityTest | None, corpus: Corpus, evidence: Evidence, settings: AuditSettings
) -> dict[str, Stability]:
    rows = list(evidence.effects)[: settings.attack_rows]
    if test is None or not rows:
        return {}
    swaps = evidence.natural.substitutes.for_idle_words(rows) if settings.synonyms == FROM_TEXTS else None
    return {name: test(corpus.sample(rows), name, swaps, settings.seed) for name in settings.method}


def _reference(
    model: Classifier | None, audited: Classifier, evidence: Evidence, settings: AuditSettings
) -> Reference | None:
    if model is None:
        return None
    return Reference.of(
        model,
        options_for(model, settings),
        audited=audited,
        measured=evidence.measured,
        methods=[name for name in settings.method if not obstacle(model.network, name)],
    )


def _limits(corpus: Corpus, methods: Mapping[str, MethodAudit], sampled: bool) -> Iterator[str]:
    yield (
        "A word that is absent from these texts, or relied on in only a few of them, "
        "may be concealed or may act as a trigger."
    )
    yield "A text is graded only if its answer rests on a few words. Words that act together may be missed."
    yield "A model could have been trained to behave differently on edited texts in ways that were not tried."
    yield f"The verdict covers {', '.join(methods)} on texts like these, and not fairness or accuracy."
    if corpus.head.kind != SINGLE and not corpus.head.is_yes_no:
        yield "Only the words that raise the top output are tested, and not those that lower it."
    if sampled:
        yield "Only a sample of the rows was graded. A larger --occlusion-budget finds rarer words."
    if any(row.truncated for row in corpus.rows):
        yield f"The model read only {corpus.classifier.max_length} tokens of the longest texts."
    if not any(method.stability and method.stability.edits for method in methods.values()):
        yield "Stability under rewording was not tested."
