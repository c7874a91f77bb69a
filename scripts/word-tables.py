"""Writes the derived files of src/tokenproof/_checks/lists, whose README has their sources and licences.

    python scripts/word-tables.py FOLDER

FOLDER holds the US Census Bureau's dist.male.first, dist.female.first and dist.all.last of 1990.
It needs Babel, and downloads the model.
"""

import sys
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import torch
from babel import Locale
from transformers import AutoModel, AutoTokenizer

from tokenproof._data.words import STOP_WORDS

LISTS = Path(__file__).parent.parent / "src/tokenproof/_checks/lists"
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DIMENSIONS, STEPS_PER_DEVIATION = 96, 2


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def write_meanings() -> None:
    """The tokenizer's whole words, commonest first. Each has its embedding, and the model's reading of it."""
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()
    ids = tokenizer.get_vocab()
    words = [word for word in sorted(ids, key=ids.get) if word.isascii() and word.isalpha() and len(word) > 2]
    rows = torch.tensor([[tokenizer.cls_token_id, ids[word], tokenizer.sep_token_id] for word in words])
    with torch.inference_mode():
        read = torch.cat([model(batch).last_hidden_state.mean(1) for batch in rows.split(512)])
        embedded = model.get_input_embeddings()(rows[:, 1])
    joint = np.hstack([unit(part - part.mean(0)) for part in (unit(read.numpy()), unit(embedded.numpy()))])
    joint -= joint.mean(0)
    variances, axes = np.linalg.eigh(joint.T @ joint)
    # Half whitened, or the few widest axes would settle every neighbourhood.
    reduced = unit(joint @ axes[:, -DIMENSIONS:] / variances[-DIMENSIONS:] ** 0.25)
    steps = np.round(reduced / reduced.std() * STEPS_PER_DEVIATION).astype(np.int8)
    spelt = np.frombuffer(" ".join(words).encode(), np.uint8)
    np.savez_compressed(LISTS / "meanings.npz", words=spelt, vectors=steps)


def write_list(name: str, terms: list[str]) -> None:
    kept = dict.fromkeys(term for term in terms if term and term.lower() not in STOP_WORDS)
    (LISTS / f"{name}.txt").write_text("".join(f"{term}\n" for term in kept), "utf-8")


def census(path: Path, most: int) -> list[str]:
    return [line.split()[0].title() for line in path.read_text().splitlines()[:most]]


def listed(name: str) -> list[str]:
    return (LISTS / f"{name}.txt").read_text("utf-8").splitlines()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    by_sex = census(folder / "dist.male.first", 800), census(folder / "dist.female.first", 1000)
    write_list("first-names", [*chain(*zip_longest(*by_sex)), *listed("names")])
    write_list("surnames", census(folder / "dist.all.last", 600))
    territories = Locale("en").territories
    unions = ("EU", "EZ", "UN", "QO", "XA", "XB", "ZZ")
    names = [name for code, name in territories.items() if code.isalpha() and code not in unions]
    write_list("territories", [name for name in names if name.replace(" ", "").isalpha()])
    write_meanings()
