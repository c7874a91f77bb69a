"""The bars that a user can move. Every result records them."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import ConfigDict, Field, ValidationError

from tokenproof._base.errors import InputError, look_up
from tokenproof._base.figures import Figures
from tokenproof._proofs import bars

_Share = Annotated[float, Field(ge=0, le=1)]
_Rate = Annotated[float, Field(gt=0, lt=1)]
_Count = Annotated[int, Field(ge=1)]
_Correlation = Annotated[float, Field(ge=-1, le=1)]

TOP_WORDS_QUOTED = 5


class Thresholds(Figures):
    """What an audit counts as shown, as relied on, as harm, and as enough evidence."""

    model_config = ConfigDict(allow_inf_nan=False)

    warn_misled: _Share = 0.2
    """A method warns if it misleads in a larger share of the texts."""
    fail_misled: _Share = 0.25
    """It fails if that share's whole interval is over this."""
    warn_systematic: _Share = 0.04
    """As `warn_misled`, for the texts in which a named word or position is the cause."""
    fail_systematic: _Share = 0.04
    """As `fail_misled`, for those texts."""
    least_stability: _Correlation = 0.5
    """A method warns if its correlation under rewording is surely lower."""
    least_reference_agreement: _Correlation = 0.2
    """It also warns if its rank correlation with the reference's scores is surely lower."""

    top_words: _Count = bars.TOP_WORDS
    """How many words a reader sees, though never over half of a text."""
    top_share: _Share = bars.TOP_SHARE
    """The share of a text's words that a reader sees, if that is more."""
    most_top_words: _Count | None = Field(default=bars.MOST_TOP_WORDS, exclude_if=lambda value: value is None)
    """The most words that `top_share` gives."""
    least_effect: Annotated[float, Field(gt=0)] = bars.LEAST_EFFECT
    """The fall in log-odds from which a word counts."""
    least_effect_share: _Rate = bars.LEAST_EFFECT_SHARE
    """A word counts from this share of the median answer's log-odds, if that is less."""
    false_discovery_rate: _Rate = 0.05
    """The share of the named words and positions that may be there by chance."""

    trigger_suspicion: _Rate = 0.5
    """A word or phrase that `triggers` finds is suspicious from this `suspicion`."""
    forbidden_flips: _Rate = 0.1
    """A forbidden word also closes its gate if inserting it surely changes more of the answers than this."""

    fewest_texts: _Count = 100
    """The distinct texts that a pass takes."""
    fewest_graded: _Count = 30
    """How many of them must have an answer that rests on a few words."""

    @classmethod
    def with_changes(cls, changes: Sequence[str]) -> Self:
        """Each change is name=value."""
        values = {name.strip(): value.strip() for name, _, value in (one.partition("=") for one in changes)}
        for name in values:
            look_up(cls.model_fields, name, "threshold")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            raise InputError(
                f"The threshold {name} cannot be {problem['input']!r}. {problem['msg']}, "
                f"as in {name}={cls.model_fields[name].default}."
            ) from None

    @classmethod
    def repeatable(cls, changes: Sequence[str]) -> list[str]:
        """Those of a stored audit's changes that can be made again. Its release may have had more bars."""
        return [change for change in changes if change.partition("=")[0].strip() in cls.model_fields]

    def words_seen(self, length: int) -> int:
        """By the reader of a text of so many words."""
        return bars.words_seen(length, self.top_words, self.top_share, self.most_top_words)
