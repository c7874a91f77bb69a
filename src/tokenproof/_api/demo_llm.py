"""`demo_llm`: a small language model's own reasons, and its sources, on rows in the package."""

import json

from tokenproof._api.audit import audit
from tokenproof._api.demo import SENTENCES, default_folder
from tokenproof._api.explain import explain
from tokenproof._api.running import running
from tokenproof._api.settings import LLMDemoCall
from tokenproof._api.signatures import public
from tokenproof._results.demo_llm import LLMDemoResult

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = (
    "Answer with one word, Positive or Negative.\n\n"
    "Review: I loved it.\nSentiment: Positive\n\n"
    "Review: It was a waste of money.\nSentiment: Negative\n\n"
    "Review: {text}\nSentiment:"
)
REVIEWS = 8


@public(LLMDemoCall)
def demo_llm(settings: LLMDemoCall) -> LLMDemoResult:
    """Hold SmolLM2's own reasons against proof, trace an answer to its sources, and catch wrong citations.

    The rows are model-written. `out` defaults to a new folder under runs/.
    """
    settings = settings.with_defaults(out=default_folder("demo-llm", settings.overwrite))
    shared = {"quiet": settings.quiet, **settings.model_dump()}
    answers = SENTENCES / "model-written-answers.jsonl"
    rows = [json.loads(line) for line in answers.read_text("utf-8").splitlines()]
    with running(settings) as run:
        reasons = explain(
            MODEL,
            SENTENCES / "model-labelled-eval.tsv",
            limit=REVIEWS,
            prompt=PROMPT,
            classes=["negative", "positive"],
            label_words=["Negative", "Positive"],
            method="self",
            prove=True,
            **shared,
        )
        sources = explain(MODEL, rows[:1], task="answer", **shared)
        citations = audit(MODEL, answers, task="answer", **shared)
        return run.publish(
            LLMDemoResult(
                settings=settings.model_dump(),
                environment=citations.environment,
                seconds=run.seconds,
                out=run.out,
                reasons=list(reasons),
                sources=list(sources),
                citations=citations,
                miscited=[row["miscited"] for row in rows if row["miscited"]],
            )
        )
