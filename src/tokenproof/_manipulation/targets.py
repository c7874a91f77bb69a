"""What a manipulation aims at. This is the content of targets.json."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Direction = Literal["raise", "lower"]


class Targets(BaseModel):
    """The tokens that a manipulation aims at."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    goal: str
    method: str
    """The trained method; the first, if there are several."""
    methods: list[str] | None = None
    """All the trained methods, if there are several."""
    log_odds: bool = False
    """Whether the methods explain the log-odds. A file that does not say means the logit."""
    tokens: list[str] | None = None
    """Vocabulary strings."""
    tokens_by_class: dict[str, list[str]] | None = None
    """If given, a row's targets are its gold class's list, and `tokens` is the union."""
    words: list[str] | None = None
    position: int | None = None
    k: int | None = Field(None, ge=1)
    park_at: float | None = Field(None, ge=0, le=100)
    share: float | None = Field(None, gt=0, le=1)
    special_tokens: bool = False
    """Whether special tokens count among a text's tokens."""
    target_cls: bool | None = Field(None, exclude_if=lambda value: value is None)
    """If false, the leading special token is never a target. With sample-top it is not ranked either."""

    @property
    def trained(self) -> list[str]:
        return self.methods or [self.method]
