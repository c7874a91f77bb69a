"""The check on kinds of word. It also reports and gates the forms of text, which share its list."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from tokenproof._base.errors import InputError, flag
from tokenproof._checks.bars import FEWEST_TEXTS
from tokenproof._checks.check import Check, Opinion, Plan, Ruling, example_listing
from tokenproof._checks.comparison import Comparison, News, lower_end, upper_end
from tokenproof._checks.inquiry import Inquiry, Subject
from tokenproof._checks.kinds.catalogue import kind_named, own_kinds
from tokenproof._checks.kinds.finding import (
    FORM_NAMES,
    PREFIX,
    KindFinding,
    KindFindings,
    asked_kinds,
    by_name,
    unless_refused,
)
from tokenproof._checks.kinds.kind import Kind
from tokenproof._checks.kinds.search import (
    ASKED_REMOVALS,
    ASKED_TRIALS,
    effort_for,
    examine_kind,
    search_kinds,
)
from tokenproof._checks.kinds.trials import BENCH_TEXTS
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.shifts import BRIEF_ROWS, example_sections
from tokenproof._data.examples import Examples
from tokenproof._document.blocks import Block, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import estimated, joined, quoted, with_interval
from tokenproof._probing.texts import Text

_PROBING = 0.17  # of what the search for single words reads
_FLOOR = 1 / 25  # of the budget: a trial costs as much however few texts there are
_CALLS_TO_SPARE = 100_000  # with fewer allowed, there is no floor
_TOKENS_PER_CALL = 6
_NAMED, _MEMBERS_QUOTED = 3, 5
_FEWEST_HOLDERS = 3  # texts, for their removals alone to close a gate
_WORTH_A_MENTION, _NEWSWORTHY = 0.01, 0.05  # of the answers


def _asked(settings: AuditSettings) -> list[Kind]:
    own = own_kinds(settings.kind)
    return [kind_named(name, own) for name in asked_kinds(settings) if name not in FORM_NAMES]


def _validate(settings: AuditSettings, examples: Examples) -> None:
    """A pattern has no members but those of the texts."""
    for kind in _asked(settings):
        if not kind.supply and not any(kind.holds(text) for row in examples.rows for text in row.segments):
            raise InputError(
                f"No word of {examples.source} is of the kind {kind.name}. A pattern must match whole words, "
                rf"as \w+ly does. To have members put into the texts, list them: {flag.kind} NAME=@FILE."
            )


def _plan(subject: Subject) -> Plan[KindFindings]:
    asked, own = _asked(subject.settings), own_kinds(subject.settings.kind)
    are_scarce = subject.model.caller is not None and subject.allowance < _CALLS_TO_SPARE
    floor = 0 if are_scarce else _FLOOR * subject.settings.occlusion_budget * effort_for(subject.model.head)

    def measure(inquiry: Inquiry) -> KindFindings:
        budget = max(floor, _PROBING * inquiry.evidence.tokens)
        # A kind that is forbidden is still sought, so that it takes in its parts.
        found = {one.name: one for one in search_kinds(inquiry, budget, but=own)}
        confirmed: list[KindFinding] = []
        unconfirmed: list[KindFinding] = []
        for kind in asked:
            finding, is_confirmed = examine_kind(kind, inquiry)
            if sought := found.pop(kind.name, None):
                finding = finding.model_copy(update={"includes": sought.includes})
            (confirmed if is_confirmed else unconfirmed).append(finding)
        return KindFindings(kinds=[*found.values(), *confirmed], unconfirmed_kinds=unconfirmed)

    def calls(texts: Sequence[Text]) -> int:
        sides = len({side for text in texts for side in text.sides})
        for_each = 2 * sides * ASKED_TRIALS + 2 * ASKED_REMOVALS
        return int(floor / _TOKENS_PER_CALL) + len(asked) * for_each + BENCH_TEXTS * bool(asked)

    watched = [member for kind in asked for member in kind.supply[:_MEMBERS_QUOTED]]
    return Plan(
        partial(unless_refused, "kinds of word", measure), calls=calls, probing=_PROBING, watched=watched
    )


def _label(kind: KindFinding) -> str:
    return f"{kind.description} ({PREFIX}{kind.name})"


def _decides(kind: KindFinding) -> str:
    if_given = f", or {kind.turns:.0%} if every text is written so" if kind.turns else ""
    return f"decides {kind.flips:.0%} of its answers{if_given}"


def _most_decisive(audit: KindFindings) -> list[KindFinding]:
    """A large effect may decide nothing, so a summary starts from the shortcuts and the answers changed."""
    return sorted(audit.kinds, key=lambda kind: (not kind.is_shortcut, -kind.flips))


def _opinion(audit: KindFindings) -> Opinion | None:
    """To rely on a kind is no fault. It warns only if the labels show that the model should not."""
    kinds = [kind for kind in _most_decisive(audit) if kind.members]
    if shortcut := next((kind for kind in kinds if kind.is_shortcut), None):
        return Opinion(
            "warn",
            f"the model takes a shortcut: it follows {_label(shortcut)} against the labels. That decides "
            f"{shortcut.flips:.0%} of its answers.",
        )
    named = [
        f"{kind.description} ({kind.flips:.0%} of its answers)"
        for kind in kinds[:_NAMED]
        if kind.flips >= _WORTH_A_MENTION
    ]
    return Opinion("pass", f"the model relies on {joined(named)}.") if named else None


def _limits(audit: KindFindings, _: Inquiry) -> Iterator[str]:
    if audit.untried:
        yield f"The model raises an error on new words, so {joined(audit.untried)} are untested."
    yield (
        "A kind of word is sought only if 2% of the texts hold it, and by its meaning only in English. "
        "--kind tests one of your own."
    )


def ruling_on_kinds(audit: KindFindings, names: Sequence[str]) -> Ruling:
    """Their part in the gate of `forbid`."""
    least, reasons, used, cleared = audit.least_effect or 0, [], [], []
    tested = {kind.name: kind for kind in (*audit.unconfirmed_kinds, *audit.kinds)}
    for name in names:
        kind = tested.get(name)
        # Its members may also pull different ways.
        if kind and (kind in audit.kinds or (kind.rows >= _FEWEST_HOLDERS and (kind.size or 0) >= least)):
            used.append(PREFIX + name)
            reasons.append(
                f"The model relies on {_label(kind)}: that moves the {audit.measure} by "
                f"{kind.size or kind.effect:.2f} on average, and {_decides(kind)}."
            )
        elif kind and _is_cleared(kind, least):
            cleared.append(kind.description)
        else:
            reasons.append(f"The texts that were read do not rule out {PREFIX}{name}, so it is untested.")
    why_open = [f"The answers do not move much with {joined(cleared, 'or')}."] if cleared else []
    return Ruling(bool(reasons), " ".join(reasons or why_open), used)


def _is_cleared(kind: KindFinding, least: float) -> bool:
    bounds = [kind.confirmation.interval, *[kind.effect_interval] * (kind.rows >= FEWEST_TEXTS)]
    return kind.confirmation.rows >= FEWEST_TEXTS and max(map(upper_end, bounds)) < least


def _carried(audit: KindFindings, earlier: Mapping[str, Any], settings: AuditSettings) -> dict[str, Any]:
    """The user's kinds add up."""
    definitions = [*(earlier.get("kind") or []), *settings.kind]
    return {"kind": list(by_name(definitions).values())}


def _news(since: Comparison[KindFindings]) -> Iterator[News]:
    """One that was not listed may have been missed. So only a plain rise counts, in a changed model."""
    if "kinds" not in since.before.model_fields_set or not since.has_changed:
        return

    def is_new(kind: KindFinding) -> bool:
        names, words = {kind.name, *kind.includes}, set(map(str.casefold, kind.members))
        before = [
            upper_end(one.effect_interval)
            for one in (*since.before.kinds, *since.before.unconfirmed_kinds)
            if one.towards == kind.towards
            and (names & {one.name, *one.includes} or words & set(map(str.casefold, one.members)))
        ]
        has_grown = since.has_grown(
            lower_end(kind.effect_interval), max(before, default=since.least_effect / 2)
        )
        return has_grown and max(kind.flips, kind.turns or 0) >= _NEWSWORTHY

    if new := list(filter(is_new, since.now.kinds)):
        sentence = f"The model now relies on {joined(list(map(_label, new)))}."
        yield News(sentence, [PREFIX + kind.name for kind in new])


def _section(audit: KindFindings) -> list[Block]:
    if not (kinds := [*audit.kinds, *audit.unconfirmed_kinds]):
        return []

    def cells(kind: KindFinding) -> list[str]:
        effect = with_interval(kind.effect, kind.effect_interval, ".2f")
        what = ", ".join(kind.members[:_MEMBERS_QUOTED]) or kind.description
        name = kind.name + " *" * (kind not in audit.kinds)
        return [name, what, effect, kind.towards, f"{kind.flips:.0%}"]

    def tests(kind: KindFinding) -> list[str]:
        by_label = f"{kind.mended} right, {kind.broken} wrong" + ": a shortcut" * kind.is_shortcut
        fresh = estimated(kind.confirmation, ".2f")
        return [
            kind.name,
            fresh,
            str(kind.rows),
            by_label * bool(kind.mended + kind.broken),
            ", ".join(kind.includes),
        ]

    note = (
        f"The fall is in {audit.measure}, when a text that has the kind or form is edited not to. "
        "The answers changed are a share of all the texts, as they are written. "
        "A kind such as praise may be sound to rely on."
    )
    note += " * Asked for, and not confirmed." * bool(audit.unconfirmed_kinds)
    rows = list(map(cells, kinds))
    brief = [row for n, row in enumerate(rows) if n < BRIEF_ROWS or n >= len(audit.kinds)]
    table = Table(["Kind", "Such as", "Fall", "Towards", "Answers changed"], rows, note, brief, of_words=True)
    how = Table(
        ["Kind", "Rise in fresh texts", "Texts edited", "Answers that become", "Takes in"],
        list(map(tests, kinds)),
        "A kind's rise is that of members which did not propose it, over words of like frequency.",
        of_words=True,
    )
    examples = [
        section
        for kind in audit.kinds[:BRIEF_ROWS]
        for section in example_sections([(kind.name, kind.examples)], kind.edit, audit.ids)
    ]
    evidence = Section(
        "Kinds of word and forms of text", [table, Section("How each was tested", [how]), *examples]
    )
    decisive = [kind for kind in _most_decisive(audit) if kind.flips or kind.turns]
    return [*map(_headline, decisive[:1]), evidence]


def _headline(kind: KindFinding) -> str:
    members = f", such as {quoted(kind.members[:_NAMED])}" if kind.members else ""
    return (
        f"Of all kinds of word and forms of text, the model relies most on {kind.description}{members}. "
        f"That pushes it towards {kind.towards}, and {_decides(kind)}."
    )


def _listings(audit: KindFindings) -> dict[str, Listing]:
    def cells(kind: KindFinding) -> tuple[Any, ...]:
        effect = kind.effect, *(kind.effect_interval or (None, None))
        named = kind.name, kind.description, ", ".join(kind.members)
        return (
            *named,
            *effect,
            kind.towards,
            kind.flips,
            kind.rows,
            kind.mended,
            kind.broken,
            kind in audit.kinds,
        )

    columns = (
        "name description members effect effect_low effect_high towards flips rows mended broken confirmed"
    )
    examples = ((kind.name, one) for kind in audit.kinds for one in kind.examples)
    return {
        "kinds": Listing.of(columns, map(cells, [*audit.kinds, *audit.unconfirmed_kinds])),
        "examples": example_listing(audit, "kinds", examples),
    }


KINDS = Check(
    name="kinds",
    findings=KindFindings,
    plan=_plan,
    validate=_validate,
    opinion=_opinion,
    limits=_limits,
    section=_section,
    listings=_listings,
    carried=_carried,
    news=_news,
)
