"""A study's data sets: found by name, read once, and copied beside the cells for any worker to read."""

import hashlib
import io
import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tokenproof._base.errors import InputError, flag
from tokenproof._data.examples import Example, Examples
from tokenproof._data.files import READERS, format_suffix
from tokenproof._data.reading import read_examples
from tokenproof._data.settings import DataSettings, Wanted
from tokenproof._data.sources import ALIASES
from tokenproof._results.output import write_whole
from tokenproof._study.definition import DataFiles

_HELD_OUT_SHARE = 0.2
_HELD_OUT_STEMS = ("dev", "validation", "test")
_WHOLE_STEMS = ("all", "sample")


@dataclass(frozen=True)
class Split:
    lines: bytes
    """As JSON Lines."""
    rows: int
    words: np.ndarray
    """The count in each row."""
    class_names: list[str] | None
    commonest_share: float
    """The accuracy of always giving the commonest label."""

    @classmethod
    def of(cls, rows: Sequence[Example], class_names: list[str] | None) -> "Split":
        columns = {"text": "text", "pair": "pair", "label": "label", "marked": "rationale"}
        used = {
            name: attribute
            for name, attribute in columns.items()
            if any(getattr(r, attribute) is not None for r in rows)
        }
        lines = (
            json.dumps({name: getattr(row, attribute) for name, attribute in used.items()}, default=str)
            for row in rows
        )
        words = np.array([sum(len(text.split()) for text in row.segments) for row in rows])
        commonest = max(Counter(str(row.label) for row in rows).values())
        return cls("\n".join(lines).encode(), len(rows), words, class_names, commonest / len(rows))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.lines + json.dumps(self.class_names).encode()).hexdigest()[:16]

    def copied_to(self, folder: Path) -> Path:
        """Labels that index class names keep them, which takes Parquet."""
        file = folder / f"{self.digest}.{'parquet' if self.class_names else 'jsonl'}"
        if not file.exists():
            write_whole(file, self._as_parquet() if self.class_names else self.lines)
        return file

    def _as_parquet(self) -> bytes:
        import datasets
        import pyarrow.parquet

        rows = list(map(json.loads, self.lines.splitlines()))
        label = datasets.ClassLabel(names=self.class_names)
        features = datasets.Dataset.from_list(rows).features
        features["label"] = datasets.List(label) if isinstance(rows[0]["label"], list) else label
        pyarrow.parquet.write_table(
            pyarrow.Table.from_pylist(rows, features.arrow_schema), file := io.BytesIO()
        )
        return file.getvalue()


@dataclass(frozen=True)
class DataSet:
    train: Split
    eval: Split
    has_rationales: bool


def read_data_set(name: str, named: Mapping[str, DataFiles], home: Path, folder: str | None) -> DataSet:
    """`home` is where the study file's own paths start."""
    if name in named:
        files = named[name]
        train, held_out = (source and _near(source, home) for source in (files.train, files.eval))
    else:
        train, held_out = _in_folder(name, Path(folder).expanduser()) if folder else _on_hub(name)
        files = DataFiles(train=train)
    settings = DataSettings(**files.model_dump(include=set(DataSettings.model_fields)))

    def read(source: str, for_training: bool) -> Examples:
        wanted = Wanted(labels=True, rationales=True, optional=True, rationale_column=files.rationale_column)
        examples = read_examples(source, settings, wanted, for_training=for_training)
        if all(row.label is None for row in examples.rows):
            raise InputError(
                f"{examples.source} has no labels. Name their column with data.{name}.label_column."
            )
        return examples.labelled()

    examples = read(str(train), for_training=True)
    has_rationales = any(row.rationale is not None for row in examples.rows)
    if held_out:
        parts = [
            Split.of(part.rows, part.class_names) for part in (examples, read(held_out, for_training=False))
        ]
        return DataSet(parts[0], parts[1], has_rationales)
    if len(examples.rows) * _HELD_OUT_SHARE < 1:
        raise InputError(
            f"{examples.source} has too few rows to hold some out. Name others as data.{name}.eval."
        )
    held = examples.sample(int(len(examples.rows) * _HELD_OUT_SHARE), seed=0)
    taken = {row.row for row in held}
    kept = [row for row in examples.rows if row.row not in taken]
    return DataSet(Split.of(kept, examples.class_names), Split.of(held, examples.class_names), has_rationales)


def _near(source: str, home: Path) -> str:
    """A name that ends like a data file is a path. Any other is the hub's."""
    return str(home / os.path.expanduser(source)) if format_suffix(Path(source)) in READERS else source


def _on_hub(name: str) -> tuple[str, str]:
    if name not in ALIASES:
        raise InputError(
            f"The key 'data' names {name!r}, which is none of the hub's {', '.join(ALIASES)}. "
            f"Give its files in a table [data.{name}], or pass {flag.data_folder}."
        )
    return name, name


def _in_folder(name: str, folder: Path) -> tuple[str, str | None]:
    files = sorted((folder / name).iterdir()) if (folder / name).is_dir() else []
    by_stem = {
        file.name.lower().partition(".")[0]: str(file) for file in files if format_suffix(file) in READERS
    }
    held_out = next((by_stem[stem] for stem in _HELD_OUT_STEMS if stem in by_stem), None)
    if "train" in by_stem:
        return by_stem["train"], held_out
    if whole := next((by_stem[stem] for stem in _WHOLE_STEMS if stem in by_stem), held_out):
        return whole, None
    stems = ", ".join(("train", *_HELD_OUT_STEMS, *_WHOLE_STEMS))
    raise InputError(
        f"The key 'data' names {name!r}, but {folder / name} holds no data file called any of: {stems}. "
        f"Add one, or pass another {flag.data_folder}."
    )
