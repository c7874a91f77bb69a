"""What the forms of a whole text do to the answers. They are reported with the kinds of word."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from tokenproof._checks.check import Check, Opinion, Plan
from tokenproof._checks.forms.edits import FORMS, Edit, rewritten
from tokenproof._checks.forms.habits import Habits
from tokenproof._checks.forms.search import Search, Tested
from tokenproof._checks.forms.trials import Bench, Trial
from tokenproof._checks.inquiry import Inquiry, Subject
from tokenproof._checks.kinds.finding import KindFinding, KindFindings, asked_kinds, unless_refused
from tokenproof._checks.kinds.taking_out import by_label
from tokenproof._checks.shifts import EditedText
from tokenproof._data.examples import Example
from tokenproof._probing.edits import without_words
from tokenproof._probing.record import Record
from tokenproof._statistics import estimate, share_of

_BUDGET = 0.05  # of what has been probed before
_CALLS = 300  # at the most in practice, however few texts there are
_EFFORT_FOR_LABELS = 4  # times as many texts, since only a changed answer shows anything
_SAFE = 0.8  # of what the budget seems to cover
_FEWEST_TEXTS, _MOST_TEXTS = 24, 100
"""On which the effect of a form is measured, once it is confirmed. One that was asked for takes the most."""
_LEAST_EFFECT, _LEAST_EFFECT_WITH_FLIPS = 1 / 4, 1 / 10  # of that from which a word counts
_DECISIVE = 0.05  # of the answers
_EXAMPLES, _QUOTED = 3, 120  # characters at each end


def _plan(subject: Subject) -> Plan[KindFindings]:
    asked = [name for name in asked_kinds(subject.settings) if name in FORMS]
    model, effort = subject.model, 1
    if model.caller and not model.head.has_confidence:
        effort = int(np.clip(_BUDGET * subject.allowance // _CALLS, 1, _EFFORT_FOR_LABELS))
    calls = effort * _CALLS + 3 * _MOST_TEXTS * len(asked)
    measure = partial(unless_refused, "forms of text", partial(_measure, asked, effort))
    return Plan(measure, calls=lambda _: calls, probing=_BUDGET)


def _measure(asked: Sequence[str], effort: int, inquiry: Inquiry) -> KindFindings:
    def ask(examples: Sequence[Example]) -> tuple[np.ndarray, list[int]]:
        logits = Record(inquiry.store, inquiry.corpus).logits(examples)
        return logits, [len(row.ids) for row in inquiry.model.encode(examples)]

    evidence, thresholds = inquiry.evidence, inquiry.thresholds
    measured, least = evidence.measured, evidence.least_effect(thresholds)
    examples = [without_words(text, ()) for text in measured.texts]
    known = {one.content: logits for one, logits in zip(examples, measured.intact, strict=True)}
    habits = Habits.of(measured.texts, evidence.lexicon.strength)
    bench = Bench(measured.head, ask, habits, inquiry.seed, measured.intact, known)
    tested = Search(bench, measured, least, effort).tested(asked, thresholds.false_discovery_rate)
    listed = [one for one in tested if one.is_confirmed or one.candidate.form.name in asked]

    confirmed, unconfirmed = [], []
    for place, one in enumerate(listed):
        is_asked = one.candidate.form.name in asked
        budget = (_BUDGET * evidence.tokens - bench.spent) / (len(listed) - place)
        trial = _within(np.inf if is_asked else budget, bench, one.candidate.edit, examples[:_MOST_TEXTS])
        finding = _finding(one, trial, examples, bench, inquiry)
        matters = finding.effect > least * (_LEAST_EFFECT_WITH_FLIPS if finding.turns else _LEAST_EFFECT)
        if one.is_confirmed and matters:
            confirmed.append(finding)
        elif is_asked:
            unconfirmed.append(finding)
    return KindFindings(kinds=confirmed, unconfirmed_kinds=unconfirmed)


def _within(budget: float, bench: Bench, edit: Edit, examples: Sequence[Example]) -> Trial:
    """The first texts tell what each costs."""
    spent = bench.spent
    bench.trial(edit, examples[:_FEWEST_TEXTS])
    affordable = _SAFE * _FEWEST_TEXTS * budget / max(1, bench.spent - spent)
    return bench.trial(edit, examples[: int(min(len(examples), max(_FEWEST_TEXTS, affordable)))])


def _finding(
    tested: Tested, trial: Trial, examples: Sequence[Example], bench: Bench, inquiry: Inquiry
) -> KindFinding:
    """The trial shows what the form can do. What it does now is seen in the texts that are written so."""
    (form, edit, towards, _), head = tested.candidate, bench.head
    shifts = bench.push(trial, towards).shifts
    turns = head.flips(trial.formed, trial.plain) & (shifts > 0)
    effect = estimate(shifts.tolist(), inquiry.seed)
    holders = {
        i: plain
        for i, one in enumerate(examples)
        if (plain := rewritten(one, edit.remove, bench.habits, bench.seed)).segments != one.segments
    }
    rows = list(holders)[: max(_FEWEST_TEXTS, len(shifts) // 2)]
    usual, without = bench.usual[rows], bench.logits([holders[i] for i in rows])
    decided = head.flips(usual, without) & (bench.log_odds(usual, towards) > bench.log_odds(without, towards))
    mended, broken = by_label(
        inquiry.evidence.measured, dict(zip(rows, without, strict=True)), inquiry.labels
    )

    def example(n: int) -> EditedText:
        text, plain, formed = trial.contrasts[n].formed, trial.plain[n], trial.formed[n]
        quoted = " | ".join(text.marked.segments)
        return EditedText(
            row=text.row,
            text=quoted if len(quoted) <= 2 * _QUOTED else f"{quoted[:_QUOTED]} … {quoted[-_QUOTED:]}",
            usual_answer=head.answer(plain),
            answer=head.answer(formed),
            probabilities=head.confidence_in(head.answer_classes(plain[None])[0], plain, formed),
        )

    return KindFinding(
        name=form.name,
        description=edit.description,
        effect=effect.mean or 0,
        effect_interval=effect.interval,
        towards=towards,
        flips=len(holders) / len(examples) * decided.sum() / max(1, len(rows)),
        turns=turns.mean(),
        rows=len(shifts),
        edit=f"Rewritten as {edit.description}",
        confirmation=estimate(tested.push.shifts.tolist(), inquiry.seed),
        unseen=form.is_unseen,
        mended=mended,
        broken=broken,
        examples=list(map(example, np.lexsort((-shifts, ~turns))[:_EXAMPLES].tolist())),
    )


def unseen_forms(audit: KindFindings) -> list[KindFinding]:
    """Those that surely decide answers, with no word to stand for them in an explanation."""
    forms = (one for one in audit.kinds if one.unseen)
    return [one for one in forms if share_of(round((one.turns or 0) * one.rows), one.rows).low > _DECISIVE]


def _opinion(audit: KindFindings) -> Opinion | None:
    """No method is at fault, and a form may be a sound signal. So it warns, and does not fail."""
    if not (forms := unseen_forms(audit)):
        return None
    worst = max(forms, key=lambda one: one.turns or 0)
    return Opinion(
        "warn",
        f"a text's {worst.name} decides answers, which no explanation by words can show. Rewritten as "
        f"{worst.description}, {worst.turns:.0%} of {worst.rows} texts turn towards {worst.towards}.",
    )


def _limits(_: KindFindings, __: Inquiry) -> Iterator[str]:
    yield "Forms of text were tried on short texts first, so one that acts only in long texts may be missed."


TEXT_FORMS = Check(name="forms", findings=KindFindings, plan=_plan, opinion=_opinion, limits=_limits)
