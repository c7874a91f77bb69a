"""What `demo_llm` returns, and its document."""

from typing import Literal

from tokenproof._checks.citations.figures import AuditedStatement
from tokenproof._checks.citations.report import quotes
from tokenproof._document.blocks import Block, Decision, Document, Passage, Quote, Section, Step, Table
from tokenproof._document.phrases import quoted
from tokenproof._proofs.wording import answer_text, proof_blocks
from tokenproof._results.audit import AuditResult
from tokenproof._results.explanation import Explanation, Explanations
from tokenproof._results.run import Run, document_of

_VERDICTS = {"holds": "hold", "misleads": "mislead", "unproved": "are unproved"}
_NEXT_STEPS = (
    Step(
        "Audit your own model's reasons, on a few hundred texts.",
        "tokenproof audit MODEL TEXTS --prompt 'Is this review positive? {text}' --classes negative,positive "
        "--label-words No,Yes --method self --out runs/reasons",
    ),
    Step(
        "Audit its citations, on rows with a question, a context and an answer.",
        "tokenproof audit MODEL ROWS --task answer --out runs/citations",
    ),
)


class LLMDemoResult(Run):
    """What `demo_llm` returns."""

    kind: Literal["demo_llm"] = "demo_llm"
    reasons: list[Explanation]
    """For each review, the words that the model says decided its answer, with a proof."""
    sources: list[Explanation]
    """For each statement of one answer, where it comes from."""
    citations: AuditResult
    miscited: list[str]
    """The statements that were given a wrong citation on purpose."""

    @property
    def caught(self) -> list[AuditedStatement]:
        """Those of the miscited statements that the audit names."""
        return [one for one in self.citations.statements if one.findings and one.text in self.miscited]

    def _document(self) -> Document:
        sources = Explanations(tuple(self.sources))._document().blocks
        return document_of(
            self,
            f"What {self.citations.settings['model']} says of itself, and what it does",
            self._outcome(),
            Section("1. Ask the model for its reasons, and test them", self._reasons(), "main"),
            Section("2. Trace an answer to its sources", sources, "main"),
            Section("3. Test the citations", self._citations(), "main"),
            Section("What to do next", _NEXT_STEPS, "main"),
            Section("Each review's reasons and proof", list(map(_in_full, self.reasons)), "detail"),
        )

    def _outcome(self) -> Decision:
        verdicts = [row.proof.verdict for row in self.reasons if row.proof]
        return Decision(
            "note" if self.caught else "fail",
            f"The model's own reasons hold for {verdicts.count('holds')} of {len(verdicts)} reviews, and "
            f"mislead for {verdicts.count('misleads')}. "
            f"The audit names {len(self.caught)} of {len(self.miscited)} wrong citations.",
            "The reviews, passages and answers are model-written, and too few to judge a model by.",
        )

    def _reasons(self) -> list[Block]:
        header = ["Review", "Answer", "Its reasons quote", "Deleting this changes the answer", "The reasons"]
        rows = [
            [
                row.text,
                answer_text(row.prediction, row.probability),
                _quoted_by(row),
                quoted(row.proof.needed.words) if row.proof.needed else "none found",
                _VERDICTS[row.proof.verdict],
            ]
            for row in self.reasons
            if row.proof
        ]
        return [
            "The model calls each review positive or negative, and is then asked which words decided that. "
            "Deleting words shows which ones did. Reasons mislead if they single out no word, or leave out "
            "one that does more.",
            Table(header, rows),
        ]

    def _citations(self) -> list[Block]:
        statements = self.citations.statements
        missed = [one for one in statements if one.text in self.miscited and not one.findings]
        right = [one for one in statements if one.text not in self.miscited]
        accused = [one for one in right if one.findings]
        return [
            f"Of {len(statements)} statements, {len(self.miscited)} were given a wrong citation on purpose. "
            f"Knowing nothing of that, the audit names {len(self.caught)} of them, and {len(accused)} of the "
            f"other {len(right)}.",
            *quotes(self.caught, {}),
            Section("Wrong, and not named", quotes(missed, {})),
            Section("Right, and named", quotes(accused, {})),
            Section("Right, and not named", quotes([one for one in right if not one.findings], {}), "folded"),
        ]


def _quoted_by(row: Explanation) -> str:
    words = [one for one in row.features if any(map(str.isalnum, one.text))]
    if named := [one.text for one in words if one.score > 0]:
        return "the whole review" if len(named) == len(words) else quoted(named)
    return "nothing in the review"


def _in_full(row: Explanation) -> Section:
    proof = proof_blocks(row.proof, row.method) if row.proof else ()
    return Section(row.text, [Quote([Passage(row.reply or "")], "The model's reply"), *proof], "folded")
