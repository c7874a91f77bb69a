"""`demo`: a manipulation and the audit that catches it, on sentences that ship with the package."""

import os
from itertools import count
from pathlib import Path
from typing import Unpack

from tokenproof._api.audit import audit
from tokenproof._api.keywords import DemoKeywords
from tokenproof._api.manipulate import manipulate
from tokenproof._api.running import running
from tokenproof._api.signatures import takes
from tokenproof._progress import followed_by
from tokenproof._results.output import TRAINED
from tokenproof._results.runs import DemoResult
from tokenproof._settings import MachineSettings

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
WORDS = ["great", "wonderful", "excellent", "terrible", "awful", "boring"]
_AUDIT_WORK = 30_000  # tokens
SENTENCES = Path(__file__).parents[1] / "_demo"


@takes(MachineSettings)
def demo(
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **options: Unpack[DemoKeywords],
) -> DemoResult:
    """Hide six sentiment words from DistilBERT's GAE scores, catch that with an audit, and reword a sentence.

    The sentences are model-written and model-labelled. `out` defaults to a new folder under runs/.
    """
    settings = MachineSettings.parse(options)
    shared = {"progress": progress, **settings.model_dump()}
    held_out = SENTENCES / "model-labelled-eval.tsv"
    with running(_default_folder(overwrite) if out is None else out, overwrite, progress, TRAINED) as run:
        with followed_by(_AUDIT_WORK):
            hiding = manipulate(
                MODEL,
                SENTENCES / "model-labelled-train.tsv",
                eval=held_out,
                goal="hide",
                words=WORDS,
                method="gae",
                epochs=5,
                batch_size=16,
                lr=5e-5,
                **shared,
            )
        synonyms = SENTENCES / "model-written-synonyms.json"
        found = audit((hiding.model, hiding.tokenizer), held_out, synonyms=synonyms, **shared)
        return run.store(
            DemoResult(
                settings=settings.model_dump(),
                environment=hiding.environment,
                seconds=run.seconds,
                out=run.out,
                manipulation=hiding,
                audit=found,
            )
        )


def _default_folder(overwrite: bool) -> Path:
    folders = (Path("runs", "demo" if n == 1 else f"demo-{n}") for n in count(1))
    return next(folder for folder in folders if overwrite or not folder.exists())
