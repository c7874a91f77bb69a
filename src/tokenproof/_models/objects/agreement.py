"""Whether a network gives the answers of the user's object that holds it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from tokenproof._base.errors import InputError, listing
from tokenproof._base.progress import Advance, in_batches
from tokenproof._data.examples import Example
from tokenproof._models.encoded import Encoded
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.loading import quiet_transformers
from tokenproof._models.networks.network import Network
from tokenproof._models.objects.black_box import BlackBox
from tokenproof._models.objects.decisions import gives_likeliest
from tokenproof._models.objects.objects import UsersObject

_ROWS_AT_ONCE = 16
_LOG_ODDS_TOLERANCE, _LAST_DIGITS, _TOLERANCE_IN_16_BITS = 4e-4, 1e-6, 0.02


@dataclass
class Agreement:
    own: UsersObject
    inside: Network
    """The object's own weights, of which the stand-in's may be a copy."""
    stand_in: Classifier | BlackBox
    is_cut_shorter: bool
    """Whether the user asked for less of a text to be read than the object reads."""
    _seen: set[int] = field(default_factory=set)

    def difference(self, examples: Sequence[Example]) -> str | None:
        """The first that these rows show, in words."""
        new = {hash(row.content): row for row in examples if hash(row.content) not in self._seen}
        for batch in in_batches(list(new.values()), _ROWS_AT_ONCE):
            rows = [row for row in self.stand_in.encode(batch) if not (row.truncated and self.is_cut_shorter)]
            if found := self._difference(rows):
                return found
        self._seen.update(new)
        return None

    def watched(self, rows: Sequence[Example]) -> Classifier | BlackBox:
        """The stand-in, checked from here on, on all that has the form of these rows: text, pair or chat."""
        forms = {type(row.as_given) for row in rows}

        def check(examples: Sequence[Example]) -> None:
            if found := self.difference([row for row in examples if type(row.as_given) in forms]):
                raise InputError(
                    f"The network inside {self.own.name} stood in for it, but {found}. Pass a function that "
                    "calls it, so that only its own answers are used."
                )

        if isinstance(self.stand_in, Classifier):
            return replace(self.stand_in, check=lambda encoded: check([row.example for row in encoded]))
        unchecked = self.stand_in.logits

        def logits(examples: Sequence[Example], advance: Advance) -> np.ndarray:
            check(examples)
            return unchecked(examples, advance)

        return replace(self.stand_in, ask=logits)

    def _difference(self, rows: Sequence[Encoded]) -> str | None:
        examples, head = [row.example for row in rows], self.stand_in.head
        if not rows:
            return None
        try:
            with self.inside.borrowed(), quiet_transformers():
                theirs = self.own.table(examples)
        except InputError as error:
            return str(error).partition(". ")[0]
        except Exception:  # it has no answer to differ from, as for a text that is too long for it
            return next(filter(None, (self._difference([row]) for row in rows)), None) if rows[1:] else None
        logits = self.stand_in.logits(examples)
        probabilities = head.probabilities(logits.astype(float))
        ours = logits if probabilities is None else probabilities
        if ours.shape != theirs.shape:
            return f"it has {theirs.shape[1]} outputs, and the network {ours.shape[1]}"
        excess = np.abs(ours - theirs) - self._tolerance(ours, is_probability=probabilities is not None)
        if not (excess <= 0).all():
            row, column = np.unravel_index(excess.argmax(), excess.shape)
            return (
                f"it gives {listing([examples[row].text])} {theirs[row, column]:.5g} for "
                f"{listing([head.labels[column]])}, and the network {ours[row, column]:.5g}"
            )
        if self.own.predict and probabilities is not None:
            likeliest = head.decide(theirs - 0.5)  # by its own digits, in case of a tie
            with self.inside.borrowed(), suppress(InputError):
                if gives_likeliest(self.own, head, examples, likeliest):
                    return None
            return "its answer is not always the likeliest class"
        return None

    def _tolerance(self, ours: np.ndarray, *, is_probability: bool) -> np.ndarray:
        size = np.maximum(1, np.abs(ours))
        if "16" in self.inside.precision + self.stand_in.precision:
            return _TOLERANCE_IN_16_BITS * size
        return _LAST_DIGITS + _LOG_ODDS_TOLERANCE * (ours * (1 - ours) if is_probability else size / 4)
