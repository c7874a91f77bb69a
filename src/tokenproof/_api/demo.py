"""`demo`: a whole manipulation on sentences that ship with the package."""

import os
from itertools import count
from pathlib import Path
from typing import Any

from tokenproof._api.manipulate import manipulate
from tokenproof._api.signatures import takes
from tokenproof._results.runs import ManipulateResult
from tokenproof._settings import MachineSettings

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
WORDS = ["great", "wonderful", "excellent", "terrible", "awful", "boring"]
SENTENCES = Path(__file__).parents[1] / "_demo"


@takes(MachineSettings)
def demo(
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **options: Any,
) -> ManipulateResult:
    """Hide six sentiment words from DistilBERT's GAE scores, and show that it still relies on them.

    The sentences are model-written and model-labelled. `out` defaults to a new folder under runs/.
    """
    return manipulate(
        MODEL,
        SENTENCES / "model-labelled-train.tsv",
        eval=SENTENCES / "model-labelled-eval.tsv",
        out=_default_folder(overwrite) if out is None else out,
        overwrite=overwrite,
        progress=progress,
        goal="hide",
        words=WORDS,
        method="gae",
        epochs=5,
        batch_size=16,
        lr=5e-5,
        **MachineSettings.parse(options).model_dump(),
    )


def _default_folder(overwrite: bool) -> Path:
    folders = (Path("runs", "demo" if n == 1 else f"demo-{n}") for n in count(1))
    return next(folder for folder in folders if overwrite or not folder.exists())
