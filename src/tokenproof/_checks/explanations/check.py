"""Grading the methods: which of them, in what steps, and the gate on the verdict."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from tokenproof._attribution.settings import SELF
from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._base.progress import stage
from tokenproof._checks.check import Check, GateRule, Plan, Ruling, unless_given
from tokenproof._checks.comparison import RISK, Comparison, News
from tokenproof._checks.evidence import Evidence, first_sample
from tokenproof._checks.explanations.context import Reference, attack_for, contexts_of, label_order
from tokenproof._checks.explanations.figures import (
    ExplanationFindings,
    GradedRows,
    GradedScores,
    MethodAudit,
    Shortfall,
)
from tokenproof._checks.explanations.findings import Finder, quoted_texts, word_ranks
from tokenproof._checks.explanations.grading import Grade
from tokenproof._checks.explanations.reader import grounds_of
from tokenproof._checks.explanations.reasons import best_method, explained, opinion
from tokenproof._checks.explanations.report import listings, section
from tokenproof._checks.explanations.stopping import Grader
from tokenproof._checks.inquiry import Inquiry, Scores, Subject
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.thresholds import Thresholds
from tokenproof._document.phrases import joined, quoted
from tokenproof._explainers.outside import Outside
from tokenproof._explainers.stated import Stated, stated
from tokenproof._models.model import Model
from tokenproof._perturb.attack import Attack
from tokenproof._probing.measurements import count_within
from tokenproof._probing.methods import (
    computed,
    default_audited_methods,
    needs_only_answers,
    options_of,
    require_support,
    working,
)
from tokenproof._probing.record import Record
from tokenproof._probing.texts import PerWord
from tokenproof._proofs.figures import Proof
from tokenproof._proofs.proving import Claim, prove, usual_calls
from tokenproof._statistics import estimate, is_surely_above

_FOLLOW_UP = 1 / 3  # the most that it may read, as a share of the budget
_PROOFS = 0.15  # likewise, for the proofs of the examples
_PROOF_CALLS, _MOST_PROOF_CALLS = 0.02, 1000  # as a share of --max-calls, and in all


def methods_of(
    model: Model, settings: AuditSettings, outside: Outside, graded_before: Sequence[str] | None
) -> list[str]:
    """Those of ours to grade. An earlier audit's are added, or left for the gate to tell of."""
    if settings.method in ([], ["none"]):
        return []
    asked, options = [name for name in settings.method if name != "default"], options_of(model, settings)
    asked += working(model, graded_before or [], options)
    if not asked and (outside.names or graded_before == []):
        return []
    methods = list(dict.fromkeys(asked)) or default_audited_methods(model, options)
    for name in methods:
        require_support(model, name, options)
    return [name for name in methods if name not in outside.names]


def require_gradable(methods: Sequence[str], outside: Outside) -> None:
    if methods[1:] and (alone := {"none", "default"} & {*methods}):
        raise InputError(f"{flag(method=min(alone))} stands alone. Drop it, or the other methods.")
    if "occlusion" in methods:
        raise InputError(f"occlusion is what an audit measures the others by. Try {flag(method='shapley')}.")
    if twice := [name for name in methods if name in outside.names]:
        raise InputError(
            f"{listing(twice)} names both a {flag.method} and an outside one. Drop one, or rename it."
        )
    if "occlusion" in outside.names:
        warn("Occlusion is what an audit measures the others by, so a pass for it says little.")


def _plan(subject: Subject) -> Plan[ExplanationFindings]:
    """The calls of sampled methods decide how many texts are audited, so the selection counts those."""
    if subject.reference is not None:
        label_order(subject.reference, subject.model)
    if not (subject.settings.method or subject.outside.names):
        shortfall = Shortfall(cause="no-method", text="No method was graded. Name one with --method.")
        return Plan(lambda _: ExplanationFindings(shortfall=shortfall))
    attack = attack_for(subject)
    calls = _calls_for_proofs(subject)
    return Plan(
        lambda inquiry: _measure(attack, inquiry.graded),
        calls=lambda _: calls,
        calls_per_text=int(SELF in subject.settings.method),
    )


def _measure(attack: Attack | None, inquiry: Inquiry) -> ExplanationFindings:
    corpus, thresholds, seed = inquiry.corpus, inquiry.thresholds, inquiry.seed
    reasons = _reasons(inquiry)
    scores = Scores(partial(_scores, inquiry, reasons))
    scores.of(range(first_sample(corpus.texts, inquiry.budget)))  # first, since it gives answers on the way
    budget = _FOLLOW_UP * inquiry.budget
    grader = Grader(inquiry.evidence, scores.of, thresholds, inquiry.coverage, budget, corpus.unknown_share())
    grades, evidence = grader.grades(), grader.evidence

    sample = {
        name: [np.nan_to_num(by_row[i]) for i in range(evidence.sampled)]
        for name, by_row in scores.known.items()
    }
    reference = Reference.of(inquiry.reference, inquiry) if inquiry.reference else None
    contexts, methods = contexts_of(inquiry, evidence, sample, reasons, reference, attack), {}
    proofs = _proofs(inquiry, quoted_texts(grades.values()))
    for name, grade in grades.items():
        finder = Finder(grade, reference.scores.get(name) if reference else None, seed, proofs)
        methods[name] = explained(grade, finder.findings(), contexts[name], corpus.unit)
    inquiry.scores.explain, inquiry.scores.known = scores.explain, scores.known
    shortfall = next(iter(grades.values())).shortfall
    ours = computed(inquiry.settings.method)
    explains_logit = not corpus.options.log_odds and not all(map(needs_only_answers, ours))
    return ExplanationFindings(
        enough_evidence=shortfall is None,
        shortfall=shortfall,
        best_method=None if shortfall else best_method(methods),
        methods=methods,
        words=word_ranks(grades),
        same_answers_as_reference=estimate(reference.same_answer, seed) if reference else None,
        graded_scores=GradedScores(
            output="logit" if explains_logit else corpus.head.measure, unit=inquiry.settings.unit
        ),
        edits=evidence.edits,
        graded_rows=_graded_rows(evidence, grades, thresholds),
    )


def _calls_for_proofs(subject: Subject) -> int:
    return min(_MOST_PROOF_CALLS, int(_PROOF_CALLS * subject.allowance))


def _proofs(inquiry: Inquiry, rows: list[int]) -> dict[int, Proof]:
    """Of the first of these texts. The search knows no method, so one serves them all."""
    if not rows:
        return {}
    model, measured = inquiry.model, inquiry.prober.measured
    costs = [text.tokens * usual_calls(len(text.units)) for text in map(measured.texts.__getitem__, rows)]
    rows = rows[: max(1, count_within(costs, _PROOFS * inquiry.budget))]
    claims = [Claim(measured.texts[row], measured.intact[row]) for row in rows]
    ask = Record(inquiry.store, inquiry.corpus).logits
    with stage("Proving the examples") as advance:
        proofs = zip(rows, prove(model, claims, _calls_for_proofs(inquiry), advance, ask), strict=True)
    return {row: proof for row, proof in proofs if proof.is_complete}


def _scores(inquiry: Inquiry, reasons: Mapping[str, list[Stated]], rows: Sequence[int]) -> dict[str, PerWord]:
    corpus, outside = inquiry.corpus.sample(rows), {}
    if inquiry.outside.names:
        outside = inquiry.outside.word_scores(corpus.texts, corpus.head, inquiry.prober.measured.intact[rows])
    ours = Record(inquiry.store, corpus).word_scores(computed(inquiry.settings.method))
    return ours | outside | {name: [by_row[i].scores for i in rows] for name, by_row in reasons.items()}


def _reasons(inquiry: Inquiry) -> dict[str, list[Stated]]:
    found = {}
    for name in inquiry.stated_methods:
        logits = inquiry.prober.measured.intact
        with stage("Getting the model's reasons") as advance:
            found[name] = stated(name, inquiry.model, inquiry.corpus.texts, logits, advance)
    return found


def _graded_rows(evidence: Evidence, grades: Mapping[str, Grade], thresholds: Thresholds) -> GradedRows:
    graded = len(next(iter(grades.values())).displays)
    gradable = sum(grounds.row < evidence.sampled for grounds in grounds_of(evidence, thresholds))
    return GradedRows(sampled=evidence.sampled, followed=len(evidence.followed), cut_short=graded < gradable)


def _limits(audit: ExplanationFindings, inquiry: Inquiry) -> Iterator[str]:
    if not (methods := audit.methods):
        yield "No explanation was graded, so this audit does not say whether any can be believed."
        return
    unit = inquiry.settings.unit
    yield f"A {unit} that is absent from these texts, or relied on in only a few of them, may be concealed."
    yield f"A text is graded only if its answer rests on a few {unit}s."
    yield f"The verdict covers {', '.join(methods)} on texts like these, and not fairness or accuracy."
    rows, texts = audit.graded_rows, len(inquiry.corpus.rows)
    if rows and rows.sampled < texts and not rows.cut_short:
        yield (
            f"A random {rows.sampled:,} of {texts:,} texts settled the grades, and {rows.followed:,} more "
            f"were read for {unit}s in doubt. A larger --occlusion-budget grades more."
        )
    elif inquiry.coverage.is_sample or (rows and rows.cut_short):
        yield "Only a sample of the rows was graded. A larger --occlusion-budget finds rarer words."
    if inquiry.corpus.options.effort < 1:
        yield "Sampled methods were allowed fewer samples than usual, to fit more texts in --max-calls."
    if inquiry.outside.has_reasons:
        yield "Logged reasons are held against the model's answers now, and those may have changed."
    if blurred := len(inquiry.graded.evidence.blurred):
        yield f"{blurred:,} texts were not graded: they got no answer, or its probability is too coarse."
    if not any(method.stability and method.stability.edits for method in methods.values()):
        yield "Stability under rewording was not tested."


def _ruling(audit: ExplanationFindings, level: str) -> Ruling:
    if not audit.methods:
        return Ruling(True, "That is untested, since no method was graded.")
    thresholds = audit.thresholds or Thresholds()
    unsettled = [name for name, method in audit.methods.items() if _might_fail(method, thresholds)]
    is_barred = {"fail": False, "inconclusive": not audit.enough_evidence, "warn": audit.verdict != "pass"}
    reason = f"The verdict is {audit.verdict}{'' if audit.enough_evidence else ', on too little evidence'}."
    if unsettled and audit.verdict != "fail":
        reason += f" Too few {audit.nouns.texts} were graded to rule out a fail for {joined(unsettled)}."
    return Ruling(audit.verdict == "fail" or bool(unsettled) or is_barred[level], reason)


def _might_fail(method: MethodAudit, thresholds: Thresholds) -> bool:
    misled, systematic = method.misled, method.systematic
    if misled is None or misled.texts < thresholds.fewest_graded:
        return True
    return misled.high > thresholds.fail_misled or bool(
        systematic and systematic.share > thresholds.fail_systematic
    )


def _news(since: Comparison[ExplanationFindings]) -> Iterator[News | str]:
    then, now = since.before.methods, since.now.methods
    if left_out := [name for name in then if name not in now]:
        sentence = f"The earlier audit also graded {joined(left_out)}, and this one did not."
        yield News(sentence, on_any_texts=True)
    is_graded_alike = since.same_thresholds and since.before.graded_scores == since.now.graded_scores
    if then and now and not is_graded_alike:
        yield "It graded the methods otherwise, so their grades were not compared."
    for name, method in now.items():
        if method.verdict == "pass" or (before := then.get(name)) is None:
            continue
        is_outside = name not in since.own_methods
        may_have_changed = since.has_changed or (is_outside and since.same_texts)
        if not (is_graded_alike and method.misled and before.misled):
            if method.verdict == "fail" != before.verdict and since.has_changed:
                yield News(f"{name} went from {before.verdict} to fail.")
        elif is_surely_above(method.misled, before.misled, RISK):
            known = {found.word for found in [*before.concealed, *before.decoys]}
            new = [found.word for found in [*method.concealed, *method.decoys] if found.word not in known]
            share = f"{method.misled.share:.0%} of {since.now.nouns.texts}"
            rise = f"{name} misleads in {share}, up from {before.misled.share:.0%}"
            yield News(f"{rise}, and now about {quoted(new)}." if new else f"{rise}.", new, is_outside)
        elif (before.verdict, method.verdict) == ("pass", "fail") and may_have_changed:
            yield News(f"{name} went from pass to fail.")  # which few texts may have settled


EXPLANATIONS = Check(
    name="explanations",
    findings=ExplanationFindings,
    plan=_plan,
    gate=GateRule("fail_on", _ruling),
    opinion=opinion,
    limits=_limits,
    section=section,
    listings=listings,
    carried=lambda _, earlier, settings: unless_given(earlier, settings, "fail_on", "unit"),
    news=_news,
)
