"""The table of commands. A command's options are imported when it is named, and its work when it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Command:
    summary: str
    declared: str
    """Where its `Call` is, within the package."""
    work: str
    """Where the function is that takes the options as keywords."""
    is_blocked: Callable[[Any], bool] = lambda result: False
    strict: str | None = None
    """The help of --strict, if the user may let a blocked result pass."""
    needs_out: bool = True


COMMANDS = {
    "audit": Command(
        "Tell whether a model's explanations can be believed, from the model and 100 texts or more.",
        "_checks.settings:AuditCall",
        "_api.audit:audit",
        is_blocked=lambda audit: audit.blocked,
    ),
    "repair": Command(
        "Remove a model's reliance on words or kinds, or align or harden its explanations, with a proof.",
        "_repair.settings:RepairCall",
        "_api.repair:repair",
        is_blocked=lambda repair: not repair.held,
        strict="Exit with 1 if the repair is not proved.",
    ),
    "explain": Command(
        "Score each word of each text. A terminal gets coloured text, and a pipe gets JSON Lines.",
        "_probing.settings:ExplainCall",
        "_cli.explain:explain",
        needs_out=False,
    ),
    "train": Command(
        "Fine-tune a plain classifier, such as the reference for a manipulation.",
        "_training.settings:TrainCall",
        "_api.train:train",
    ),
    "manipulate": Command(
        "Train a model's explanations towards a goal, and measure what changed.",
        "_training.settings:ManipulateCall",
        "_api.manipulate:manipulate",
    ),
    "compare": Command(
        "Compare two models: accuracy, where the targets rank, and how much each relies on them.",
        "_manipulation.settings:CompareCall",
        "_api.compare:compare",
    ),
    "perturb": Command(
        "Swap words for synonyms so that the explanation changes and the prediction stays. "
        "The same command resumes it.",
        "_perturb.settings:PerturbCall",
        "_api.perturb:perturb",
    ),
    "study": Command(
        "Run a grid of trainings and attacks, such as a paper's table. The same command resumes it.",
        "_study.settings:StudyCall",
        "_study.study:study",
        is_blocked=lambda study: study.failed > 0,
        strict="Exit with 1 if a cell failed.",
    ),
    "demo": Command(
        "Hide six words from a real model's explanations, catch that and repair it, in minutes, "
        "with no data of yours.",
        "_api.settings:DemoCall",
        "_api.demo:demo",
        is_blocked=lambda demo: not (demo.caught and demo.repair and demo.repair.held),
        needs_out=False,
    ),
    "demo-llm": Command(
        "Test a small language model's own reasons and its citations, in minutes, with no data of yours.",
        "_api.settings:LLMDemoCall",
        "_api.demo_llm:demo_llm",
        is_blocked=lambda demo: not demo.caught,
        needs_out=False,
    ),
}


def imported(place: str) -> Any:
    return resolve_name(f"tokenproof.{place}")
