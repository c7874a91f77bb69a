"""When two runs are the same: their inputs have the same content, and their options the same values."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from tokenproof._base.errors import InputError, flag


class OccupiedError(InputError):
    """The place for the output holds other work, which only --overwrite may discard."""


@dataclass(frozen=True)
class Identity:
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Under names that a user knows, since those that differ are shown."""

    @classmethod
    def of(cls, inputs: Mapping[str, Any], options: Mapping[str, Any]) -> Self:
        flags = {"--" + name.replace("_", "-"): value for name, value in options.items()}
        return cls(json.loads(json.dumps({**inputs, **flags})))  # as they are read back: tuples become lists

    @classmethod
    def of_run(cls, model: "Identity", inputs: Mapping[str, Any], options: Mapping[str, Any]) -> Self:
        """For work that depends on tokenproof's own algorithms, and not on the model alone."""
        return cls.of({"tokenproof's version": version("tokenproof"), **model.facts, **inputs}, options)

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            return cls(dict(json.loads(file.read_bytes())))
        except (OSError, TypeError, ValueError):
            raise OccupiedError(f"{file} is damaged. Pass {flag(overwrite=True)} to start again.") from None

    def write(self, file: Path) -> None:
        file.write_text(json.dumps(self.facts), "ascii")

    def differences_from(self, earlier: "Identity") -> list[str]:
        """As the caller would name them."""
        return [
            getattr(flag, name[2:].replace("-", "_")) if name.startswith("--") else name
            for name in {**self.facts, **earlier.facts}
            if self.facts.get(name) != earlier.facts.get(name)
        ]


def require_no_other_run(out: Path | None, differences: Iterable[str]) -> None:
    if listed := ", ".join(differences):
        raise OccupiedError(
            f"{out} holds an unfinished run that differs in {listed}. Repeat that run's command to finish "
            f"it, pass a different {flag.out}, or pass {flag(overwrite=True)} to start again."
        )


def digest_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
