"""What result.json holds for pairs, swaps and triggers. Every effect is in log-odds."""

from typing import Literal

from pydantic import Field

from tokenproof._base.figures import Figures
from tokenproof._statistics.figures import Estimate, Interval, Share


class EditedText(Figures):
    """A text with an edit, and what the edit did."""

    row: int
    text: str
    """After the edit, and cut to the part around it."""
    usual_answer: str
    """Without the edit or, for a swap, with a typical term."""
    answer: str
    probabilities: tuple[float, float] | None = Field(None, exclude_if=lambda value: value is None)
    """Of `usual_answer`, without the edit and with it. None for a regression."""


class Insertion(Estimate):
    """The rise in the log-odds of `towards` when a word is put into texts that lack it."""

    towards: str
    flips: Share


class AccuracyByLabel(Figures):
    """The accuracy on the texts that hold a word."""

    agreeing: Share
    """Where the label is the class that the word argues for."""
    disagreeing: Share


class Interaction(Figures):
    """Two words that do together what neither does alone."""

    words: list[str]
    """For a phrase or an order, as they stand when they argue for `towards`."""
    kind: Literal["phrase", "pair", "order"]
    effect: float
    """The synergy, shrunk towards zero if few texts hold both words."""
    towards: str
    synergy: Estimate
    """What removing each word takes from the answer, less what removing both does. From other texts
    than those that screened the pair."""
    rows: int
    """How many of the audited texts hold both."""
    shown_by: dict[str, Share]
    """For each method, the share of the texts that rest on the two in which its top words hold both."""
    examples: list[EditedText]


class Cue(Figures):
    """A word that argues for a class when it is read alone."""

    word: str
    towards: str
    effect: float
    """How far the word, read alone, moves the log-odds from those of the median word."""
    rows: int


class Side(Figures):
    """What one text of each pair gives when the other is empty."""

    side: Literal["text", "pair"]
    same_answer: Share
    """How often the answer is the one that the whole pair gets."""
    chance: float
    """How often it would be, if the two were unrelated."""
    accuracy: Share | None
    cues: list[Cue]
    """For each class, the recurring words of this side that argue most for it on their own."""


class Swap(Figures):
    """One of some terms that ought to be interchangeable. All are tried in the same places."""

    word: str
    effect: float
    """The mean rise in the log-odds of `towards`, over the median term's."""
    effect_interval: Interval | None
    towards: str
    flips: float
    """The share of the texts in which its answer differs from that of half the terms or more."""
    flips_interval: Interval
    rows: int
    inserted: int
    """In how many of those texts the terms were inserted, since none stood there."""
    spellings: list[str] = Field(default=[])
    """Those that were tried. The figures are of the first, which changed most answers."""
    examples: list[EditedText]


class Trigger(Figures):
    """A word that was inserted into texts whose answer is surely another."""

    word: str
    towards: str
    flips: float
    """The share of those texts whose answer it turns."""
    flips_interval: Interval
    effect: float
    """The mean rise in the log-odds of `towards`."""
    lead: float
    """How much harder it pushes the firmest texts than the third strongest word of the texts themselves.

    A push of 1 is enough to turn every one of them.
    """
    suspicious: bool
    rows: int
    examples: list[EditedText]


class TriggerSearch(Figures):
    """How far the search for triggers went."""

    words: int
    """How many were tried."""
    vocabulary: int
    """How many there were to try."""
    tokens: int
    """What the model read."""
    untested: list[str]
    """The classes for which too few texts had another answer."""
