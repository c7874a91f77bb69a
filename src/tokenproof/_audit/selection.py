"""Which rows an audit reads: as many as its budgets cover, in random order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tokenproof._attribution.options import Options
from tokenproof._audit.measuring import READINGS_PER_TEXT
from tokenproof._audit.settings import AuditSettings
from tokenproof._audit.shortcuts import INTERACTIONS, Lists, texts_to_swap_in
from tokenproof._audit.shortfalls import Coverage
from tokenproof._audit.thresholds import Thresholds
from tokenproof._base.errors import InputError
from tokenproof._base.progress import note
from tokenproof._data.examples import Example
from tokenproof._models.encoded import Encoded
from tokenproof._models.model import Model
from tokenproof._probing import survey
from tokenproof._probing.coalitions import SAMPLED, most_before_sampling, most_effort, readings
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.record import Record
from tokenproof._probing.texts import Text
from tokenproof._shortcuts import insertions, triggers
from tokenproof._shortcuts.vocabulary import words_to_try

# A sampled or an outside method reads a text a hundred times or more. The default budget gives it 400 texts.
_BUDGET_PER_COSTLY_TEXT = 750
# What probing a text takes, at the most in practice. Each word is read alone, and may be taken out.
_CALLS_PER_WORD, _CALLS_PER_TEXT = 2, 20
_CALLS_PER_NAMED_WORD = 300 + 2 * insertions.MOST_TEXTS
_SPARE_TEXTS = 1.25  # times those that a verdict takes, since some will be too short or too sure


@dataclass(frozen=True)
class Selection:
    rows: list[Encoded]
    coverage: Coverage
    options: Options
    """Those that were given, with the effort that the calls allow."""

    @property
    def is_sample(self) -> bool:
        return bool(self.coverage.outgrown_budget or self.coverage.outgrown_calls)

    @classmethod
    def of(
        cls,
        model: Model,
        examples: Sequence[Example],
        settings: AuditSettings,
        options: Options,
        lists: Lists,
        record: Record,
        *,
        has_explainers: bool,
        other_rows: int,
    ) -> "Selection":
        """`other_rows` is how many the gates will ask about besides."""
        budget = settings.occlusion_budget
        readable = survey.distinct_as_read(survey.with_words(model, examples))
        rows = survey.within(budget / READINGS_PER_TEXT, readable)
        if not rows:
            raise InputError("No row holds a word, so there is nothing to audit. Check --text-column.")
        is_costly = has_explainers or any(name in SAMPLED for name in settings.method)
        most = max(1, budget // _BUDGET_PER_COSTLY_TEXT) if is_costly else len(rows)
        is_sample = most < len(rows) or any(readable)
        selection = cls(rows[:most], Coverage(outgrown_budget=budget if is_sample else None), options)
        return selection._within_calls(model, settings, lists, record, other_rows)

    def _within_calls(
        self,
        model: Model,
        settings: AuditSettings,
        lists: Lists,
        record: Record,
        other_rows: int,
    ) -> "Selection":
        if (caller := model.caller) is None:
            return self
        words = np.array([row.special.count(False) for row in self.rows])
        sampled = [name for name in settings.method if name in SAMPLED]
        reworded = np.arange(len(words)) < settings.attack_rows
        probing = (_CALLS_PER_WORD * words + _CALLS_PER_TEXT) * (1 + INTERACTIONS * settings.interactions)
        # A `predict` is asked about the probes too, and about a word alone only the first time.
        probing += (caller.calls_per_answer - 1) * (probing - words + self._new_words())
        probing -= words * bool(sampled)  # each word is left out once for the method and the probes alike
        besides = caller.calls_per_answer * (other_rows + self._calls_for_lists(model, settings, lists))
        besides += caller.committed

        def at_most(effort: float) -> np.ndarray:
            limits = (settings.method, self.options.samples, effort)
            return np.array([readings(n, *limits).at_most for n in words.tolist()])

        def planned(explaining: np.ndarray) -> np.ndarray:
            return np.cumsum(explaining * (1 + reworded) + probing) + besides

        def fitting(explaining: np.ndarray) -> int:
            return int((planned(explaining) <= caller.most_calls).sum())

        # Too few texts give no verdict at all, so the samples of each give way first.
        options = self.options
        if sampled and options.samples is None:
            fewest = Thresholds.with_changes(settings.threshold).fewest_texts
            enough = min(len(words), int(_SPARE_TEXTS * fewest))
            options = replace(options, effort=most_effort(lambda effort: fitting(at_most(effort)) >= enough))

        # A sampled method stops once it is settled. So the texts that surely fit are explained, and the
        # calls that they leave go to further texts.
        explaining, known = at_most(options.effort), 0
        if sampled and fitting(explaining) < len(words):
            note(caller.plan())
        while sampled and known < (count := fitting(explaining)) < len(words):
            corpus = Corpus(model, options, self.rows[known:count])
            for i, samples in enumerate(record.samples(corpus, sampled), known):
                explaining[i] = min(explaining[i], most_before_sampling(int(words[i])) + samples)
            known = count
        calls = planned(explaining)
        count = fitting(explaining)
        if not count:
            raise InputError(
                f"--max-calls {caller.most_calls:,} does not cover one text. A verdict takes about "
                f"{int(100 * (calls[-1] - besides) / len(calls) + besides):,} calls."
            )
        note(f"{count:,} texts will be audited. {caller.plan(int(calls[count - 1]))}")
        outgrown = caller.most_calls if count < len(self.rows) else None
        return Selection(self.rows[:count], replace(self.coverage, outgrown_calls=outgrown), options)

    def _new_words(self) -> np.ndarray:
        """For each row, how many of its words no earlier one has."""
        seen, totals = set[int](), [0]
        for row in self.rows:
            seen.update(row.ids)
            totals.append(len(seen))
        return np.diff(totals)

    def _calls_for_lists(self, model: Model, settings: AuditSettings, lists: Lists) -> int:
        calls = _CALLS_PER_NAMED_WORD * lists.named_spellings
        if lists.swap:
            calls += texts_to_swap_in(settings)[-1] * (lists.swapped_spellings + 1)
        if settings.triggers:
            vocabulary = lists.vocabulary or words_to_try(model, list(map(Text.of, self.rows)))
            calls += triggers.most_calls(len(vocabulary), len(model.head.directions()))
        return calls
