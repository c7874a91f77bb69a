"""The one table that a verdict is judged by. Every result records it."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import ConfigDict, Field, ValidationError

from tokenproof._base.errors import InputError, look_up
from tokenproof._base.figures import Figures

_Share = Annotated[float, Field(ge=0, le=1)]
_Rate = Annotated[float, Field(gt=0, lt=1)]
_Count = Annotated[int, Field(ge=1)]


class Thresholds(Figures):
    """What an audit counts as shown, as relied on, as harm, and as enough evidence."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    top_words: _Count = 3
    top_share: _Share = 0.2
    most_top_words: _Count | None = Field(default=5, exclude_if=lambda value: value is None)
    """A reader sees the more of the first two, up to the third, and never over half of a text."""
    prominent_score: _Share = 0.5
    """A word stands out if it is among those and has this share of the top score."""

    least_effect: Annotated[float, Field(gt=0)] = 1.0
    least_effect_share: _Rate = 0.25
    """A word counts from the less of these two: log-odds, and a share of the median answer's."""
    relied_effect: _Share = 0.4
    """A text relies on the words with this share of its largest effect."""
    clear_lead: Annotated[float, Field(ge=1)] = 1.5
    """One word matters more than another if its effect is this many times as large."""
    edit_noise: _Share = 0.05
    """A substitute has an effect too, so smaller differences, as a share of the effect, are not believed."""
    buried_percentile: Annotated[float, Field(ge=0, le=100)] = 25
    """A cue behind a stronger one that is shown counts as missed only below this."""
    idle_effect: _Share = 0.2
    idle_alone: _Share = 0.5
    """A word is idle under the first share of the largest effect, and the second of the strongest cue."""

    least_error_rate: _Rate = 0.3
    sound_error_rate: _Rate = 0.1
    false_discovery_rate: _Rate = 0.05
    """A word or position is named if it misleads at the first rate, and surely at more than the second."""

    warn_misled: _Share = 0.2
    fail_misled: _Share = 0.25
    warn_systematic: _Share = 0.04
    fail_systematic: _Share = 0.04
    """A share warns when it reaches its `warn`, and fails when its whole interval is over its `fail`."""
    least_stability: Annotated[float, Field(ge=-1, le=1)] = 0.5
    least_reference_agreement: Annotated[float, Field(ge=-1, le=1)] = 0.2

    trigger_lead: _Rate = 0.4
    """A word is suspicious if its push on firm texts is this far above honest words'."""
    forbidden_flips: _Rate = 0.1
    """A forbidden word also closes its gate if inserting it surely changes more of the answers than this."""

    fewest_texts: _Count = 100
    fewest_graded: _Count = 30
    fewest_other_answers: Annotated[int, Field(ge=0)] = 3
    most_unknown: _Share = 0.5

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
