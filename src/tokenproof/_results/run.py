"""What the result of every command that writes a folder has, and what its document says of that."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from tokenproof._base.figures import Figures, Interval
from tokenproof._base.options import Settings, carried_over
from tokenproof._document.blocks import Block, Decision, Document, Section, facts_table
from tokenproof._document.html import as_view
from tokenproof._document.markdown import as_markdown
from tokenproof._document.phrases import quoted, with_interval
from tokenproof._results.output import MODEL, REPORT

LIBRARIES: tuple[str, ...] = ("tokenproof", "torch", "transformers")


class Run(Figures):
    format: Literal[1] = 1
    kind: str
    settings: dict[str, Any]
    """The arguments that repeat the run when they are passed to the call named by `kind`."""
    resolved: list[str] = Field(default=[], repr=False)
    """The settings whose values the run chose, since they were left open."""
    environment: dict[str, str]
    """The date, library versions, the device, and the precisions that were used."""
    repairable: bool = Field(default=True, exclude_if=bool, repr=False)
    """Whether the command `repair` could load and train the model."""
    seconds: float
    out: Path | None = Field(None, exclude=True)
    """The folder that holds this result, if any."""
    retired: dict[str, Any] = Field(default={}, exclude_if=lambda values: not values, repr=False)
    """What an earlier release stored and this one has no field for, by its path in result.json."""

    @property
    def given_settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name not in self.resolved}

    def __str__(self) -> str:
        return getattr(self, "summary", None) or super().__str__()

    def to_markdown(self) -> str:
        """The report without its details, for a pull request or a model card."""
        return as_markdown(self._document())

    def _repr_html_(self) -> str:
        return as_view(self._document())

    def _document(self) -> Document:
        raise NotImplementedError

    def _shown_files(self) -> dict[str, str]:
        """Those to tell a user of, by their titles."""
        return {"Report": REPORT}


def document_of(run: Run, title: str, *blocks: Block) -> Document:
    """With the date, if the run recorded one, and all its settings at the end."""
    date = run.environment.get("date")
    settings = facts_table({**run.settings, **run.environment, "seconds": run.seconds})
    blocks += (Section("All settings", [settings], "folded"),)
    return Document(f"{title}, {date}" if date else title, blocks)


def what_was_tested(run: Run, **more: str | None) -> Section:
    """So that a signature can be tied to one model and one set of texts."""
    is_new = isinstance(run, TrainedRun) and run.training.rows > 0
    facts, whose = run.environment, "The new model's" if is_new else "Its"
    covered = facts.get("model_sha256_covers")
    entries = {
        "Model": run.settings.get("model"),
        "Its revision": facts.get("model_revision"),
        f"{whose} fingerprint": covered and f"{facts['model_sha256']}, the SHA-256 of {covered}",
        f"{whose} weights' SHA-256": facts.get("weights_sha256"),
        "Texts": facts.get("data_read", run.settings.get("data")),
        "Their SHA-256": facts.get("data_sha256"),
        "Held-out texts": facts.get("eval_read"),
        "The held-out texts' SHA-256": facts.get("eval_sha256"),
        "Versions": ", ".join(f"{name} {facts[name]}" for name in LIBRARIES if name in facts),
    }
    return Section("What was tested", [facts_table(entries | more)], "main")


class Training(Figures):
    """How much training there was."""

    rows: int
    steps: int
    coverage: float | None = None
    """The share of the training rows that hold a target."""


class TrainedRun(Run):
    labels: list[str]
    training: Training
    model: Any = Field(None, exclude=True, repr=False)
    """The trained model. None in a result that was loaded from its folder."""
    tokenizer: Any = Field(None, exclude=True, repr=False)
    rows: int
    """The number of evaluation rows."""

    def _shown_files(self) -> dict[str, str]:
        return {"Model": MODEL} | super()._shown_files()

    def _for_the_card(self) -> tuple[float | None, list[str | dict[str, Any]]]:
        """The model's accuracy, and paragraphs on what the training changed. A mapping is shown as JSON."""
        raise NotImplementedError


class TrainResult(TrainedRun):
    """What `train` returns."""

    kind: Literal["train"] = "train"
    accuracy: float | None
    """On the evaluation rows. None if there were none."""
    accuracy_interval: Interval | None

    def _for_the_card(self) -> tuple[float | None, list[str | dict[str, Any]]]:
        return self.accuracy, []

    def _document(self) -> Document:
        if self.accuracy is None:
            outcome = Decision("note", "Accuracy was not measured,", "because no evaluation rows were given.")
        else:
            accuracy = with_interval(self.accuracy, self.accuracy_interval, ".3f")
            outcome = Decision(
                "note", f"Accuracy on {self.rows:,} rows: {accuracy},", "with its 95% interval."
            )
        done = f"{self.training.steps:,} steps on {self.training.rows:,} rows. Labels: {quoted(self.labels)}."
        return document_of(self, f"Fine-tuning of {self.settings['base']}", outcome, done)


def carried(run: Run, source: type[Settings], target: type[Settings]) -> dict[str, Any]:
    """The model, and those of the user's own choices that mean the same to the next command."""
    options = carried_over(run.given_settings, source, target)
    chosen = {name: value for name, value in options.items() if value != source.model_fields[name].default}
    return {"model": run.settings["model"], **chosen}


def beside(run: Run, suffix: str) -> str:
    return f"{run.out or 'runs/' + run.kind}-{suffix}"
