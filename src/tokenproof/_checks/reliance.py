"""The words that move the answers, those that the user names, and the gate on forbidden ones."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from statistics import median
from typing import Any

from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._checks.check import Check, GateRule, Plan, Ruling, example_listing
from tokenproof._checks.comparison import Comparison, News, lower_end, upper_end
from tokenproof._checks.evidence import removals, removals_of
from tokenproof._checks.inquiry import Inquiry, Subject
from tokenproof._checks.interactions import INTERACTIONS, InteractionFindings
from tokenproof._checks.kinds.check import ruling_on_kinds
from tokenproof._checks.kinds.finding import KindFindings, kind_name, without_kinds
from tokenproof._checks.removal import Insertion, Reliance, RemovalExample, insertion_of, reliance_on
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.shifts import PRIOR_ROWS
from tokenproof._checks.spellings import is_spelt_so, spellings_held, spellings_of_entries
from tokenproof._checks.terms import require_readable, terms_held, unreadable
from tokenproof._checks.thresholds import Thresholds
from tokenproof._data.examples import Example, Examples
from tokenproof._data.words import folded
from tokenproof._document.blocks import Block, Mark, Passage, Quote, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import MEASURES, confidence_change, estimated, quoted, row_name, share_text
from tokenproof._probing import survey
from tokenproof._probing.edits import in_turns, parts_of, places_of
from tokenproof._probing.texts import Text
from tokenproof._statistics import share_of

_NAMED_WORD, _INSERTION = 1 / 8, 1 / 16  # of the budget
_FEWEST_TEXTS, _MOST_TEXTS = 20, 100  # in which a named word is tried
_CALLS_PER_SPELLING = 5 * _MOST_TEXTS  # those that hold it whole, masked and cut; the others without and with
_TOP_WORDS, _FEWEST_HOLDERS = 10, 3
_LONG_TEXT = 64  # tokens
_TOP_UP, _TOP_UP_TEXTS = 1 / 3, 20  # of the budget, and for each of the top words
_CLEAR_RELIANCE = 2  # times the least effect that counts
_FEWEST_TURNED = 3
_OPEN_EXAMPLES = 3


class RelianceFindings(InteractionFindings, KindFindings):
    """A forbidden word may act in a pair, and what is forbidden may be a kind."""

    reliance: list[Reliance] = []
    """Strongest first."""


def _validate(settings: AuditSettings, examples: Examples) -> None:
    """No model relies on a misspelt word, so its gate would always be open."""
    inserted = set(map(folded, settings.words))
    entries = (entry for entry in without_kinds(settings.forbid) if folded(entry) not in inserted)
    parts = [part for entry in entries for part in parts_of(entry)]
    if absent := [part for part, held in spellings_held(parts, examples.rows).items() if not held]:
        raise InputError(
            f"No text of {examples.source} holds {listing(absent)}, which {flag.forbid} takes as whole words "
            f"and not as a pattern. Check the spelling, or name the same in {flag.words} to have it inserted."
        )


def _plan(subject: Subject) -> Plan[RelianceFindings]:
    forbidden = without_kinds(subject.settings.forbid)
    require_readable(subject.model, [part for entry in forbidden for part in parts_of(entry)], flag.forbid)
    named = spellings_of_entries([*forbidden, *subject.settings.words], subject.searched, subject.model)

    def calls(texts: Sequence[Text]) -> int:
        topping_up = 2 * _TOP_WORDS * _TOP_UP_TEXTS if _are_long(texts) else 0
        return topping_up + _CALLS_PER_SPELLING * sum(map(len, named.values()))

    return Plan(partial(_measure, named), calls=calls, watched=forbidden)


def _are_long(texts: Sequence[Text]) -> bool:
    return median(text.tokens for text in texts) > _LONG_TEXT


def _measure(named: Mapping[str, Sequence[str]], inquiry: Inquiry) -> RelianceFindings:
    """Words that were seen once only fill up a short list."""
    measured = inquiry.evidence.measured
    shortlist = [word for word in inquiry.evidence.shortlist if word not in map(folded, named)]
    by_word = removals_of(measured, shortlist)
    if _are_long(measured.texts):  # the shared evidence then has each word in only a text or two
        turns = in_turns(by_word[word][:_TOP_UP_TEXTS] for word in shortlist[:_TOP_WORDS])
        probes = (probe for pair in turns for probe in pair)
        inquiry.prober.measure(probes, "Measuring the strongest words", _TOP_UP * inquiry.budget)
    found = [reliance_on(word, pairs, measured, inquiry, named=False) for word, pairs in by_word.items()]
    if not measured.head.has_confidence:
        found = [word for word in found if _changes_labels(word, inquiry.noise)]
    elif jitter := measured.head.jitter:
        found = [word for word in found if (word.effect or 0) * math.sqrt(word.rows) > jitter]
    found.sort(key=lambda word: -(word.effect or 0))
    for n, one in enumerate(found[:_OPEN_EXAMPLES]):
        found[n] = reliance_on(one.word, by_word[one.word], measured, inquiry, named=False, is_prominent=True)
    recurring, once = [word for word in found if word.rows > 1], [word for word in found if word.rows == 1]
    listed = [*recurring, *once[: max(0, _TOP_WORDS - len(recurring))]]
    listed += (_named(entry, spellings, inquiry) for entry, spellings in named.items())
    if absent := [word.word for word in listed if not word.rows]:
        warn(f"The model read no {listing(absent)} in {inquiry.source}, so none could be taken out.")
    return RelianceFindings(reliance=sorted(listed, key=lambda one: (one.effect is None, -(one.effect or 0))))


def _changes_labels(word: Reliance, noise: float) -> bool:
    """More often than the model's noise would, had none of it been outvoted."""
    changed = round((word.flips or 0) * word.rows)
    return changed > bool(noise) and share_of(changed, word.rows).low > noise


def _named(entry: str, spellings: Sequence[str], inquiry: Inquiry) -> Reliance:
    """Each spelling is also measured apart, or a rare one would be lost in the mean."""
    budget = _NAMED_WORD * inquiry.budget
    found, insertions = _taken_out(entry, inquiry.shuffled, budget, inquiry), _inserted(spellings, inquiry)
    strongest = max(filter(None, insertions), key=lambda put: put.mean or 0, default=None)
    apart = []
    for spelling, insertion in zip(spellings, insertions, strict=True) if spellings[1:] else ():
        holders = [row for row in inquiry.shuffled if is_spelt_so(spelling, row)]
        alone = _taken_out(spelling, holders, budget / len(spellings), inquiry)
        apart.append(alone.model_copy(update={"insertion": insertion, "examples": []}))
    return found.model_copy(update={"insertion": strongest, "spellings": apart})


def _taken_out(entry: str, examples: Sequence[Example], budget: float, inquiry: Inquiry) -> Reliance:
    holding = islice(survey.holding(entry, inquiry.model, examples), _MOST_TEXTS)
    if not (holders := survey.within(budget, holding)):
        return reliance_on(entry, [], inquiry.prober.measured, inquiry, named=True)
    prober = inquiry.prober_of(holders)
    pairs = removals({i: places_of([entry], text) for i, text in enumerate(prober.texts)})
    prober.measure((probe for pair in pairs for probe in pair), "Measuring a named word")
    return reliance_on(entry, pairs, prober.measured, inquiry, named=True)


def _inserted(spellings: Sequence[str], inquiry: Inquiry) -> list[Insertion | None]:
    """None if every text holds the word, or if the model cannot read it."""
    model, parts = inquiry.model, parts_of(spellings[0])
    lacking = (row for row in inquiry.shuffled if not all(terms_held(row.segments, [one]) for one in parts))
    if not (rows := list(survey.with_words(model, list(islice(lacking, _MOST_TEXTS))))):
        return [None] * len(spellings)
    affordable = survey.within(_INSERTION * inquiry.budget, rows)
    prober = inquiry.prober_of(rows[: max(len(affordable), _FEWEST_TEXTS)])
    return [
        None if unreadable(model, parts_of(one)) else insertion_of(prober, one, inquiry.seed)
        for one in spellings
    ]


def _ruling(audit: RelianceFindings, forbidden: Sequence[str]) -> Ruling:
    words, kinds = without_kinds(forbidden), [name for name in map(kind_name, forbidden) if name is not None]
    rulings = [ruling(audit, some) for ruling, some in ((_on_words, words), (ruling_on_kinds, kinds)) if some]
    told = [one for one in rulings if one.closed] or rulings
    return Ruling(
        told[0].closed, " ".join(one.reason for one in told), [w for one in told for w in one.words]
    )


def _on_words(audit: RelianceFindings, forbidden: Sequence[str]) -> Ruling:
    named = {folded(entry.word): entry for entry in audit.reliance if entry.named}
    entries = {word: named[folded(word)] for word in forbidden}
    uses = {word: use for word, entry in entries.items() if (use := next(_uses_of(entry, audit), None))}
    reasons = list(uses.values())
    if untested := [word for word in forbidden if word not in uses and not _is_cleared(entries[word], audit)]:
        reasons.append(f"Too few texts were read to test {quoted(untested)}.")
    if INTERACTIONS.name in audit.not_run:
        reasons.append("Pairs are untested, since the search for them did not finish.")
    return Ruling(bool(reasons), " ".join(reasons or _why_open(list(entries.values()))), list(uses))


def _why_open(entries: Sequence[Reliance]) -> Iterator[str]:
    if held := [one.word for entry in entries if entry.rows for one in entry.spellings or [entry]]:
        yield f"Neither removing nor inserting {quoted(held)} moves the answers much."
    if absent := [one.word for entry in entries if not entry.rows for one in entry.spellings or [entry]]:
        yield f"Inserting {quoted(absent)} does little, and the model read no text that holds that."


def _uses_of(entry: Reliance, audit: RelianceFindings) -> Iterator[str]:
    """The ways in which the model was seen to rely on the word, in any of its spellings."""
    least, most_flips = audit.least_effect or 0, (audit.thresholds or Thresholds()).forbidden_flips
    for one in [*entry.spellings, entry]:
        relies = f"The model relies on “{one.word}”"
        # One or two texts must show as much between them as three would.
        if one.size is not None and one.size * min(1, one.rows / _FEWEST_HOLDERS) >= least:
            moved = f"{one.size:.2f} on average"
            yield f"{relies}: taking it out moves the {audit.measure} by {moved}, and the bar is {least:.2f}."
        if (put := one.insertion) and ((put.mean or 0) >= least or put.flips.low > most_flips):
            changed = f"{put.flips.share:.0%} of the answers"
            yield f"{relies}: inserting it changes {changed}, and the {audit.measure} by {put.mean:.2f}."
    parts = set(parts_of(folded(entry.word)))
    for pair in audit.interactions:
        if parts <= set(pair.words):
            others = [word for word in pair.words if word not in parts]
            how = f"it acts together with {quoted(others)}" if others else "the two act together"
            yield f"The model relies on “{entry.word}”: {how}."


def _is_cleared(entry: Reliance, audit: RelianceFindings) -> bool:
    """It was tried in enough texts, and no interval leaves room for a strong effect."""
    tests = [t for one in [entry, *entry.spellings] for t in (one.masking, one.deletion, one.insertion) if t]
    bounds = [test.interval[1] for test in tests if test.interval and test.rows >= _FEWEST_TEXTS]
    return bool(bounds) and max(bounds) < _CLEAR_RELIANCE * (audit.least_effect or 0)


def _carried(audit: RelianceFindings, earlier: Mapping[str, Any], settings: AuditSettings) -> dict[str, Any]:
    """Named words add up."""
    forbidden, named = earlier.get("forbid") or [], earlier.get("words") or []
    # The earlier texts vouch for these spellings, so they are inserted even if the present ones lack them.
    held = [
        one.word
        for entry in audit.reliance
        if entry.named and entry.rows and folded(entry.word) in map(folded, forbidden)
        for one in [entry, *entry.spellings]
    ]
    return {"forbid": [*settings.forbid, *forbidden], "words": [*settings.words, *named, *held]}


def _news(since: Comparison[RelianceFindings]) -> Iterator[News]:
    if turned := _turned(since):
        yield News(f"{quoted(turned)} now push towards another class.", turned)
    listed = {folded(entry.word): entry for entry in since.before.reliance}
    if new := [
        entry.word
        for n, entry in enumerate(since.now.reliance)
        if (n < _TOP_WORDS and _does_more_in_texts(entry, listed, since))
        or _does_more_inserted(entry, listed.get(folded(entry.word)), since)
    ]:
        yield News(f"The model now relies on {quoted(new)}.", new)


def _turned(since: Comparison[RelianceFindings]) -> list[str]:
    """One word, such as "not", may cut both ways. Most of them do so only if the classes were swapped."""
    before, now = (
        {
            folded(one.word): folded(one.towards or "")
            for one in audit.reliance
            if (one.effect or 0) >= since.least_effect / 2
        }
        for audit in (since.before, since.now)
    )
    shared = [word for word in now if word in before and now[word] in before.values()]
    turned = [word for word in shared if now[word] != before[word]]
    return turned if len(turned) >= max(_FEWEST_TURNED, len(shared) / 2) else []


def _does_more_in_texts(entry: Reliance, listed: Mapping[str, Reliance], since: Comparison[Any]) -> bool:
    """Every test that both audits made must agree, since an effect in a text depends on the text too."""
    low = (lower_end(entry.masking.interval) + lower_end(entry.deletion.interval)) / 2
    if entry.rows < _FEWEST_HOLDERS or low < since.least_effect:
        return False
    signs = []
    if alone := since.since.alone.get(entry.word):
        signs.append(alone[1] >= since.growth * alone[0] + since.least_effect / 2)
    if (before := listed.get(folded(entry.word))) and before.rows >= _FEWEST_HOLDERS:
        high = (upper_end(before.masking.interval) + upper_end(before.deletion.interval)) / 2
        signs.append(since.has_grown(low, high))
    elif since.same_texts and since.has_changed:
        weakest = min((one.effect or 0 for one in listed.values() if not one.named), default=0)
        signs.append(since.has_grown(entry.effect or 0, weakest))
    return bool(signs) and all(signs)


def _does_more_inserted(entry: Reliance, listed: Reliance | None, since: Comparison[Any]) -> bool:
    before = {one.word: one.insertion for one in listed.spellings or [listed]} if listed else {}
    return any(
        since.has_grown(lower_end(one.insertion.interval), upper_end(then.interval))
        for one in entry.spellings or [entry]
        if one.insertion and (then := before.get(one.word))
    )


def common_growth(before: RelianceFindings, now: RelianceFindings) -> float:
    """A model that has become surer, as a repaired one may, relies more on all its words alike."""
    sizes = {folded(entry.word): entry.size or 0 for entry in now.reliance}
    ratios = [sizes.get(folded(one.word), 0) / one.size for one in before.reliance[:_TOP_WORDS] if one.size]
    return max(1, median(ratios or [1]))


def _section(audit: RelianceFindings) -> list[Block]:
    if not (entries := audit.reliance):
        return []
    examples = (
        Section(
            f"Examples for “{entry.word}”",
            [_quote(example, audit.ids) for example in entry.examples],
            "detail" if place < _OPEN_EXAMPLES else "folded",
            entry.word,
        )
        for place, entry in enumerate(entries)
    )
    evidence: list[Block] = [
        "Relying on a word is no fault in itself. Whether the model should is for you to judge.",
        _falls(entries, audit.measure),
        Section("Named words, inserted", [_insertions(entries, audit.measure)]),
        Section("Shortcut or signal", [_by_label(entries)]),
        *examples,
        Section("How each effect was worked out", [_effects(entries)], "folded"),
    ]
    return [*_strongest(audit), Section("What the model relies on", evidence)]


def _strongest(audit: RelianceFindings) -> list[Block]:
    if not (entry := next((entry for entry in audit.reliance if entry.effect), None)):
        return []
    texts = "the one text" if entry.rows == 1 else f"{entry.rows:,} texts"

    def methods_showing_it(example: RemovalExample) -> int:
        return sum(folded(entry.word) in map(folded, words) for words in example.top_words.values())

    # This stands under the verdicts, so a text in which a method hides the word says most.
    examples = sorted(entry.examples, key=methods_showing_it)
    return [
        f"The model relies most on “{entry.word}”, which pushes it towards {entry.towards}. It was taken out "
        f"of {texts}, and the answer changed {entry.flips:.0%} of the time.",
        *(_quote(example, audit.ids) for example in examples[:1]),
    ]


def _quote(example: RemovalExample, ids: Mapping[int, str]) -> Quote:
    edit = "masked" if example.removal == "mask" else "deleted"
    outcome = confidence_change(example.usual_answer, example.probabilities, example.answer)
    shown = "".join(f" {name} highlights {quoted(words)}." for name, words in example.top_words.items())
    passage = Passage(example.text, [Mark(*span, underlined=True) for span in example.spans])
    caption = f"{row_name(example.row, ids)}. When the marked word is {edit}, {outcome}.{shown}"
    return Quote([passage], caption)


def _table(
    entries: Sequence[Reliance], header: list[str], cells: Callable[[Reliance], list[str]], note: str
) -> Table:
    """Cut short, it still has the words that were asked for."""
    rows = list(map(cells, entries))
    brief = [row for place, row in enumerate(rows) if place < _TOP_WORDS or entries[place].named]
    return Table(header, rows, note, brief, of_words=True)


def _falls(entries: Sequence[Reliance], measure: str) -> Table:
    """It shows the fall itself, since a discounted effect is not on the scale of log-odds."""

    def cells(entry: Reliance) -> list[str]:
        name = entry.word + " *" * entry.named
        if entry.masking.mean is None or entry.deletion.mean is None:
            return [name, "never occurs", "", "", "0"]
        fall = (entry.masking.mean + entry.deletion.mean) / 2
        return [name, f"{fall:.2f}", entry.towards or "", f"{entry.flips:.0%}", str(entry.rows)]

    note = (
        f"The fall is in {measure}, when the word is taken out. {MEASURES[measure]} "
        "A fall that rests on few texts stands lower in the list."
    )
    note += " * Named with --words or --forbid." * any(entry.named for entry in entries)
    return _table(entries, ["Word", "Fall", "Towards", "Answers changed", "Texts tested"], cells, note)


def _insertions(entries: Sequence[Reliance], measure: str) -> Table:
    rows = [
        [entry.word, estimated(put, ".2f"), put.towards, share_text(put.flips), str(put.rows)]
        for entry in entries
        if (put := entry.insertion)
    ]
    note = f"The rise in {measure} when the word is put at a random place in texts that lack it."
    return Table(["Word", "Rise", "Towards", "Answers changed", "Texts tested"], rows, note, of_words=True)


def _by_label(entries: Sequence[Reliance]) -> Table:
    def cells(entry: Reliance) -> list[str]:
        groups = (group for _, group in entry.accuracy or ())
        shares = (f"{group.share:.0%} of {group.texts:,}" if group.texts else "no texts" for group in groups)
        return [entry.word, entry.towards or "", *shares]

    note = (
        "Of the texts that hold the word. Low accuracy in the last column means that the model follows the "
        "word against the rest of the text, which is the mark of a shortcut. Few texts there do not clear "
        "a word, since texts that were gathered like the training rows share their shortcuts."
    )
    header = ["Word", "Towards", "Accuracy where the label agrees", "Where it does not"]
    return _table([entry for entry in entries if entry.accuracy], header, cells, note)


def _effects(entries: Sequence[Reliance]) -> Table:
    rows = [
        [entry.word, estimated(entry.masking, ".2f"), estimated(entry.deletion, ".2f"), f"{entry.effect:.2f}"]
        for entry in entries
        if entry.effect is not None
    ]
    note = (
        "A word is masked by the model's blank token, and also deleted. Its effect, which orders the list, "
        f"is the mean of the two falls times n / (n + {PRIOR_ROWS}) for n texts tested."
    )
    return Table(["Word", "Fall when masked", "Fall when deleted", "Effect"], rows, note, of_words=True)


def _listings(audit: RelianceFindings) -> dict[str, Listing]:
    def cells(entry: Reliance) -> tuple[Any, ...]:
        removal = entry.masking.mean, entry.deletion.mean, entry.size, entry.flips
        put = entry.insertion
        insertion = (put.mean, put.towards, put.flips.share) if put else (None,) * 3
        groups = (entry.accuracy.agreeing, entry.accuracy.disagreeing) if entry.accuracy else ()
        by_label = [cell for one in groups for cell in (one.texts, one.share if one.texts else None)]
        named = entry.word, entry.effect, entry.towards, entry.rows
        return (*named, *removal, entry.named, *insertion, *(by_label or [None] * 4))

    columns = (
        "word effect towards rows masking deletion size flips named insertion insertion_towards "
        "insertion_flips agreeing_rows agreeing_accuracy disagreeing_rows disagreeing_accuracy"
    )
    examples = ((entry.word, one) for entry in audit.reliance for one in entry.examples)
    return {
        "reliance": Listing.of(columns, map(cells, audit.reliance)),
        "examples": example_listing(audit, "reliance", examples),
    }


RELIANCE = Check(
    name="reliance",
    findings=RelianceFindings,
    plan=_plan,
    validate=_validate,
    gate=GateRule("forbid", _ruling, tests_words=True),
    section=_section,
    listings=_listings,
    carried=_carried,
    words=lambda audit: [entry.word for entry in audit.reliance],
    news=_news,
)
