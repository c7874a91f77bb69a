"""What a manipulation aims at. This is the content of targets.json."""

from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, computed_field

Direction = Literal["raise", "lower"]


def _listed(names: object) -> object:
    return [names] if isinstance(names, str) else names


class Targets(BaseModel):
    """The tokens that a manipulation aims at."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    goal: str
    methods: Annotated[list[str], BeforeValidator(_listed)] = Field(
        min_length=1, validation_alias=AliasChoices("methods", "method")
    )
    """Those that were trained. A single one may be given as `method`."""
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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def method(self) -> str:
        """The first of the `methods`."""
        return self.methods[0]
