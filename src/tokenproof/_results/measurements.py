"""measurements.jsonl: a line that identifies the model, and then one for each answer."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tokenproof._base.errors import InputError, flag
from tokenproof._results.migration import model_facts
from tokenproof._store import Identity


@dataclass(frozen=True)
class StoredMeasurements:
    fingerprint: Identity
    values: dict[str, list[float]]
    """By the keys of a `Record`."""

    @classmethod
    def read(cls, file: Path) -> Self | None:
        """None if the file is missing, or is of another kind. A damaged line is skipped."""
        try:
            first, *lines = file.read_bytes().splitlines()
            fingerprint, values = Identity(model_facts(json.loads(first))), {}
        except (OSError, AttributeError, KeyError, TypeError, ValueError):
            return None
        for line in lines:
            with suppress(KeyError, TypeError, ValueError):
                entry = json.loads(line)
                values[f"{entry['text']} {entry['asked']}"] = list(map(float, entry["values"]))
        return cls(fingerprint, values)

    def of(self, model: Identity) -> dict[str, list[float]]:
        if changed := model.differences_from(self.fingerprint):
            raise InputError(f"The audit to reuse differs in {', '.join(changed)}. Drop {flag.reuse}.")
        return self.values

    def as_lines(self) -> str:
        lines: list[object] = [{"format": 1, "measured": self.fingerprint.facts}]
        for key, values in self.values.items():
            text, _, asked = key.partition(" ")
            lines.append({"text": text, "asked": asked, "values": values})
        return "".join(json.dumps(line) + "\n" for line in lines)
