"""What the model relies on in each text, which most checks start from. It needs only the model's answers."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from tokenproof._base.figures import Figures, Share
from tokenproof._checks.cues import ROUNDING, CueSearch, is_long_enough
from tokenproof._checks.shifts import PRIOR_ROWS, log_odds_by_direction
from tokenproof._checks.thresholds import Thresholds
from tokenproof._probing.edits import Probe, in_turns
from tokenproof._probing.lexicon import Lexicon
from tokenproof._probing.measurements import Measurements, Prober
from tokenproof._probing.substitutes import EditKind, Editor, Substitutes, WordEffect, neutral_words
from tokenproof._probing.texts import Text
from tokenproof._statistics import share_of

READINGS_PER_TEXT = 7
"""About how often a text is read, so the budget over this is how many tokens of text it covers."""

# The most that a step may read, as a share of the budget.
_LEXICON, _TRIAL, _SCREENING, _FULL_TEXTS, _RELIANCE = 0.2, 0.1, 0.02, 0.05, 0.04
_FIRST_TEXTS, _BUDGET_PER_FIRST_TEXT = 120, 2500

_TRIAL_TEXTS = 30, 60
"""The first are enough to give a trial up, if they show no more than its bar."""
_MOST_IDLE_DISAGREEMENT, _MOST_CUE_DISAGREEMENT = 0.1, 0.35
_MOST_PUSHED = 0.6
"""Of the texts. Noise would push a quarter of them one way, and farther than a substitute does."""
_ENOUGH_SETTLED = 150
_SHORTLIST, _FEWEST_ROWS, _MOST_ROWS = 40, 3, 40


Removals = list[tuple[Probe, Probe]]
"""For each text that holds a word, the word masked and the word deleted."""


class EditCheck(Figures):
    """The shares of texts in which masking a word and replacing it differ by half of the answer."""

    cues: Share
    idle_words: Share
    used: Literal["mask", "replace"]
    """How reliance was measured. `replace` means that the model notices masks."""
    counts_words: bool = False
    """Whether any word at all moves the answer. Then no substitute is neutral, and natural edits delete."""


@dataclass(frozen=True)
class Evidence:
    """All that was measured, which is all that a verdict may know of the model."""

    search: CueSearch
    natural: Editor
    edits: EditCheck
    effects: dict[int, list[WordEffect]]
    """For each text that is long enough, the words that were tried."""
    sampled: int
    """How many of the first texts were searched for what their answers rest on. They are a random sample."""
    shortlist: list[str]
    """The words whose effect was measured over all their texts."""
    tokens: float
    """What the model read for all this."""
    followed: frozenset[int] = frozenset()
    """The later texts that were searched too, for the sake of a word that they hold."""
    blurred: frozenset[int] = frozenset()
    """The texts that are set aside, since their probabilities have too few digits to show an effect."""

    @property
    def prober(self) -> Prober:
        return self.search.prober

    @property
    def lexicon(self) -> Lexicon:
        return self.search.lexicon

    @property
    def measured(self) -> Measurements:
        return self.prober.measured

    @property
    def sample(self) -> list[int]:
        """Those of the sampled texts that could be graded."""
        return [i for i in self.effects if i < self.sampled and i not in self.blurred]

    @property
    def searched(self) -> list[int]:
        return [*self.sample, *sorted(self.followed - self.blurred)]

    @property
    def is_whole(self) -> bool:
        return self.sampled == len(self.measured.texts)

    def up_to(self, count: int) -> "Evidence":
        """With a larger sample."""
        rows = [i for i in self.search.rows if self.sampled <= i < count]
        self.search.follow_cues(rows)
        if count == len(self.measured.texts):  # only then is it known which cues recur
            self.search.follow_rare_cues(self.search.rows)
        return replace(self, effects=self.search.effects(), sampled=count, followed=self.followed - {*rows})

    def following(self, rows: Collection[int]) -> "Evidence":
        self.search.follow_cues(sorted(rows))
        return replace(self, effects=self.search.effects(), followed=self.followed.union(rows))

    def single_effects(self, row: int) -> np.ndarray:
        """Per word, the fall in log-odds when it alone is taken out. NaN if that was not tried."""
        editor, text = replace(self.natural, edit=self.edits.used), self.measured.texts[row]
        falls = {word: editor.effect(row, word) / len(at) for word, at in text.places.items()}
        return np.array([falls[word] for word in text.words])

    def least_effect(self, thresholds: Thresholds) -> float:
        """The log-odds, or what stands for them, from which a word counts."""
        if not self.measured.head.has_confidence:
            return thresholds.forbidden_flips
        typical, jitter = float(np.median(self.measured.margins)), self.measured.head.jitter
        return max(ROUNDING, jitter, min(thresholds.least_effect, thresholds.least_effect_share * typical))


def first_sample(texts: Sequence[Text], budget: float) -> int:
    """How many texts are searched before any verdict: all of them, unless that would save half."""
    rows = [i for i, text in enumerate(texts) if is_long_enough(text)]
    wanted = max(_FIRST_TEXTS, int(budget / _BUDGET_PER_FIRST_TEXT))
    return rows[wanted] if len(rows) > 2 * wanted else len(texts)


def gather_evidence(prober: Prober, budget: float, seed: int) -> Evidence:
    """The texts must be in random order, since a budget takes the first ones."""
    lexicon = Lexicon.read(prober, _LEXICON * budget, seed)
    substitutes = Substitutes(prober.texts, neutral_words(prober.texts, lexicon.strength), seed)
    masking, natural = (Editor(prober.measured, substitutes, edit) for edit in ("mask", "replace"))
    deleting = Editor(prober.measured, Substitutes(prober.texts, (), seed), "replace")
    search = CueSearch(prober, lexicon, masking, _SCREENING * budget)
    # A text reads naturally without one of its sentences, and another text's sentence is seldom neutral.
    by_sentence = prober.texts[0].unit == "sentence"
    counts_words = not by_sentence and _counts_words(search, natural, deleting, _TRIAL * budget / 2)
    if by_sentence or counts_words:
        natural = deleting
    edits = _compare_edits(search, natural, _TRIAL * budget, counts_words)
    if edits.used == "replace":
        search = CueSearch(prober, lexicon, natural, _SCREENING * budget)
    search.take_note(prober.measured)

    search.screen()
    sampled = first_sample(prober.texts, budget)
    rows = [i for i in search.rows if i < sampled]
    search.follow_cues(rows)
    if sum(map(search.is_settled, rows)) * len(search.rows) < _ENOUGH_SETTLED * len(rows):
        search.follow_cues(search.rows)
        sampled, rows = len(prober.texts), search.rows
    search.follow_rare_cues(rows)
    search.probe_a_few_fully(_FULL_TEXTS * budget)
    # Where cues explain few answers, as in sentence pairs, the rest of the budget goes to other words.
    if rows == search.rows and sum(map(search.is_settled, rows)) < _ENOUGH_SETTLED:
        search.try_other_words([i for i in rows if not search.is_settled(i)], 0.8 * budget - prober.spent)
    shortlist = _probe_shortlist(search, _RELIANCE * budget)
    return Evidence(
        search=search,
        natural=natural,
        edits=edits,
        effects=search.effects(),
        sampled=sampled,
        shortlist=shortlist,
        tokens=prober.spent,
    )


def _counts_words(search: CueSearch, natural: Editor, deleting: Editor, budget: float) -> bool:
    """Whether even an idle word pushes the answer one way, and its substitute pushes just as far.

    Then replacing a word cannot show what it does, and deleting it can.
    """
    first, whole = (search.rows[:count] for count in _TRIAL_TEXTS)
    pushed = partial(_pushed, search, natural, deleting, budget / 2)
    return pushed(first).share > _MOST_PUSHED and pushed(whole).low > _MOST_PUSHED


def _pushed(
    search: CueSearch, natural: Editor, deleting: Editor, budget: float, rows: Sequence[int]
) -> Share:
    measured = search.prober.measured
    pairs = [[editor.probe(i, [_idlest(search, i)]) for editor in (deleting, natural)] for i in rows]
    search.prober.measure((probe for pair in pairs for probe in pair), "Taking out idle words", budget)
    if not (pairs := [pair for pair in pairs if all(probe in measured for probe in pair)]):
        return share_of(0, 0)
    intact, deleted, replaced = (
        log_odds_by_direction(measured.head, measured.logits(probes))
        for probes in ([Probe.intact(pair[0].text) for pair in pairs], *zip(*pairs, strict=True))
    )
    pushed = max(
        int((intact[way] - deleted[way] > np.abs(intact[way] - replaced[way]) + ROUNDING).sum())
        for way in intact
    )
    return share_of(pushed, len(pairs))


def _idlest(search: CueSearch, text: int) -> str:
    words, places = search.prober.texts[text].words, search.prober.texts[text].places
    repeats = np.array([len(places[word]) for word in words])
    return words[np.lexsort((np.abs(search.lexicon.support[text]), repeats))[0]]


def _compare_edits(search: CueSearch, natural: Editor, budget: float, counts_words: bool) -> EditCheck:
    """Mask and replace each text's strongest cue, and a word that does nothing alone."""

    def both(text: int, word: str) -> tuple[Probe, Probe]:
        return search.editor.probe(text, [word]), natural.probe(text, [word])

    def disagreement(pairs: Sequence[tuple[Probe, Probe]]) -> Share:
        gaps = [(measured.fall(a) - measured.fall(b), a.text) for a, b in pairs]
        differs = [abs(gap) >= search.half_answer(text) for gap, text in gaps if not np.isnan(gap)]
        return share_of(sum(differs), len(differs))

    measured = search.prober.measured
    for rows in (search.rows[:count] for count in _TRIAL_TEXTS):
        cues, idle = [both(i, search.cues(i)[0]) for i in rows], [both(i, _idlest(search, i)) for i in rows]
        probes = (probe for cue, other in zip(cues, idle, strict=True) for probe in (*cue, *other))
        search.prober.measure(probes, "Comparing masks with words", budget / 2)
        on_cues, on_idle = disagreement(cues), disagreement(idle)
        is_low = on_cues.share <= _MOST_CUE_DISAGREEMENT and on_idle.share <= _MOST_IDLE_DISAGREEMENT
        if is_low and on_idle.texts == len(rows):  # the budget may have cut long texts to too few
            break
    notices = on_cues.low > _MOST_CUE_DISAGREEMENT or on_idle.low > _MOST_IDLE_DISAGREEMENT
    used: EditKind = "replace" if notices else "mask"
    return EditCheck(cues=on_cues, idle_words=on_idle, used=used, counts_words=counts_words)


def _probe_shortlist(search: CueSearch, budget: float) -> list[str]:
    """Measures the words whose effects were largest so far in their other texts too, and returns them."""
    shortlist = _shortlist(search.prober.measured)
    by_word = list(removals_of(search.prober.measured, shortlist).values())
    for rows, allowance in ((_FEWEST_ROWS, 2 * budget), (_MOST_ROWS, budget / 2)):
        pairs = in_turns(removals[:rows] for removals in by_word)
        search.measure((probe for pair in pairs for probe in pair), "Measuring reliance", allowance)
    return shortlist


def _shortlist(measured: Measurements) -> list[str]:
    sizes: dict[str, dict[int, float]] = defaultdict(dict)
    for probe in measured:
        words = {
            measured.texts[probe.text].words[n] for n in probe.words if probe.operation in ("mask", "replace")
        }
        if len(words) == 1:
            sizes[words.pop()][probe.text] = abs(measured.fall(probe))
    effects = {word: sum(by_text.values()) / (len(by_text) + PRIOR_ROWS) for word, by_text in sizes.items()}
    return sorted(effects, key=lambda word: -effects[word])[:_SHORTLIST]


def removals_of(measured: Measurements, words: Sequence[str]) -> dict[str, Removals]:
    texts = list(enumerate(measured.texts))
    return {word: removals({i: t.places[word] for i, t in texts if word in t.places}) for word in words}


def removals(places: Mapping[int, Sequence[int]]) -> Removals:
    return [(Probe.removing(i, at, "mask"), Probe.removing(i, at, "delete")) for i, at in places.items()]
