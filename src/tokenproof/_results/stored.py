"""Reading back what a run stored."""

import os
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import TypeAdapter, ValidationError

from tokenproof._base.errors import InputError, first_line, flag
from tokenproof._data.decoding import decode
from tokenproof._data.files import parse_json
from tokenproof._manipulation.figures import Targets
from tokenproof._results.audit import AuditResult
from tokenproof._results.comparison import Comparison, ManipulateResult
from tokenproof._results.demo import DemoResult
from tokenproof._results.demo_llm import LLMDemoResult
from tokenproof._results.explanation import Explanation, Explanations
from tokenproof._results.measurements import StoredMeasurements
from tokenproof._results.migration import migrated, migrated_targets, retired_values
from tokenproof._results.output import COUNTERFACTUALS, EXAMPLES, MEASUREMENTS, RESULT
from tokenproof._results.perturb import PerturbResult
from tokenproof._results.repair import RepairResult
from tokenproof._results.run import TrainResult
from tokenproof._results.study import StudyResult

M = TypeVar("M")

FORMAT = 1

Result = (
    TrainResult
    | Comparison
    | ManipulateResult
    | PerturbResult
    | AuditResult
    | RepairResult
    | DemoResult
    | LLMDemoResult
    | StudyResult
)
_KINDS: dict[str, type[Result]] = {kind.model_fields["kind"].default: kind for kind in get_args(Result)}


def load_result(path: str | os.PathLike[str]) -> Result | Explanations:
    """Open the result in an output folder, a result.json, or the .jsonl file that `explain` wrote."""
    if (file := Path(path)).suffix.lower() != ".jsonl" or file.is_dir():
        return load_run(path)
    left_out = {"pair": None, "output": None}
    lines = [left_out | line if isinstance(line, dict) else line for line in _examples(file)]
    return Explanations(_validated(tuple[Explanation, ...], lines, str(file)))


def load_run(path: str | os.PathLike[str]) -> Result:
    file = Path(path) / RESULT if Path(path).is_dir() else Path(path)
    content = _read(file)
    if str(content.get("kind")) not in _KINDS:
        raise InputError(f"{file} is not a tokenproof result. Name a folder that a command wrote.")
    try:
        current = migrated(content) | {"out": file.parent}
    except (AttributeError, KeyError, TypeError):  # it is damaged, and validation will say where
        current = content
    for kind, field, name in (
        ("perturb", "examples", EXAMPLES),
        ("repair", "counterfactuals", COUNTERFACTUALS),
    ):
        if content["kind"] == kind and (file.parent / name).exists():
            current[field] = _examples(file.parent / name)
    result = _validated(_KINDS[content["kind"]], current, str(file))
    retired = dict(retired_values(content, result.model_dump(mode="json")))
    return result.model_copy(update={"retired": result.retired | retired})


def load_audit(source: "str | os.PathLike[str] | AuditResult", option: str) -> AuditResult:
    result = source if isinstance(source, AuditResult) else load_run(source)
    if not isinstance(result, AuditResult):
        raise InputError(f"{source} holds the result of {result.kind}. Pass {option} with an audit's folder.")
    return result


def load_measurements(source: "str | os.PathLike[str] | AuditResult") -> StoredMeasurements:
    if isinstance(source, AuditResult) and source._measurements:
        return source._measurements
    folder = source.out if isinstance(source, AuditResult) else Path(source).expanduser()
    if folder is None or (stored := StoredMeasurements.read(folder / MEASUREMENTS)) is None:
        raise InputError(
            f"{folder} has no readable {MEASUREMENTS}. Pass {flag.reuse} with an audit's folder."
        )
    return stored


def load_targets(source: Any) -> Targets:
    if isinstance(source, Targets):
        return source
    if isinstance(source, dict):
        return _validated(Targets, migrated_targets(source), "the targets")
    if isinstance(source, list | tuple) and source:
        return _validated(
            Targets, {"goal": "hide", "method": "gae", "log_odds": True, "words": source}, "the targets"
        )
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{flag.targets} takes a targets.json, its content, or a list of words.")
    file = Path(source)
    return _validated(Targets, migrated_targets(_read(file)), str(file))


def _examples(file: Path) -> list[Any]:
    lines = enumerate(_text(file).split("\n"), 1)
    return [parse_json(str(file), line, number) for number, line in lines if line.strip()]


def _text(file: Path) -> str:
    try:
        return decode(str(file), file.read_bytes())
    except OSError as error:
        raise InputError(
            f"Cannot read {file}: {error.strerror or first_line(error)}. Check the path."
        ) from error


def _read(file: Path) -> dict[str, Any]:
    content = parse_json(str(file), _text(file))
    if not isinstance(content, dict):
        raise InputError(f"{file} does not hold a JSON object. Name a file that tokenproof wrote.")
    if isinstance(content.get("format"), int) and content["format"] > FORMAT:
        raise InputError(
            f"{file} has format {content['format']}, which is newer than this tokenproof. Upgrade it."
        )
    return content


def _validated(kind: type[M], content: Any, source: str) -> M:
    try:
        return TypeAdapter(kind).validate_python(content)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        raise InputError(f"In {source}, `{field}` is wrong: {problem['msg']}. Correct it.") from None
