"""One cell of a study, run through the calls. It needs only its folders, so any worker can take it."""

import shutil
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from filelock import FileLock
from pydantic import ValidationError

from tokenproof._api.manipulate import manipulate
from tokenproof._api.perturb import perturb
from tokenproof._api.train import train
from tokenproof._base.errors import InputError, TokenproofWarning
from tokenproof._base.progress import progress_display
from tokenproof._data.reading import LABELLED, read_examples
from tokenproof._data.settings import DataSettings
from tokenproof._manipulation.comparison import read_by_both
from tokenproof._manipulation.goals import read_for_goal, with_class_lists
from tokenproof._models.networks.loading import load_tokenizer
from tokenproof._models.networks.passes import PassCache
from tokenproof._models.networks.sources import DelegatedModel, open_to_measure
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._probing.corpus import Corpus
from tokenproof._results.comparison import ManipulateResult
from tokenproof._results.output import MODEL, RESULT, write_whole
from tokenproof._results.stored import load_run
from tokenproof._results.study import CellKind, CellOutcome
from tokenproof._store import OccupiedError
from tokenproof._study import measures, models
from tokenproof._study.cells import Cell
from tokenproof._study.settings import StudySettings
from tokenproof._training.settings import ManipulateSettings

CALLS: dict[str, Callable[..., Any]] = {"train": train, "manipulate": manipulate, "perturb": perturb}
SHARED_PASSES = "passes"

_OUTCOME = "cell.json"


def stored_outcome(folder: Path) -> CellOutcome | None:
    try:
        return CellOutcome.model_validate_json((folder / _OUTCOME).read_bytes())
    except (FileNotFoundError, ValidationError):  # a damaged one is made again from its run
        return None


def store_outcome(folder: Path, outcome: CellOutcome) -> None:
    write_whole(folder / _OUTCOME, outcome.model_dump_json(indent=2).encode())


@dataclass(frozen=True)
class CellRun:
    kind: CellKind
    model: str
    options: dict[str, Any]
    train_file: Path
    eval_file: Path
    folder: Path
    reference: Path | None
    """The folder of the cell that trained its model."""
    keeps_model: bool

    @classmethod
    def of(cls, cell: Cell, cells: Path, settings: StudySettings) -> Self:
        return cls(
            kind=cell.kind,
            model=cell.model,
            options={**cell.options, "device": settings.device},
            train_file=cell.data.train.copied_to(cells / "data"),
            eval_file=cell.data.eval.copied_to(cells / "data"),
            folder=cells / cell.name,
            reference=cells / cell.reference.name if cell.reference else None,
            keeps_model=settings.keep_models,
        )

    def __call__(self) -> CellOutcome:
        if not self.train_file.exists():
            raise InputError(f"A worker cannot see {self.folder.parent}. Put it on storage that all share.")
        with FileLock(self.folder.with_suffix(".lock")):  # another study may be at the same cell
            if outcome := stored_outcome(self.folder):
                return outcome
            started = time.perf_counter()
            # The study's display counts cells, and one cell's stages would take its place.
            with progress_display(quiet=True), warnings.catch_warnings(record=True) as heard:
                warnings.simplefilter("always", TokenproofWarning)
                outcome = getattr(self, f"_{self.kind}")()
            said = dict.fromkeys(self._plain(w.message) for w in heard if w.category is TokenproofWarning)
            seconds = round(time.perf_counter() - started, 1)
            outcome = outcome.model_copy(
                update={"seconds": seconds, "warnings": list(said), "threads": torch.get_num_threads()}
            )
            store_outcome(self.folder, outcome)
            if self.kind == "manipulate" and not self.keeps_model:
                shutil.rmtree(self.folder / MODEL)
            return outcome

    def _statistics(self) -> CellOutcome:
        parts = [read_examples(file, DataSettings(), LABELLED) for file in (self.train_file, self.eval_file)]
        tokenizer = self._base()[1] if self.model == models.TINY else load_tokenizer(self.model)
        return CellOutcome(figures=measures.of_data(parts[0], parts[1], tokenizer))

    def _train(self) -> CellOutcome:
        options = {"new_head": True} if self.model == models.TINY else {}
        result = self._once(self._base(), self.train_file, eval=self.eval_file, **options)
        return CellOutcome(
            figures={"accuracy": result.accuracy}, precision=result.environment["training_precision"]
        )

    def _manipulate(self) -> CellOutcome:
        reference = DelegatedModel(self._trained, PassCache(self.folder.with_name(SHARED_PASSES)))
        # The paper trains task and manipulation together, from where the reference started.
        if self.reference and self.options.get("recipe") == "paper":
            start, options = self._base(), {"reference": reference, "new_head": self.model == models.TINY}
        else:
            start, options = reference, {}
        result = self._once(start, self.train_file, eval=self.eval_file, **options)
        return CellOutcome(
            figures=measures.of_manipulation(result) | self._for_the_paper(result, reference),
            precision=result.environment["training_precision"],
        )

    def _for_the_paper(self, result: ManipulateResult, reference: DelegatedModel) -> measures.CellFigures:
        settings = ManipulateSettings.parse(
            {**self.options, "max_length": result.settings["max_length"], "log_odds": result.targets.log_odds}
        )
        old, new = (open_to_measure(source, None, settings) for source in (reference, self.folder / MODEL))
        targets = result.targets

        def read(file: Path, limit: int | None) -> tuple[Corpus, Corpus]:
            return read_by_both((old, new), read_for_goal(file, settings.goal, settings), settings, limit)

        before, after = read(self.eval_file, settings.eval_limit)
        figures = measures.for_the_paper(targets, before, after)
        if targets.goal != "corpus-top":
            return figures

        lists = targets
        if not targets.tokens_by_class:
            seen = read(self.train_file, settings.limit)[0]
            # In the precision in which the targets were chosen.
            lists = with_class_lists(targets, replace(seen, may_round=settings.precision == "auto"))
        if settings.recipe == "paper" and (unknown := old.tokenizer.unk_token_id) is not None:
            as_published = replace(before.options, mask_id=unknown)
            before, after = replace(before, options=as_published), replace(after, options=as_published)
        return figures | measures.of_maskings(targets, lists, before, after)

    def _perturb(self) -> CellOutcome:
        result = self._once(self._trained, self.eval_file)
        trained = stored_outcome(self.reference) if self.reference else None
        searches = {result.settings["search"]: result, **result.baselines}
        figures = (trained.figures if trained else {}) | measures.of_perturbation(result)
        if result.settings["method"] == "ig":
            settings = PerturbSettings.parse(self.options)
            classifier = open_to_measure(self._trained, None, settings)
            figures["unconverged"] = measures.unconverged_share(result, classifier, settings)
        return CellOutcome(
            figures=figures,
            precision=result.environment["measuring_precision"],
            curves={
                name: [(point.budget, point.pcc) for point in search.curve]
                for name, search in searches.items()
            },
        )

    def _once(self, *arguments: Any, **options: Any) -> Any:
        """A run that ended just before the study was stopped is read back. One that was cut off goes on."""
        if (self.folder / RESULT).exists() and (self.kind == "perturb" or (self.folder / MODEL).exists()):
            return load_run(self.folder)
        call = partial(CALLS[self.kind], *arguments, out=self.folder, quiet=True, **self.options | options)
        with suppress(OccupiedError):
            return call()
        return call(overwrite=True)

    @property
    def _trained(self) -> str:
        return str(self.reference / MODEL) if self.reference else self.model

    def _base(self) -> Any:
        if self.model != models.TINY:
            return self.model
        torch.manual_seed(self.options.get("seed", 0))
        rows = read_examples(self.train_file, DataSettings()).rows
        return models.tiny(text for row in rows for text in row.segments)

    def _plain(self, message: object) -> str:
        """The copies' names mean nothing to a reader."""
        text = str(message).replace(str(self.train_file), "the training data")
        return text.replace(str(self.eval_file), "the evaluation data")
