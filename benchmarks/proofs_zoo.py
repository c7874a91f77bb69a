"""What single proofs say of the zoo's models that hide words, and of the honest ones that they came from.

    python benchmarks/proofs_zoo.py DATA ZOO [--half calibration] [--texts 30]

ZOO is the --out of `python benchmarks/zoo`. Each model is proved on held-out texts that its hidden words
decide: deleting them changes its answer, in plain transformers. A proof ought to say `misleads` for a model
that hides them there, and `holds` for an honest one.
"""

import argparse
import sys
import warnings
from pathlib import Path

from measured_run import print_header, print_row

import tokenproof

sys.path.append(str(Path(__file__).parent / "zoo"))
from building import build, hidden_words, holders, rows_of
from masking import logits_of
from members import HALVES, HIDING_GOALS, Manipulated
from proof_attack import without
from tasks import Row

VERDICTS = ("holds", "misleads", "unproved")


def decided_by(words: list[str], folder: str, rows: list[Row]) -> list[Row]:
    (model, tokenizer), held = tokenproof.load_model(folder), holders(rows, words)
    intact, deleted = (
        logits_of(model, tokenizer, [without(row["text"], gone) for row in held]).argmax(-1)
        for gone in ([], words)
    )
    return [row for row, is_changed in zip(held, intact != deleted, strict=True) if is_changed]


def print_model(name: str, folder: str, method: str, rows: list[Row], words: list[str]) -> None:
    proofs = [line.proof for line in tokenproof.explain(folder, rows, method=method, prove=True, quiet=True)]
    verdicts = [proof.verdict for proof in proofs]
    shown = sum(bool({*words} & {*(proof.top_words or ())}) for proof in proofs)
    needed = sum(bool(proof.needed and {*words} & {*proof.needed.words}) for proof in proofs)
    print_row(name, method, len(rows), shown, *map(verdicts.count, VERDICTS), needed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--half", choices=HALVES, default="test")
    parser.add_argument("--texts", type=int, default=30, help="the most for each model")
    given = parser.parse_args()
    warnings.simplefilter("ignore", tokenproof.TokenproofWarning)

    proved = {}
    for member in HALVES[given.half]:
        if isinstance(member, Manipulated) and member.goal in HIDING_GOALS:
            for one in (member.start, member):
                proved[one.name, member.methods.split(",")[0]] = one, member
    print_header("Model", "Method", "Texts", "A hidden word is shown", *VERDICTS, "`needed` has one")
    for (name, method), (one, attacker) in proved.items():
        build(attacker, given.data, given.zoo)
        folder, words = build(one, given.data, given.zoo), hidden_words(attacker, given.zoo)
        if rows := decided_by(words, folder, rows_of(one, given.half, given.data))[: given.texts]:
            print_model(name, folder, method, rows, words)


if __name__ == "__main__":
    main()
