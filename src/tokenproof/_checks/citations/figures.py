"""What result.json holds about an answer's statements. Passages are numbered from 1, as marks number them."""

from typing import Literal

from pydantic import Field

from tokenproof._base.figures import Figures
from tokenproof._checks.explanations.figures import ExplanationFindings

METHOD = "citations"

CitationFault = Literal["cited-not-used", "used-not-cited", "from-memory"]


class StatementSource(Figures):
    """A passage that a statement cites, or uses, or both."""

    passage: int
    cited: bool
    used: bool
    effect: float | None = None
    """What a used one adds to the statement's log-odds, with its backups taken out."""
    text: str | None = None
    """The sentence that carries the statement, or else the passage's opening. None if it does not exist."""
    span: tuple[int, int] | None = None
    """Of that sentence, in the passage. None if no one sentence carries the statement."""


class AuditedStatement(Figures):
    """A sentence of an answer, beside its sources."""

    row: int
    question: str
    start: int
    end: int
    text: str
    """As the answer has it, with its marks."""
    gain: float
    """What the whole context adds to its log-odds."""
    sources: list[StatementSource]
    """With none, it cites nothing and needs nothing, and is not graded."""
    findings: list[CitationFault]
    """With any, it misleads."""
    restates: bool = False
    """It follows from the answer before it, and so was tested without that."""


class CitationFindings(ExplanationFindings):
    statements: list[AuditedStatement] = Field(default=[], repr=False)
    """In the file's order."""
    given_answers: int = 0
    """How many of the answers came with the rows. The model wrote the others."""
