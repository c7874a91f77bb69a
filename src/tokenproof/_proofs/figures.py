"""What a result holds of a proof."""

from typing import Any, Literal

from pydantic import Field

from tokenproof._base.figures import Figures
from tokenproof._models.settings import Unit

ProofVerdict = Literal["holds", "misleads", "unproved"]
ProofReason = Literal[
    "missed",
    "idle",
    "diffuse",
    "unconfirmed",
    "other-class",
    "not-logged",
    "unsteady",
    "out-of-calls",
    "from-memory",
]


def _optional() -> Any:
    """A field that is written only where it applies."""
    return Field(default=None, exclude_if=lambda value: value is None)


class Answered(Figures):
    """An edited text. Given to the model as it stands, it gets this `prediction` and `probability`."""

    text: str
    pair: str | None = _optional()
    passages: list[str] | None = _optional()
    """For a context that is a list. One that was left out is empty, so the others keep their numbers."""
    prediction: str
    probability: float | None
    output: float | None = _optional()
    """For a regression, or a statement's log-odds."""
    labels: list[str] | None = _optional()
    """For a multi-label head, those that are on."""
    span: tuple[int, int] | None = _optional()
    """For an entity, where it stands in this text. Its own words are masked, and never deleted."""


class Exhibit(Answered):
    """Some units of a text, and the answer without them (`needed`) or with them alone (`enough`)."""

    spans: list[tuple[int, int]]
    """Of each unit, in the original."""
    words: list[str]
    """What stands there."""
    segments: list[int] | None = _optional()
    """For a pair or a list of passages, the text in which each stands."""
    smallest: bool
    """Whether every smaller set was tried."""
    replaced: Answered | None = _optional()
    """Bland words in the place of the needed ones, if the answer then stays. So grammar may be the cause."""


class Proof(Figures):
    """Evidence about one answer, found without the method's help."""

    needed: Exhibit | None = None
    """Deleting these changes the answer, and putting any one back restores it. None if none were found."""
    enough: Exhibit | None = None
    """These alone keep the answer and half of its log-odds, and none can be dropped."""
    verdict: ProofVerdict = "unproved"
    """Whether the method's top words hold a cause of the answer."""
    calls: int
    """The texts that the model read."""
    reason: ProofReason | None = _optional()
    """Why the verdict is not `holds`."""
    word: str | None = _optional()
    """The cause that the top words hold or miss, or the idle word that leads them."""
    output: float | None = _optional()
    """For a regression, that of the whole text."""
    top_words: list[str] | None = _optional()
    unit: Unit = Field(default="word", exclude_if=lambda unit: unit == "word")

    @property
    def is_complete(self) -> bool:
        """Whether both searches ran to their end."""
        return self.reason not in ("unsteady", "out-of-calls")


class Fingerprint(Figures):
    """The model to which a proof applies."""

    name: str
    sha256: str
    covers: str
    """What went into the digest."""
