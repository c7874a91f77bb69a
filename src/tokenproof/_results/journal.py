"""Rows of a long run, written as they come, so that the same command can pick up where it was stopped."""

import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from tokenproof._perturb.figures import PerturbedRow
from tokenproof._results.output import remove_run
from tokenproof._results.stored import EXAMPLES, RESUME, example_line
from tokenproof._store.identity import Identity


class Journal:
    def __init__(self, out: Path | None, identity: Identity, start_afresh: bool) -> None:
        self.rows: list[PerturbedRow] = []
        self._out, self._identity = out, identity
        self._is_begun = False
        if out is not None and (out / RESUME).exists() and not start_afresh:
            self._resume(out)

    def add(self, rows: Sequence[PerturbedRow]) -> None:
        self.rows += rows
        if self._out is None:
            return
        if not self._is_begun:  # an earlier run goes only now that this one is known to work
            remove_run(self._out)
            self._identity.write(self._out / RESUME)
            self._is_begun = True
        with (self._out / EXAMPLES).open("ab") as file:
            file.write("".join(map(example_line, rows)).encode("ascii"))
            file.flush()
            os.fsync(file.fileno())

    def _resume(self, out: Path) -> None:
        self._identity.require_same(Identity.read(out / RESUME), out)
        with (out / EXAMPLES).open("a+b") as file:
            file.seek(0)
            whole = 0
            for line in file:
                try:
                    row = PerturbedRow.model_validate_json(line)
                except ValidationError:  # the run was stopped in the middle of this line
                    break
                if line.endswith(b"\n"):
                    self.rows.append(row)
                    whole += len(line)
            file.truncate(whole)
        self._is_begun = True
