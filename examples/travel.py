"""The manual's quick model: TF-IDF with logistic regression. It learns from 130 reviews, so it is weak."""

import csv
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

with (Path(__file__).parent / "trips" / "model-labelled-train.tsv").open(encoding="utf-8") as file:
    rows = list(csv.DictReader(file, delimiter="\t"))

model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=30))
model.fit([row["text"] for row in rows], [row["label"] for row in rows])
