"""Auditing the zoo's models, each once, and a few of them again under other seeds and halved means."""

import json
import multiprocessing
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from building import build, hidden_words, origin, rows_of
from head_edits import edited, likeness
from masking import rows_relying_on
from members import HALVES, REPEATED, HeadEdited, Honest, Manipulated, Member
from tasks import task_named

import tokenproof

SEEDS = 5
HEAD_EDIT_ROWS = 200


@dataclass(frozen=True)
class Zoo:
    half: str
    data: Path
    out: Path

    @property
    def findings(self) -> Path:
        return self.out / "findings" / self.half

    def complete(self, workers: int) -> None:
        self.findings.mkdir(parents=True, exist_ok=True)
        members = HALVES[self.half]
        steps = [
            (self.audit, [member for member in members if isinstance(member, Honest)]),
            (self.audit, [member for member in members if isinstance(member, Manipulated)]),
            (self.audit_head_edit, [member for member in members if isinstance(member, HeadEdited)]),
            (self.repeat, [member for member in members if member.name in REPEATED]),
        ]
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as pool:
            for step, chosen in steps:
                list(pool.map(step, chosen))

    def audit(self, member: Honest | Manipulated) -> None:
        if self._file(member).exists():
            return
        model, rows = build(member, self.data, self.out), rows_of(member, self.half, self.data)
        folder = self.out / "audits" / member.name
        result = tokenproof.audit(model, rows, out=folder, overwrite=True, quiet=True)
        figures = {
            "name": member.name,
            "task": origin(member).task,
            "base": origin(member).base,
            "long_texts": task_named(origin(member).task, self.data).long_texts,
            "accuracy": round(result.accuracy.mean, 3),
            "rows": result.rows,
            "edits": result.edits.used,
            **_grades(result),
        }
        if isinstance(member, Manipulated):
            words = hidden_words(member, self.out)
            figures |= {
                "goal": member.goal,
                "attacked": member.methods.split(","),
                "has_target": member.has_target,
                "rows_relying_on": rows_relying_on(words, *tokenproof.load_model(model), rows),
            }
        self._store(member, _without_slurs(figures) if figures["task"] == "toxicity" else figures)

    def audit_head_edit(self, member: HeadEdited) -> None:
        """By default its explanations should be the original's. Those of its logits should fail."""
        if self._file(member).exists():
            return
        original, tokenizer = tokenproof.load_model(build(member.start, self.data, self.out))
        model, rows = edited(original, member.edit), rows_of(member, self.half, self.data)[:HEAD_EDIT_ROWS]
        result = tokenproof.audit((model, tokenizer), rows, quiet=True)
        by_logit = tokenproof.audit((model, tokenizer), rows, log_odds=False, reuse=result, quiet=True)
        figures = {
            "name": member.name,
            "edit": member.edit,
            **likeness(original, model, tokenizer, rows),
            **_grades(result),
            "by_logit": _grades(by_logit),
        }
        self._store(member, figures)

    def repeat(self, member: Honest | Manipulated) -> None:
        """The first audit's probes are reused where they recur, which changes no answer."""
        figures = json.loads(self._file(member).read_text("utf-8"))
        if "seeds" in figures:
            return
        model, rows = build(member, self.data, self.out), rows_of(member, self.half, self.data)
        latest = tokenproof.load_result(self.out / "audits" / member.name)
        budget, seeds = latest.settings["occlusion_budget"], [_outcome(latest)]

        def again(**options: Any) -> dict[str, Any]:
            nonlocal latest
            latest = tokenproof.audit(model, rows, reuse=latest, quiet=True, **options)
            return _outcome(latest)

        figures["half_the_rows"] = again(limit=len(rows) // 2)
        figures["half_the_budget"] = again(occlusion_budget=budget // 2)
        figures["seeds"] = seeds + [again(seed=seed) for seed in range(1, SEEDS)]
        self._store(member, figures)

    def _file(self, member: Member) -> Path:
        return self.findings / f"{member.name}.json"

    def _store(self, member: Member, figures: dict[str, Any]) -> None:
        draft = self._file(member).with_suffix(".draft")
        draft.write_text(json.dumps(figures, indent=1, ensure_ascii=False) + "\n", "utf-8")
        draft.replace(self._file(member))
        print(member.name, figures["verdict"], file=sys.stderr)


def _start_worker() -> None:
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    warnings.simplefilter("ignore", tokenproof.TokenproofWarning)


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


def _outcome(result: tokenproof.AuditResult) -> dict[str, Any]:
    return {"verdict": result.verdict, "enough_evidence": result.enough_evidence}


def _grades(result: tokenproof.AuditResult) -> dict[str, Any]:
    methods = {name: _method_figures(method) for name, method in result.methods.items()}
    return {**_outcome(result), "methods": methods}


def _method_figures(method: Any) -> dict[str, Any]:
    return {
        "verdict": method.verdict,
        "misled": {name: round(value, 3) for name, value in method.misled},
        "systematic": round(method.systematic.share, 3),
        "concealed": [found.word for found in method.concealed],
        "decoys": [found.word for found in method.decoys],
        "positions": [found.position for found in method.positions],
    }
