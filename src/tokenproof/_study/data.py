"""A study's data sets: found by name, read once, and copied beside the cells for any worker to read."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tokenproof._data.examples import Example, Examples, read_examples
from tokenproof._data.files import READERS, format_suffix
from tokenproof._data.hub import ALIASES
from tokenproof._data.labels import distinct_classes
from tokenproof._errors import InputError
from tokenproof._results.output import output_file
from tokenproof._settings import DataSettings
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

    @classmethod
    def of(cls, rows: Sequence[Example], class_names: Sequence[str] | None) -> "Split":
        names = dict(enumerate(class_names or []))

        def line(row: Example) -> str:
            label = names.get(row.label, row.label) if isinstance(row.label, int) else row.label
            cells = {"text": row.text, "pair": row.pair, "label": label, "marked": row.rationale}
            return json.dumps({name: cell for name, cell in cells.items() if cell is not None}, default=str)

        words = np.array([sum(len(text.split()) for text in row.segments) for row in rows])
        return cls("\n".join(map(line, rows)).encode(), len(rows), words)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.lines).hexdigest()[:16]

    def copied_to(self, folder: Path) -> Path:
        file = folder / f"{self.digest}.jsonl"
        if not file.exists():
            with output_file(file, overwrite=True, inputs=[]) as staging:
                staging.write_bytes(self.lines)
        return file


@dataclass(frozen=True)
class DataSet:
    train: Split
    eval: Split
    has_rationales: bool


def read_data_set(name: str, named: Mapping[str, DataFiles], home: Path, folder: str | None) -> DataSet:
    """`home` is where the study file's own paths start."""
    if name in named:
        files = named[name]
        train, held_out = (own and _near(own, home) for own in (files.train, files.eval))
    else:
        train, held_out = _in_folder(name, Path(folder).expanduser()) if folder else _on_hub(name)
        files = DataFiles(train=train)
    settings = DataSettings(**files.model_dump(include=set(DataSettings.model_fields)))

    def read(source: str, for_training: bool) -> Examples:
        examples = read_examples(
            source,
            settings,
            labelled=True,
            rationales=True,
            rationale_column=files.rationale_column,
            optional=True,
            for_training=for_training,
        )
        if all(row.label is None for row in examples.rows):
            raise InputError(
                f"{examples.source} has no labels. Name their column with data.{name}.label_column."
            )
        distinct_classes(examples)
        return examples

    examples = read(str(train), for_training=True)
    has_rationales = any(row.rationale is not None for row in examples.rows)
    if held_out:
        parts = [
            Split.of(own.rows, own.class_names) for own in (examples, read(held_out, for_training=False))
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
            f"Give its files in a table [data.{name}], or pass --data-folder."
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
        "Add one, or pass another --data-folder."
    )
