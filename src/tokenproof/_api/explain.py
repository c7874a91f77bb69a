"""`explain`: scores for each word or token of each text."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

from tokenproof._api.explanations import explanations_of
from tokenproof._api.models import on_workers, opened
from tokenproof._api.signatures import afresh_if_stale, public
from tokenproof._base.errors import InputError, flag
from tokenproof._base.progress import progress_display
from tokenproof._data.examples import is_chat
from tokenproof._data.reading import read_examples
from tokenproof._data.settings import DataSource
from tokenproof._document.html import as_page
from tokenproof._document.listing import CSV_ENCODING, own_index, write_rows
from tokenproof._probing.settings import ExplainCall
from tokenproof._results.explanation import FEATURE_COLUMNS, Explanation, Explanations
from tokenproof._store import Scratch
from tokenproof._tasks import targets_in


@public(ExplainCall)
def explain(settings: ExplainCall) -> Explanations:
    """Explain the model's answer for each row of `data`, or for each `text` (with its `pair`).

    A live transformers model needs its `tokenizer`, and is left as it was. The model may also be a pipeline,
    a function from texts to probabilities or to labels, or an object with `predict_proba`,
    `decision_function` or `predict`. A token classifier gets an explanation for each entity that it finds.
    `method` may be your own function of (texts, targets).
    With `prove`, each explanation gets a `proof`: edited texts that show what the answer rests on.
    `out` is a .jsonl, .csv or .html file. With one, the same call resumes a run that was stopped.
    """
    with progress_display(settings.quiet):
        return Explanations(tuple(_explained(settings)), own_index(settings.data))


def stream(settings: ExplainCall) -> Iterator[Explanation]:
    """For the shell: the explanations as they are computed or, if they go to `out`, none."""
    if settings.out is None:
        for rows in afresh_if_stale(_begun, settings):
            yield from rows
    else:
        afresh_if_stale(lambda call: deque(_explained(call), maxlen=0), settings)


def _begun(settings: ExplainCall) -> tuple[list[Explanation], Iterator[Explanation]]:
    """The first, and the rest to come. A run can start over only until it has printed a line."""
    rows = _explained(settings)
    return list(islice(rows, 1)), rows


def _explained(settings: ExplainCall) -> Iterator[Explanation]:
    """The explanations in input order, as they are computed. `out` arrives once the last has gone by."""
    out = settings.out
    if out and out.suffix.lower() not in (".jsonl", ".csv", ".html"):
        raise InputError(
            f"Cannot tell what to write to {out}. Pass {flag.out} with a .jsonl, .csv or .html name."
        )
    source = _one_source(settings.data, settings.text, settings.pair)
    if settings.pair is not None:
        settings = settings.with_defaults(text_column="text", pair_column="pair")
    with _claimed(settings) as (staging, scratch):
        examples = read_examples(source, settings, settings.wanted, announced=settings.text is None)
        sample = examples.sample(settings.limit, settings.seed)
        with (
            opened(settings, sample, examples.source, scratch) as model,
            on_workers(model, settings) as shared,
        ):
            rows = explanations_of(shared, targets_in(shared, examples, sample), settings, scratch)
            yield from _written(rows, staging, out.suffix.lower()) if staging and out else rows


def _claimed(settings: ExplainCall) -> AbstractContextManager[tuple[Path | None, Scratch]]:
    if settings.out is None:
        return nullcontext((None, Scratch(None, settings.overwrite)))
    from tokenproof._results.output import claimed_file  # it brings in every kind of result, which is slow

    return claimed_file(settings.out, settings.overwrite, [settings.model, settings.data])


def _written(rows: Iterable[Explanation], file: Path, suffix: str) -> Iterator[Explanation]:
    with file.open("w", encoding=CSV_ENCODING if suffix == ".csv" else "utf-8", newline="") as stream:
        if suffix == ".html":
            rows = tuple(rows)
            stream.write(as_page(Explanations(rows)._document()))
        has_header = False
        for row in rows:
            if suffix == ".csv":
                write_rows(stream, [*([] if has_header else [row._columns]), *row._records()])
                has_header = True
            elif suffix == ".jsonl":
                stream.write(json_line(row))
            yield row
        if suffix == ".csv" and not has_header:  # no entity was found
            write_rows(stream, [FEATURE_COLUMNS])


def json_line(row: Explanation) -> str:
    # ASCII, so that no reader's encoding and no terminal's control codes can alter a text.
    return json.dumps(row.to_dict(), allow_nan=False) + "\n"


def _one_source(data: DataSource | None, text: Any, pair: Any) -> DataSource:
    if (data is None) == (text is None) or (pair is not None and text is None):
        raise InputError(
            f"Give either DATA or {flag.text} (with {flag.pair} for a second text), and not both."
        )
    if data is not None:
        return data
    texts = [text] if isinstance(text, str) or is_chat(text) else list(text)
    if pair is None:
        return texts
    pairs = [pair] if isinstance(pair, str) else list(pair)
    if len(pairs) != len(texts):
        raise InputError(
            f"There are {len(texts)} texts and {len(pairs)} pairs. Give one {flag.pair} per {flag.text}."
        )
    return list(zip(texts, pairs, strict=True))
