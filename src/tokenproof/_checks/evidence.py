"""What the model relies on in each text, which most checks start from. It needs only the model's answers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tokenproof._base.figures import Figures, Share
from tokenproof._checks.cues import ROUNDING, CueSearch
from tokenproof._checks.shifts import PRIOR_ROWS, log_odds_by_direction
from tokenproof._checks.thresholds import Thresholds
from tokenproof._probing.edits import Probe, in_turns
from tokenproof._probing.lexicon import Lexicon
from tokenproof._probing.measurements import Measurements, Prober
from tokenproof._probing.substitutes import EditKind, Editor, Substitutes, WordEffect, neutral_words
from tokenproof._statistics import share_of

READINGS_PER_TEXT = 7
"""About how often a text is read, so the budget over this is how many tokens of text it covers."""

# The most that a step may read, as a share of the budget.
_LEXICON, _TRIAL, _SCREENING, _FULL_TEXTS, _RELIANCE = 0.2, 0.1, 0.03, 0.05, 0.04
_RARE_CUES = 0.3
"""As a share of the texts' own tokens."""

_TRIAL_TEXTS = 60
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

    prober: Prober
    lexicon: Lexicon
    natural: Editor
    edits: EditCheck
    effects: dict[int, list[WordEffect]]
    """For each text that is long enough, the words that were tried."""
    shortlist: list[str]
    """The words whose effect was measured over all their texts."""
    tokens: float
    """What the model read for all this."""
    blurred: int = 0
    """The texts that were set aside, since their probabilities have too few digits to show an effect."""

    @property
    def measured(self) -> Measurements:
        return self.prober.measured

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


def gather_evidence(prober: Prober, budget: float, seed: int) -> Evidence:
    """The texts must be in random order, since a budget takes the first ones."""
    lexicon = Lexicon.read(prober, _LEXICON * budget, seed)
    substitutes = Substitutes(prober.texts, neutral_words(prober.texts, lexicon.strength), seed)
    masking, natural = (Editor(prober.measured, substitutes, edit) for edit in ("mask", "replace"))
    deleting = Editor(prober.measured, Substitutes(prober.texts, (), seed), "replace")
    search = CueSearch(prober, lexicon, masking)
    # A text reads naturally without one of its sentences, and another text's sentence is seldom neutral.
    by_sentence = prober.texts[0].unit == "sentence"
    counts_words = not by_sentence and _counts_words(search, natural, deleting, _TRIAL * budget / 2)
    if by_sentence or counts_words:
        natural = deleting
    edits = _compare_edits(search, natural, _TRIAL * budget, counts_words)
    if edits.used == "replace":
        search = CueSearch(prober, lexicon, natural)

    search.screen(_SCREENING * budget)
    groups = search.follow_cues()
    search.follow_rare_cues(groups, _RARE_CUES * sum(text.tokens for text in prober.texts))
    search.probe_a_few_fully(_FULL_TEXTS * budget)
    # Where cues explain few answers, as in sentence pairs, the rest of the budget goes to other words.
    open_rows = [i for i in search.rows if i not in groups and not search.is_settled(i)]
    missing = _ENOUGH_SETTLED - (len(search.rows) - len(open_rows))
    if missing > 0:
        search.try_other_words(open_rows, 0.8 * budget - prober.spent)
    shortlist = _probe_shortlist(prober, _RELIANCE * budget)
    return Evidence(
        prober=prober,
        lexicon=lexicon,
        natural=natural,
        edits=edits,
        effects=search.effects(groups),
        shortlist=shortlist,
        tokens=prober.spent,
    )


def _counts_words(search: CueSearch, natural: Editor, deleting: Editor, budget: float) -> bool:
    """Whether even an idle word pushes the answer one way, and its substitute pushes just as far.

    Then replacing a word cannot show what it does, and deleting it can.
    """
    measured, rows = search.prober.measured, search.rows[:_TRIAL_TEXTS]
    pairs = [[editor.probe(i, [_idlest(search, i)]) for editor in (deleting, natural)] for i in rows]
    search.prober.measure((probe for pair in pairs for probe in pair), "Taking out idle words", budget)
    if not (pairs := [pair for pair in pairs if all(probe in measured for probe in pair)]):
        return False
    intact, deleted, replaced = (
        log_odds_by_direction(measured.head, measured.logits(probes))
        for probes in ([Probe.intact(pair[0].text) for pair in pairs], *zip(*pairs, strict=True))
    )
    pushed = max(
        int((intact[way] - deleted[way] > np.abs(intact[way] - replaced[way]) + ROUNDING).sum())
        for way in intact
    )
    return share_of(pushed, len(pairs)).low > _MOST_PUSHED


def _idlest(search: CueSearch, text: int) -> str:
    words, places = search.prober.texts[text].words, search.prober.texts[text].places
    repeats = np.array([len(places[word]) for word in words])
    return words[np.lexsort((np.abs(search.lexicon.support[text]), repeats))[0]]


def _compare_edits(search: CueSearch, natural: Editor, budget: float, counts_words: bool) -> EditCheck:
    """Mask and replace each text's strongest cue, and a word that does nothing alone."""

    def both(text: int, word: str) -> tuple[Probe, Probe]:
        return search.editor.probe(text, [word]), natural.probe(text, [word])

    rows, measured = search.rows[:_TRIAL_TEXTS], search.prober.measured
    cues, idle = [both(i, search.cues(i)[0]) for i in rows], [both(i, _idlest(search, i)) for i in rows]
    probes = (probe for cue, other in zip(cues, idle, strict=True) for probe in (*cue, *other))
    search.prober.measure(probes, "Comparing masks with words", budget)

    def disagreement(pairs: Sequence[tuple[Probe, Probe]]) -> tuple[int, int]:
        gaps = [(measured.fall(a) - measured.fall(b), a.text) for a, b in pairs]
        differs = [abs(gap) >= search.half_answer(text) for gap, text in gaps if not np.isnan(gap)]
        return sum(differs), len(differs)

    on_cues, on_idle = share_of(*disagreement(cues)), share_of(*disagreement(idle))
    notices = on_cues.low > _MOST_CUE_DISAGREEMENT or on_idle.low > _MOST_IDLE_DISAGREEMENT
    used: EditKind = "replace" if notices else "mask"
    return EditCheck(cues=on_cues, idle_words=on_idle, used=used, counts_words=counts_words)


def _probe_shortlist(prober: Prober, budget: float) -> list[str]:
    """Measures the words whose effects were largest so far in their other texts too, and returns them."""
    shortlist = _shortlist(prober.measured)
    by_word = list(removals_of(prober.measured, shortlist).values())
    for rows, allowance in ((_FEWEST_ROWS, 2 * budget), (_MOST_ROWS, budget / 2)):
        pairs = in_turns(removals[:rows] for removals in by_word)
        prober.measure((probe for pair in pairs for probe in pair), "Measuring reliance", allowance)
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
