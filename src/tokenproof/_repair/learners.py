"""How each sort of model takes a repair. One that cannot be trained from here gets only the rows."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tokenproof._base.errors import InputError, first_line, flag, listing
from tokenproof._base.progress import stage
from tokenproof._data.labels import label_text
from tokenproof._models.given import Given, estimator_in
from tokenproof._models.head import SINGLE
from tokenproof._models.model import Model
from tokenproof._models.opening import open_model
from tokenproof._repair.kind import Repair
from tokenproof._repair.proof import How
from tokenproof._repair.settings import RepairSettings

if TYPE_CHECKING:
    from tokenproof._training.checkpoints import Checkpoints

_FOR_NETWORKS = ("method", "weight", "lr", "epochs")


class UntrainedError(Exception):
    """Its message says why the model could not be trained."""


@dataclass(frozen=True)
class Learnt:
    model: Model
    source: Any
    """As `audit` takes it."""
    rows: int
    steps: int = 0
    live: dict[str, Any] = field(default_factory=dict)
    """The result's `model` and `tokenizer`."""
    environment: dict[str, str] = field(default_factory=dict)


@dataclass
class Learner:
    given: Given
    repair: Repair[Any]

    how: ClassVar[How]

    def __post_init__(self) -> None:
        defaults = RepairSettings()
        for name in _FOR_NETWORKS:
            if getattr(self.settings, name) != getattr(defaults, name):
                raise InputError(
                    f"{getattr(flag, name)} is for training a network, and not {self.original.name}. Drop it."
                )

    @property
    def original(self) -> Model:
        return self.repair.training.model

    @property
    def settings(self) -> RepairSettings:
        """With the defaults of this training."""
        return self.repair.settings

    @property
    def source(self) -> Any:
        """The original, as `audit` takes it."""
        return self.given.model

    def require_able(self) -> None:
        """Before any audit is paid for."""

    def learn(self, checkpoints: "Checkpoints | None") -> Learnt:
        raise NotImplementedError


class RowsOnly(Learner):
    def require_able(self) -> None:
        raise UntrainedError(f"tokenproof cannot train {self.original.name}.")


class Refitting(Learner):
    """A clone of a scikit-learn estimator, which starts from nothing."""

    how = "refitted"

    def learn(self, checkpoints: "Checkpoints | None") -> Learnt:
        from sklearn.base import clone

        source, rows = self.given.source, self.repair.counterfactuals
        original = estimator_in(source)
        targets = self._targets(original, self.repair.training.labels[[row.source for row in rows]])
        try:
            estimator = clone(original)
            unseeded = (name for name, value in estimator.get_params().items() if value is None)
            estimator.set_params(**{n: self.settings.seed for n in unseeded if n.endswith("random_state")})
            with stage("Refitting"):
                estimator.fit([row.example.as_given for row in rows], targets)
        except Exception as error:  # the user's code may raise anything
            fault = f"{type(error).__name__}: {first_line(error)}"
            raise UntrainedError(f"A clone of {self.original.name} could not be fitted ({fault}).") from error
        asked = estimator if source is original else getattr(estimator, source.__name__)
        model = open_model(Given(asked, None, self.given.settings, self.given.rows))
        return Learnt(model, asked, len(rows), live={"model": estimator})

    def _targets(self, estimator: Any, labels: np.ndarray) -> np.ndarray:
        """In the estimator's own encoding, so that its clone gives the same classes in the same order."""
        head, classes = self.original.head, getattr(estimator, "classes_", None)
        if head.kind != SINGLE or classes is None:
            values = labels.astype(int if head.has_classes else float)
            return values.ravel() if values.size == len(values) else values
        if missing := [name for n, name in enumerate(head.labels) if n not in labels]:
            raise InputError(
                f"No row of {self.repair.training.source} is labelled {listing(missing)}, and a refitted "
                "model would lack that class. Pass the rows that the original was fitted on."
            )
        names = list(map(label_text, classes))
        columns = list(map(names.index, head.labels)) if {*head.labels} <= {*names} else range(len(names))
        return np.asarray(classes)[columns][labels]
