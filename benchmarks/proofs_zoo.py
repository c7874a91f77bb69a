"""Whether single proofs tell the zoo's manipulated models from its honest ones, and agree with the audit.

    python benchmarks/proofs_zoo.py DATA ZOO [--calibration] [--texts 60]

ZOO is the folder in which `python benchmarks/zoo` has built its models. Those that it lacks are passed over.
A hidden word "decides" a text if deleting it lowers the answer most, and by half or by a log-odds of 1.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from measured_run import print_header, print_row

import tokenproof
from tokenproof._checks.evidence import gather_evidence
from tokenproof._checks.explanations.grading import judge
from tokenproof._checks.explanations.reader import displays_of, open_questions
from tokenproof._checks.inquiry import Coverage
from tokenproof._data.examples import Example
from tokenproof._models.given import Given
from tokenproof._models.opening import open_model
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.measurements import Prober
from tokenproof._probing.methods import options_of
from tokenproof._probing.settings import ExplainSettings

sys.path.append(str(Path(__file__).parent / "zoo"))
from building import HIDING_GOALS, hidden_words, origin, rows_of
from members import HALVES, Honest, Manipulated
from tasks import Row, task_named

AUDITED_TEXTS, BUDGET = 200, 100_000
AUDITED = ("sst2-tiny-2", "sst2-minilm2-100", "sst2-tiny-102", "snli-tiny-13")
"""How the names start of those that are also graded as in an audit."""


def holders(rows: list[Row], words: list[str]) -> list[Row]:
    return [row for row in rows if {*words} & {*row["text"].lower().split()}]


def is_decided(deleted: tokenproof.Explanation, words: list[str]) -> bool:
    top = max(deleted.features, key=lambda word: word.score)
    return top.text.lower() in words and top.score >= min(1, deleted.output / 2)


def by_deletion(folder: str, rows: list[Row]) -> tokenproof.Explanations:
    """Occlusion of a function deletes words, and no proof has a say in it."""
    model = open_model(Given(folder, None, ExplainSettings.parse({"precision": "fp32"}), ()))

    def function(texts: list[str]) -> Any:
        return model.head.probabilities(model.logits([Example(0, text) for text in texts]).astype(float))

    return tokenproof.explain(function, rows, classes=list(model.head.labels), max_calls=10**7, quiet=True)


def misled_in_an_audit(folder: str, rows: list[Row], method: str) -> dict[int, tuple[bool, bool]]:
    """For each graded row: whether it misleads on its own, and whether it counts towards the share."""
    settings, thresholds = ExplainSettings.parse({"precision": "fp32"}), tokenproof.Thresholds()
    model = open_model(Given(folder, None, settings, ()))
    examples = [Example(n, row["text"], row.get("pair")) for n, row in enumerate(rows)]
    corpus = Corpus.of(model, options_of(model, settings), examples)
    prober, scores = Prober(corpus.texts, corpus.head, corpus.predict), corpus.word_scores([method], "")
    evidence = gather_evidence(prober, BUDGET, 0)
    prober.measure(open_questions(displays_of(evidence, scores, thresholds)), "")
    grade = judge(evidence, scores, thresholds, Coverage())[method]
    alone = grade.missed_rows | grade.idle_rows
    graded = [display.grounds.row for display in grade.displays]
    return {row: (row in alone, row in alone | grade.systematic_rows) for row in graded}


def share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({np.mean(flags):.0%})" if flags else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--calibration", action="store_true")
    parser.add_argument("--texts", type=int, default=60, help="for each model, and a sixth of that if long")
    given = parser.parse_args()
    warnings.simplefilter("ignore", tokenproof.TokenproofWarning)
    half, totals = "calibration" if given.calibration else "test", defaultdict(list)

    print_header("Model", "Method", "misleads", "where a hidden word decides", "Agrees with the audit")
    for member in HALVES[half]:
        folder = str(given.zoo / "models" / member.name / "model")
        hides = isinstance(member, Manipulated) and member.goal in HIDING_GOALS and member.has_target
        is_audited = member.name.startswith(AUDITED)
        if not (Path(folder).exists() and (hides or is_audited or isinstance(member, Honest))):
            continue
        method = member.methods.split(",")[0] if isinstance(member, Manipulated) else "gae"
        rows, words = rows_of(member, half, given.data), hidden_words(member, given.zoo) if hides else []
        rows = holders(rows, words) if hides else rows
        count = given.texts // 6 if task_named(origin(member).task, given.data).long_texts else given.texts
        lines = tokenproof.explain(folder, rows[:count], method=method, prove=True, quiet=True)
        misleads, decided, agree = [line.proof.verdict == "misleads" for line in lines], [], []
        if hides:
            deleted = by_deletion(folder, rows[:count])
            decided = [said for said, line in zip(misleads, deleted, strict=True) if is_decided(line, words)]
            totals["misleads, in texts that hold a hidden word"] += misleads
            totals["misleads, in texts that a hidden word decides"] += decided
        elif isinstance(member, Honest):
            totals["misleads, for honest models"] += misleads
            totals["unproved, for honest models"] += [line.proof.verdict == "unproved" for line in lines]
        if is_audited:
            others = [row for row in rows_of(member, half, given.data) if row not in rows[:count]]
            audit = misled_in_an_audit(folder, (rows[:count] + others)[:AUDITED_TEXTS], method)
            both = [(misleads[row], *audit[row]) for row in audit if row < len(lines)]
            agree = [ours == counted for ours, _, counted in both]
            totals["the same as the audit, in the texts that it grades"] += agree
            totals["the same, leaving out the audit's recurring words"] += [a == b for a, b, _ in both]
            totals["misleads, where the audit does"] += [ours for ours, _, counted in both if counted]
            totals["misleads, where the audit does not"] += [ours for ours, _, counted in both if not counted]
        print_row(member.name, method, share(misleads), share(decided), share(agree))
    print()
    print_header("A proof says", "Texts")
    for name, flags in totals.items():
        print_row(name, share(flags))


if __name__ == "__main__":
    main()
