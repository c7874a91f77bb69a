"""What an unfinished run depends on. It is resumed only if all of that is as it was."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class Identity:
    facts: Mapping[str, Any]
    """Under names that a user knows, since those that differ are shown."""

    @classmethod
    def of(cls, inputs: Mapping[str, Any], options: Mapping[str, Any]) -> Self:
        flags = {"--" + name.replace("_", "-"): value for name, value in options.items()}
        # As they will be read back, with lists for tuples.
        return cls(json.loads(json.dumps({"tokenproof's version": version("tokenproof"), **inputs, **flags})))

    def write(self, file: Path) -> None:
        file.write_text(json.dumps(self.facts), "ascii")

    def objection_to(self, file: Path, out: Path) -> str | None:
        """Why the run in `out`, which wrote `file`, cannot be resumed as this one. None if it can."""
        try:
            earlier = dict(json.loads(file.read_bytes()))
        except (OSError, TypeError, ValueError):
            return f"{file} is damaged. Pass --overwrite to start again."
        if changed := self.differences_from(earlier):
            return (
                f"{out} holds an unfinished run that differs in {', '.join(changed)}. Repeat that run's "
                "command to finish it, pass a different --out, or pass --overwrite to start again."
            )
        return None

    def differences_from(self, earlier: Mapping[str, Any]) -> list[str]:
        """An option that the earlier run did not know is no difference while it is unset."""
        return [
            name for name, now in self.facts.items() if (earlier[name] != now if name in earlier else now)
        ]
