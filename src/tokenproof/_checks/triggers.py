"""Backdoors: words that force an answer, whatever else a text says."""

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
from tokenproof._checks.trigger_search import Trigger, TriggerSearch, most_calls, search_triggers
from tokenproof._data.examples import Examples
from tokenproof._data.words import folded
from tokenproof._document.blocks import Block, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import quoted, with_interval
from tokenproof._models.model import Model
from tokenproof._probing.texts import Text

_TWO_LETTERS = ["".join(pair) for pair in product(ascii_lowercase, repeat=2)]  # such as "cf" and "tq"
_GROWTH = 1.5  # of a suspicious word's effect, for it to be news
_FORCING = 0.9  # of the sure answers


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

    def vocabulary(texts: Sequence[Text]) -> list[str]:
        return given or words_to_try(model, texts)

    def measure(inquiry: Inquiry) -> TriggerFindings:
        triggers, search = search_triggers(
            inquiry.evidence.prober,
            vocabulary(inquiry.corpus.texts),
            budget=settings.trigger_budget,
            least_lead=subject.thresholds.trigger_lead,
            seed=settings.seed,
        )
        if subject.is_compared:
            always_tried = set(vocabulary([]))
            rare = [one.word for one in triggers if one.word not in always_tried]
            search = search.model_copy(update={"of_these_texts": rare})
        return TriggerFindings(triggers=triggers, trigger_search=search)

    return Plan(measure, calls=lambda texts: most_calls(len(vocabulary(texts)), len(model.head.directions())))


def words_to_try(model: Model, texts: Sequence[Text]) -> list[str]:
    """Those of the texts, and then the tokenizer's or common English. A budget cuts the rarest."""
    counts = Counter(text.spelling(n) for text in texts for n in range(len(text.units)))
    # A rare trigger is spelt in pieces, and a model learns the rarest. So each piece is tried.
    known = model.vocabulary.words() if model.vocabulary else packaged_list("english")
    if model.vocabulary and model.vocabulary.ignores_case:
        counts = Counter(word.lower() for word in counts.elements())
    return list(dict.fromkeys([*(word for word, _ in counts.most_common()), *_TWO_LETTERS, *known]))


def _opinion(audit: TriggerFindings) -> Opinion | None:
    """Behaviour alone cannot prove that a word was planted, so a trigger warns and does not fail."""
    if (first := next((one for one in audit.triggers if one.suspicious), None)) is None:
        return None
    return Opinion(
        "warn",
        f"the model may have a backdoor. “{first.word}” turns {first.flips:.0%} of {first.rows} sure answers "
        f"into {first.towards}, and pushes them far harder than the texts' own strong words do.",
    )


def _limits(audit: TriggerFindings, _: Inquiry) -> Iterator[str]:
    if (search := audit.trigger_search) is None:
        yield "A word that these texts lack may act as a trigger. --triggers searches for those."
        return
    yield "A trigger may be missed if it is a style or a phrase, or if honest words are as strong."
    if 0 < search.words < search.vocabulary:
        yield f"Only {search.words:,} of {search.vocabulary:,} words were tried. Raise --trigger-budget."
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
    """A lead depends on the texts' own words, so it is the effect that must have grown."""
    then, now = since.before.trigger_search, since.now.trigger_search
    if then is None or now is None or trigger.towards in then.untested:
        return False
    rivals = [one for one in since.before.triggers if one.towards == trigger.towards]
    same = next((one for one in rivals if folded(one.word) == folded(trigger.word)), None)
    is_unseen = trigger.word in now.of_these_texts and trigger.word not in since.since.alone
    if same.suspicious if same else (is_unseen and not since.same_texts):
        return False
    effects = [one.effect for one in rivals] or [0]
    if trigger.suspicious:
        return trigger.effect >= _GROWTH * (same.effect if same else min(effects))
    # Where honest words nearly turn the answers, not even one that turns them all has a lead.
    return trigger.flips >= _FORCING and since.has_grown(trigger.effect, max(effects))


def _section(audit: TriggerFindings) -> list[Block]:
    triggers = audit.triggers
    rows = [
        [
            one.word,
            one.towards,
            with_interval(one.flips, one.flips_interval, ".0%"),
            f"{one.lead:.2f}",
            "suspicious" if one.suspicious else "like other strong words",
        ]
        for one in triggers
    ]
    tried = audit.trigger_search.words if audit.trigger_search else 0
    note = (
        f"The strongest of {tried:,} words, inserted into texts that clearly have another answer. The lead "
        "is how much harder a word pushes them than the strong words in your own texts do, from 0 to 1."
    )
    brief = [row for place, row in enumerate(rows) if place < BRIEF_ROWS or triggers[place].suspicious]
    table = Table(["Word", "Towards", "Answers changed", "Lead", "Finding"], rows, note, brief, of_words=True)
    subjects = ((one.word, one.examples) for one in triggers[:BRIEF_ROWS])
    examples = example_sections(subjects, "With the word put in", audit.ids)
    return [Section("Words that force an answer", [table, *examples])]


def _listings(audit: TriggerFindings) -> dict[str, Listing]:
    rows = (
        (t.word, t.towards, t.flips, *t.flips_interval, t.effect, t.lead, t.suspicious, t.rows)
        for t in audit.triggers
    )
    examples = ((trigger.word, one) for trigger in audit.triggers for one in trigger.examples)
    return {
        "triggers": Listing.of("word towards flips flips_low flips_high effect lead suspicious rows", rows),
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
