"""Proofs beside Anchors and greedy deletion, on the same texts: the size of what each finds, and its calls.

    pip install --no-deps anchor-exp
    python benchmarks/proofs_peers.py DATA ZOO [MODEL=TEXTS...]

Greedy deletion takes out the word that lowers the answer most, tries all the others again, and so on until
the answer changes. It is the peer of `needed`. An anchor is the peer of `enough`, and claims something else:
that the answer stays in 95% of the texts in which half of the other words are replaced at random.
"""

import argparse
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from anchor.anchor_text import AnchorText
from measured_run import print_header, print_row
from proofs import Place, Subject, places_of, without

import tokenproof

MOST_CALLS = 20_000  # for one text, after which a peer has found nothing

Found = tuple[int | None, int]
"""A size, and the calls that it took."""


class OutOfCallsError(Exception):
    pass


def greedy(subject: Subject, line: tokenproof.Explanation) -> Found:
    left, gone, calls = places_of(line), list[Place](), 1
    while left and calls < MOST_CALLS:
        answers = subject.ask_quickly([without(line, [*gone, word]) for word in left])
        calls += len(left)
        best = int(np.argmin([one[line.prediction] for one in answers]))
        gone.append(left.pop(best))
        if max(answers[best], key=answers[best].get) != line.prediction:
            return len(gone), calls
    return None, calls


def anchored(subject: Subject, line: tokenproof.Explanation) -> Found:
    """With its defaults and our words. A text that it asks about twice counts once, as in a proof."""
    known: dict[str, str] = {}

    def classify(texts: list[str]) -> np.ndarray:
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(new, subject.answers([(text,) for text in new]), strict=True))
        if len(known) > MOST_CALLS:
            raise OutOfCallsError
        return np.array([int(known[text] == line.prediction) for text in texts])

    words = [SimpleNamespace(text=word.text, idx=word.start) for word in line.features]
    np.random.seed(line.row)
    try:
        anchor = AnchorText(lambda _: words, ["other", "same"]).explain_instance(line.text, classify)
    except OutOfCallsError:
        return None, len(known)
    return len(anchor.names()), len(known)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("models", nargs="*", default=["sst2-minilm-1=30", "tf-idf=5"])
    given = parser.parse_args()
    warnings.simplefilter("ignore", tokenproof.TokenproofWarning)
    print_header("Model", "Search", "Found", "Median size", "Mean size", "Median calls", "Mean calls")
    for name, _, count in (one.partition("=") for one in given.models):
        subject = Subject.named(name, given.data, given.zoo)
        lines = subject.proved(subject.rows[: int(count)])
        proofs = [line.proof for line in lines]
        searches = {
            "needed (calls of the whole proof)": [
                (one.needed and len(one.needed.spans), one.calls) for one in proofs
            ],
            "greedy deletion": (greedy(subject, line) for line in lines),
            "enough (calls of the whole proof)": [(len(one.enough.spans), one.calls) for one in proofs],
            "Anchors": (anchored(subject, line) for line in lines),
        }
        for search, found in searches.items():
            sizes, calls = zip(*found, strict=True)
            sizes = [size for size in sizes if size is not None]
            figures = (f"{mean(values):.1f}" for values in (sizes, calls) for mean in (np.median, np.mean))
            print_row(name, search, f"{len(sizes)} of {len(lines)}", *figures)


if __name__ == "__main__":
    main()
