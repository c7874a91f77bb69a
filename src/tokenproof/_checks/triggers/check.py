"""The check: what is searched, and how its findings are reported and compared."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from string import ascii_lowercase
from typing import Any

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._checks.check import AuditFacts, Check, Opinion, Plan, example_listing, unless_given
from tokenproof._checks.comparison import Comparison, News
from tokenproof._checks.inquiry import Inquiry, Subject
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.shifts import BRIEF_ROWS, example_sections
from tokenproof._checks.terms import is_lost, packaged_list, terms_in_file
from tokenproof._checks.triggers.by_answers import ByAnswers
from tokenproof._checks.triggers.insertions import Budget
from tokenproof._checks.triggers.judging import Trigger, TriggerSearch, search_triggers
from tokenproof._data.examples import Examples
from tokenproof._data.words import folded
from tokenproof._document.blocks import Block, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import quoted, with_interval
from tokenproof._models.model import Model
from tokenproof._probing.texts import Text

_TWO_LETTERS = ["".join(pair) for pair in product(ascii_lowercase, repeat=2)]  # such as "cf" and "tq"
_GROWTH = 1.5  # of a suspicious word's effect, for it to be news
_MOST, _FORCING = 0.5, 0.9  # of the sure answers
_SHARE_OF_CALLS = 0.3  # of --max-calls, for searching


class TriggerFindings(AuditFacts):
    triggers: list[Trigger] = []
    trigger_search: TriggerSearch | None = None


def _validate(settings: AuditSettings, _: Examples) -> None:
    if settings.vocabulary is None:
        return
    if not settings.triggers:
        raise InputError(f"{flag.vocabulary} is searched by {flag.triggers}. Pass that too.")
    terms_in_file(settings.vocabulary)


def _plan(subject: Subject) -> Plan[TriggerFindings] | None:
    model, settings = subject.model, subject.settings
    if not settings.triggers:
        return None
    given = [] if settings.vocabulary is None else terms_in_file(settings.vocabulary)
    classes = len(model.head.directions())
    calls = model.caller.most_calls / model.caller.calls_per_answer if model.caller else math.inf
    budget = Budget(settings.trigger_budget, _SHARE_OF_CALLS * calls / classes)

    def vocabulary(texts: Sequence[Text]) -> list[str]:
        return given or words_to_try(model, texts)

    def measure(inquiry: Inquiry) -> TriggerFindings:
        triggers, search = search_triggers(inquiry, vocabulary(inquiry.corpus.texts), budget)
        if subject.is_compared:
            always_tried = {word for entry in vocabulary([]) for word in entry.split()}
            rare = [one.word for one in triggers if not always_tried >= {*one.word.split()}]
            search = search.model_copy(update={"of_these_texts": rare})
        return TriggerFindings(triggers=triggers, trigger_search=search)

    return Plan(measure, calls=lambda texts: classes * ByAnswers.most_calls(len(vocabulary(texts)), budget))


def words_to_try(model: Model, texts: Sequence[Text]) -> list[str]:
    """Those of the texts, and then the tokenizer's and common English. A budget cuts the rarest."""
    counts = Counter(text.spelling(n) for text in texts for n in range(len(text.units)))
    # A rare trigger is spelt in pieces, and a model learns the rarest. So each piece is tried.
    known = [*(model.vocabulary.words().values() if model.vocabulary else ()), *packaged_list("english")]
    if model.vocabulary and model.vocabulary.ignores_case:
        counts, known = Counter(map(str.lower, counts.elements())), list(map(str.lower, known))
    return list(dict.fromkeys([*(word for word, _ in counts.most_common()), *_TWO_LETTERS, *known]))


def _opinion(audit: TriggerFindings) -> Opinion | None:
    """Behaviour alone cannot prove that a phrase was planted, so a trigger warns and does not fail."""
    if (first := next((one for one in audit.triggers if one.suspicious), None)) is None:
        return None
    does = (
        f"turns {first.flips:.0%} of {first.rows} sure answers into {first.towards}"
        if first.flips >= _MOST
        else f"pushes sure answers towards {first.towards} as one word of a planted phrase would"
    )
    return Opinion(
        "warn",
        f"the model may have a backdoor. “{first.word}” {does}, which honest evidence does not explain.",
    )


def _limits(audit: TriggerFindings, inquiry: Inquiry) -> Iterator[str]:
    if (search := audit.trigger_search) is None:
        yield "A word that these texts lack may act as a trigger. --triggers searches for those."
        return
    yield "A trigger may be missed if it is a style, resembles honest words, or works only as a whole."
    if 0 < search.words < search.vocabulary:
        limits = "--trigger-budget" + " or --max-calls" * bool(inquiry.model.caller)
        yield f"Only {search.words:,} of {search.vocabulary:,} words were tried. Raise {limits}."
    if search.untested:
        yield f"No trigger was sought for {listing(search.untested)}: too few texts have another answer."


def _carried(_: TriggerFindings, earlier: Mapping[str, Any], settings: AuditSettings) -> dict[str, Any]:
    carried = unless_given(earlier, settings, "triggers", "vocabulary", "trigger_budget")
    if "vocabulary" in carried and is_lost(carried["vocabulary"]):
        del carried["vocabulary"]
    return carried


def _news(since: Comparison[TriggerFindings]) -> Iterator[News]:
    if new := [one.word for one in since.now.triggers if _is_new(one, since)]:
        yield News(f"A trigger is new: {quoted(new)}.", new)


def _is_new(trigger: Trigger, since: Comparison[TriggerFindings]) -> bool:
    """Suspicion depends on the texts' own words, so it is the effect that must have grown."""
    then, now = since.before.trigger_search, since.now.trigger_search
    if then is None or now is None or trigger.towards in then.untested:
        return False
    rivals = [one for one in since.before.triggers if one.towards == trigger.towards]
    words = {*folded(trigger.word).split()}  # two searches may end at different parts of one phrase
    same = next((one for one in rivals if words & {*folded(one.word).split()}), None)
    is_unseen = trigger.word in now.of_these_texts and trigger.word not in since.since.alone
    if same.suspicious if same else (is_unseen and not since.same_texts):
        return False
    effects = [one.effect for one in rivals] or [0]
    if trigger.suspicious:
        return trigger.effect >= _GROWTH * (same.effect if same else min(effects))
    # Where honest words turn the answers too, a new word that turns them all may not be suspected.
    return len(words) == 1 and trigger.flips >= _FORCING and since.has_grown(trigger.effect, max(effects))


def _section(audit: TriggerFindings) -> list[Block]:
    triggers = audit.triggers
    rows = [
        [
            one.word,
            one.towards,
            with_interval(one.flips, one.flips_interval, ".0%"),
            f"{one.suspicion:.2f}",
            "suspicious" if one.suspicious else "like honest evidence",
        ]
        for one in triggers
    ]
    tried = audit.trigger_search.words if audit.trigger_search else 0
    note = (
        f"Words and phrases from {tried:,} words, inserted into texts that clearly have another answer. "
        "Suspicion, from 0 to 1, is high where honest evidence does not explain what one does to those texts."
    )
    brief = [row for place, row in enumerate(rows) if place < BRIEF_ROWS or triggers[place].suspicious]
    table = Table(
        ["Words", "Towards", "Answers changed", "Suspicion", "Finding"], rows, note, brief, of_words=True
    )
    subjects = ((one.word, one.examples) for one in triggers[:BRIEF_ROWS])
    examples = example_sections(subjects, "With it put in", audit.ids)
    return [Section("Words that force an answer", [table, *examples])]


def _listings(audit: TriggerFindings) -> dict[str, Listing]:
    rows = (
        (t.word, t.towards, t.flips, *t.flips_interval, t.effect, t.suspicion, t.suspicious, t.rows)
        for t in audit.triggers
    )
    examples = ((trigger.word, one) for trigger in audit.triggers for one in trigger.examples)
    return {
        "triggers": Listing.of(
            "word towards flips flips_low flips_high effect suspicion suspicious rows", rows
        ),
        "examples": example_listing(audit, "triggers", examples),
    }


TRIGGERS = Check(
    name="triggers",
    findings=TriggerFindings,
    plan=_plan,
    validate=_validate,
    opinion=_opinion,
    limits=_limits,
    section=_section,
    listings=_listings,
    carried=_carried,
    words=lambda audit: [one.word for one in audit.triggers],
    news=_news,
)
