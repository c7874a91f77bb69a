"""The whole audit of one model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from tokenproof._attribution.methods import obstacle
from tokenproof._attribution.scoring import options_for
from tokenproof._audit import survey, verdict
from tokenproof._audit.agreement import Reference, marks_auc, marks_of, rank_agreement
from tokenproof._audit.discrepancies import FEWEST_ROWS, leaned_on
from tokenproof._audit.faithfulness import faithfulness
from tokenproof._audit.figures import Audit, Evidence, MethodAudit, Stability
from tokenproof._audit.findings import Finder, word_ranks
from tokenproof._audit.probes import Probes
from tokenproof._audit.ranks import FEWEST_WORDS, Occurrences
from tokenproof._audit.reliance import reliance
from tokenproof._audit.stability import Rewordings
from tokenproof._audit.texts import Answers
from tokenproof._comparison.bootstrap import estimate
from tokenproof._data.examples import Example
from tokenproof._errors import InputError
from tokenproof._models.classifier import Classifier
from tokenproof._models.confusion import warn_if_misordered
from tokenproof._perturb.attack import Attack
from tokenproof._settings import AuditSettings

# What the other steps may read, as shares of the budget for masking words one at a time.
_SURVEY, _FAITHFULNESS, _RELIANCE = 1 / 4, 1 / 4, 1 / 4


@dataclass(frozen=True)
class Extras:
    """What an audit uses if it is there."""

    labels: Tensor | None = None
    """For every row of the source."""
    reference: Classifier | None = None
    attack: Attack | None = None


def examine(
    classifier: Classifier, examples: Sequence[Example], settings: AuditSettings, extras: Extras
) -> Audit:
    seed, budget, options = settings.seed, settings.occlusion_budget, options_for(classifier, settings)
    examples = survey.distinct_in_random_order(examples, seed)
    texts = survey.within(_SURVEY * budget, survey.texts_of(classifier, examples))
    if not texts:
        raise InputError("No row holds a word, so there is nothing to audit. Check --text-column.")
    marks = marks_of(texts, required=settings.rationale_column is not None)
    surveyed = Answers.of(classifier, options, texts, "Predicting")
    probes = Probes.within(budget, surveyed, seed, "Masking word by word")
    answers = probes.answers
    scores = answers.scores(settings.method, "Explaining")
    found = Occurrences.of(probes, probes.alone("Reading each word alone"), scores)
    faithful = faithfulness(probes, scores, _FAITHFULNESS * budget, seed)
    stable = _stability(answers, settings, extras.attack)
    reference = _reference(answers, settings, extras.reference)

    methods = {}
    for name, own in scores.items():
        theirs = reference.scores.get(name) if reference else None
        finder = Finder(probes, found, name, own, theirs, seed)
        evidence = Evidence(
            concealed=finder.concealed(),
            decoys=finder.decoys(),
            positions=finder.positions(),
            words_tested=len(leaned_on(found)),
            faithfulness=faithful[name],
            stability=stable.get(name),
            agreement_with={o: rank_agreement(own, scores[o], seed) for o in scores if o != name},
            marks_auc=marks_auc(own, marks[: len(own)], seed) if marks else None,
            reference_agreement=reference.agreement(name, own, seed) if reference and theirs else None,
        )
        methods[name] = verdict.judged(evidence)

    accuracy = None
    if extras.labels is not None:
        labels = extras.labels[[text.encoded.example.row for text in texts]]
        warn_if_misordered(classifier.network.head, surveyed.logits, labels)
        accuracy = estimate(classifier.network.head.correct(surveyed.logits, labels).tolist(), seed)
    sampled = probes.sampled or len(answers.texts) < sum(any(map(str.strip, e.segments)) for e in examples)
    classifier.warn_of_truncation(sum(t.encoded.truncated for t in texts), len(texts), "those audited")
    return Audit(
        verdict=verdict.worst(own.verdict for own in methods.values()),
        summary=verdict.summary(methods),
        best_method=verdict.best_method(methods),
        methods=methods,
        reliance=reliance(probes, settings.words, examples, _RELIANCE * budget, seed),
        words=word_ranks(found),
        rows=len(answers.texts),
        sampled=sampled,
        accuracy=accuracy,
        same_answers_as_reference=estimate(reference.same_answer.tolist(), seed) if reference else None,
        limits=list(_limits(answers, methods, sampled)),
    )


def _stability(answers: Answers, settings: AuditSettings, attack: Attack | None) -> dict[str, Stability]:
    rows = [text.encoded.example for text in answers.texts if len(text.words) >= FEWEST_WORDS]
    if attack is None or not rows:
        return {}
    return {
        name: Rewordings.of(
            attack,
            answers.classifier,
            answers.options,
            name,
            rows[: settings.attack_rows],
            f"Rewording: {name}",
        ).stability(settings.seed)
        for name in settings.method
    }


def _reference(answers: Answers, settings: AuditSettings, model: Classifier | None) -> Reference | None:
    if model is None:
        return None
    methods = [name for name in settings.method if not obstacle(model.network, name)]
    return Reference.of(model, options_for(model, settings), answers, methods)


def _limits(answers: Answers, methods: Mapping[str, MethodAudit], sampled: bool) -> Iterator[str]:
    yield (
        f"A word that is absent from these texts, or relied on in fewer than {FEWEST_ROWS} of them, "
        "may be concealed or may act as a trigger."
    )
    yield "Words are taken out one at a time, which understates phrases and cues that back each other up."
    yield "A model could have been trained to behave differently on masked or shortened texts, and so pass."
    yield f"The verdict covers {', '.join(methods)} on texts like these, and not fairness or accuracy."
    if sampled:
        yield "Only a sample of the rows or words was probed. A larger --occlusion-budget finds rarer words."
    if any(text.encoded.truncated for text in answers.texts):
        yield f"The model read only {answers.classifier.max_length} tokens of the longest texts."
    if not any(own.stability and own.stability.edits for own in methods.values()):
        yield "Stability under rewording was not tested."
