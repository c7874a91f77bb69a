"""BERT-base's log-odds for every subset of the words of five SST-2 sentences, under a seeded head.

It writes the tables from which the tests take exact Shapley values, in about five minutes on one core.
Usage: python benchmarks/shapley_games.py DATA tests/probing/bert_base_games.npz
"""

import csv
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "google-bert/bert-base-uncased"
ROWS = (32, 67, 256, 242, 273)  # of the validation split, with 8, 9, 10, 12 and 12 words

torch.manual_seed(0)
model = AutoModelForSequenceClassification.from_pretrained(MODEL).eval()
tokenizer = AutoTokenizer.from_pretrained(MODEL)


@torch.no_grad()
def game(words: list[str]) -> np.ndarray:
    """Bit i of an entry's index says whether word i is kept. The others are masked."""
    row = tokenizer(words, is_split_into_words=True)
    tokens = list(zip(row.input_ids, row.word_ids(), strict=True))
    ids = torch.tensor(
        [
            [token if word is None or kept >> word & 1 else tokenizer.mask_token_id for token, word in tokens]
            for kept in range(2 ** len(words))
        ]
    )
    v = torch.cat([model(part).logits.diff()[:, 0] for part in ids.split(128)])
    return (v * v[-1].sign()).numpy()


sentences = pd.read_csv(Path(sys.argv[1], "sst2", "dev.tsv"), sep="\t", quoting=csv.QUOTE_NONE).sentence
np.savez_compressed(sys.argv[2], **{str(row): game(sentences[row].split()) for row in ROWS})
