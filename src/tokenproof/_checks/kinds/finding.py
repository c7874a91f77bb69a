"""What is reported of a kind of word or a form of text, and how an option names one."""

from collections.abc import Callable, Iterable
from typing import Annotated

from pydantic import AfterValidator

from tokenproof._base.errors import InputError
from tokenproof._base.figures import Estimate, Figures, Interval
from tokenproof._checks.check import AuditFacts
from tokenproof._checks.inquiry import Inquiry
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.shifts import EditedText
from tokenproof._statistics import is_surely_below

PREFIX = "kind:"
FORM_NAMES = ("length", "case", "repetition", "markup", "final-punctuation", "layout")
"""These have a check of their own."""
_RISK = 0.005  # for each of a handful of kinds


class KindFinding(Figures):
    """A kind of word or a form of the whole text, and what it does to the audited texts."""

    name: str
    """The one by which `forbid` and `remove` take it."""
    description: str
    members: list[str] = []
    """Those that did most, first. A form has none."""
    effect: float
    """The mean fall in the log-odds of `towards` when a text that has it is edited not to."""
    effect_interval: Interval | None
    size: float | None = None
    """The mean absolute change, for a kind of word. It exceeds `effect` if members pull different ways."""
    towards: str
    flips: float
    """The share of all the audited texts whose answer that edit changes."""
    turns: float | None = None
    """For a form, the share of `rows` whose answer differs with it and without, whichever they had."""
    rows: int
    """How many texts were edited."""
    edit: str
    """In words, as in "Without these words"."""
    confirmation: Estimate
    """Its rise in the same log-odds, on texts and members that did not propose it."""
    mended: int = 0
    """The labelled answers that the edit makes right."""
    broken: int = 0
    """Those that it makes wrong."""
    unseen: bool = False
    """Whether no word-level explanation could show it. Only a form can be so."""
    includes: list[str] = []
    """Other kinds that were confirmed, and are mostly the same words or mean much the same."""
    examples: list[EditedText] = []

    @property
    def is_shortcut(self) -> bool:
        """Whether the model follows it against the labels: it is surely more often right without it."""
        return self.mended > 0 and is_surely_below(self.broken, self.broken + self.mended, 0.5, _RISK)


def _strongest_first(kinds: list[KindFinding]) -> list[KindFinding]:
    return sorted(kinds, key=lambda kind: -kind.effect)


class KindFindings(AuditFacts):
    kinds: Annotated[list[KindFinding], AfterValidator(_strongest_first)] = []
    """Those that were confirmed, the largest `effect` first."""
    unconfirmed_kinds: list[KindFinding] = []
    """Those that were asked for by name, and were not."""
    untried: list[str] = []
    """Kinds of word or forms of text, if the model fails on the words that they bring in."""


def unless_refused(what: str, measure: Callable[[Inquiry], KindFindings], inquiry: Inquiry) -> KindFindings:
    """A model that looks each word up in a table may know only those of its texts. The audit goes on."""
    try:
        return measure(inquiry)
    except InputError as error:
        if not isinstance(error.__cause__, LookupError | TypeError | ValueError):  # as a failed look-up ends
            raise
        return KindFindings(untried=[what])


def kind_name(entry: str) -> str | None:
    """The NAME of an entry kind:NAME. None for a word or a phrase."""
    return entry[len(PREFIX) :].strip().casefold() if entry.casefold().startswith(PREFIX) else None


def without_kinds(entries: Iterable[str]) -> list[str]:
    return [entry for entry in entries if kind_name(entry) is None]


def kind_names(entries: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for name in map(kind_name, entries) if name is not None))


def by_name(definitions: Iterable[str]) -> dict[str, str]:
    """Each is NAME=RULE. A name that is given again has its later meaning."""
    return {one.partition("=")[0].strip().casefold(): one for one in definitions}


def asked_kinds(settings: AuditSettings) -> list[str]:
    """The names of those that are forbidden or defined by the user. Each is tested, and reported."""
    return list(dict.fromkeys([*kind_names(settings.forbid), *by_name(settings.kind)]))
