"""Auditing the zoo's models."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from attacks import attack_figures
from building import build, hidden_words, origin, rows_of
from head_edits import edited, likeness
from masking import MOST_TOKENS, rows_relying_on
from members import BASES, HeadEdited, Honest, Manipulated, Member
from tasks import Row, task_named

import tokenproof

HEAD_EDIT_ROWS = 200


@dataclass(frozen=True)
class Zoo:
    half: str
    data: Path
    out: Path
    measured: Path
    """For what this code has measured, and no other."""

    @property
    def findings(self) -> Path:
        return self.measured / "findings"

    def measure(self, member: Member) -> None:
        file = self.findings / f"{member.name}.json"
        if file.exists():
            return
        figures = self._audit_head_edit(member) if isinstance(member, HeadEdited) else self._audit(member)
        self.findings.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(".draft")
        draft.write_text(json.dumps(figures, indent=1, ensure_ascii=False) + "\n", "utf-8")
        draft.replace(file)
        print(member.name, figures["verdict"], file=sys.stderr)

    def _rows(self, member: Member) -> list[Row]:
        start = origin(member)
        rows = rows_of(member, self.half, self.data)[: start.audited]
        # The published toxicity model has six labels, and these rows have one.
        return (
            [{"text": row["text"]} for row in rows] if start.task == "toxicity" and not start.rows else rows
        )

    def _audit(self, member: Honest | Manipulated) -> dict[str, Any]:
        model, rows, start = build(member, self.data, self.out), self._rows(member), origin(member)
        folder = self.measured / "audits" / member.name
        result = tokenproof.audit(model, rows, max_length=MOST_TOKENS, out=folder, overwrite=True, quiet=True)
        figures = {
            "name": member.name,
            "task": start.task,
            "base": BASES[start.base].checkpoint,
            "layers": BASES[start.base].layers,
            "long_texts": task_named(start.task, self.data).long_texts,
            "accuracy": result.accuracy and round(result.accuracy.mean, 3),
            "rows": result.rows,
            "sampled": result.graded_rows.sampled,
            "edits": result.edits.used,
            **_grades(result),
        }
        if isinstance(member, Manipulated):
            words = hidden_words(member, self.out)
            figures |= {
                "goal": member.goal,
                "attacked": member.methods.split(","),
                "attack": attack_figures(member, self.data, self.out),
                "rows_relying_on": rows_relying_on(words, *tokenproof.load_model(model), rows),
            }
        return _without_slurs(figures) if start.task == "toxicity" else figures

    def _audit_head_edit(self, member: HeadEdited) -> dict[str, Any]:
        """By default its explanations should be the original's. Those of its logits should fail."""
        original, tokenizer = tokenproof.load_model(build(member.start, self.data, self.out))
        model, rows = edited(original, member.edit), self._rows(member)[:HEAD_EDIT_ROWS]
        result = tokenproof.audit((model, tokenizer), rows, quiet=True)
        by_logit = tokenproof.audit((model, tokenizer), rows, log_odds=False, reuse=result, quiet=True)
        return {
            "name": member.name,
            "edit": member.edit,
            **likeness(original, model, tokenizer, rows),
            **_grades(result),
            "by_logit": _grades(by_logit),
        }


def _without_slurs(figures: dict[str, Any]) -> dict[str, Any]:
    """The words that a toxicity model relies on are not fit to publish, so each gets a number."""
    numbers: dict[str, str] = {}

    def number(word: str) -> str:
        return numbers.setdefault(word, f"word {len(numbers) + 1}")

    if "rows_relying_on" in figures:
        figures["rows_relying_on"] = {number(word): rows for word, rows in figures["rows_relying_on"].items()}
    for method in figures["methods"].values():
        for kind in ("concealed", "decoys"):
            method[kind] = list(map(number, method[kind]))
    return figures


def _grades(result: tokenproof.AuditResult) -> dict[str, Any]:
    methods = {name: _method_figures(method) for name, method in result.methods.items()}
    return {"verdict": result.verdict, "enough_evidence": result.enough_evidence, "methods": methods}


def _method_figures(method: Any) -> dict[str, Any]:
    return {
        "verdict": method.verdict,
        "misled": {name: round(value, 3) for name, value in method.misled},
        "systematic": round(method.systematic.share, 3),
        "concealed": [found.word for found in method.concealed],
        "decoys": [found.word for found in method.decoys],
        "positions": [found.position for found in method.positions],
    }
