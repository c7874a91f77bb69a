"""`demo`: a manipulation, the audit that catches it and its repair, on sentences in the package."""

from itertools import count
from pathlib import Path

from tokenproof._api.audit import audit
from tokenproof._api.manipulate import manipulate
from tokenproof._api.repair import repair
from tokenproof._api.running import running
from tokenproof._api.settings import DemoCall
from tokenproof._api.signatures import public
from tokenproof._results.demo import DemoResult

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
WORDS = ["great", "wonderful", "excellent", "terrible", "awful", "boring"]
SENTENCES = Path(__file__).parents[1] / "_demo"

_COMPARING_BUDGET = 2_000  # the audit measures reliance in full


@public(DemoCall)
def demo(settings: DemoCall) -> DemoResult:
    """Hide six sentiment words from DistilBERT's GAE scores, catch that with an audit, and repair it.

    The sentences are model-written and model-labelled. `out` defaults to a new folder under runs/.
    """
    settings = settings.with_defaults(out=default_folder("demo", settings.overwrite))
    shared = {"quiet": settings.quiet, **settings.model_dump()}
    training, held_out = SENTENCES / "model-labelled-train.tsv", SENTENCES / "model-labelled-eval.tsv"
    with running(settings) as run:
        hiding = manipulate(
            MODEL,
            training,
            eval=held_out,
            goal="hide",
            words=WORDS,
            method="gae",
            epochs=2,
            batch_size=16,
            lr=5e-5,
            occlusion_budget=_COMPARING_BUDGET,
            **shared,
        )
        model, synonyms = (hiding.model, hiding.tokenizer), SENTENCES / "model-written-synonyms.json"
        found = audit(model, held_out, synonyms=synonyms, fail_on="fail", **shared)
        repaired = None
        if found.verdict == "fail":
            repaired = repair(
                model, training, eval=held_out, from_audit=found, epochs=3, batch_size=8, **shared
            )
        return run.publish(
            DemoResult(
                settings=settings.model_dump(),
                environment=hiding.environment,
                seconds=run.seconds,
                out=run.out,
                manipulation=hiding,
                audit=found,
                repair=repaired,
            )
        )


def default_folder(name: str, overwrite: bool) -> Path:
    folders = (Path("runs", name if n == 1 else f"{name}-{n}") for n in count(1))
    return next(folder for folder in folders if overwrite or not folder.exists())
