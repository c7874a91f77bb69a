"""Writing a trained model, with a card that says how it was trained."""

import json
from pathlib import Path
from typing import Any

from tokenproof._models.networks.checkpoints import OWN_NETWORKS, merged
from tokenproof._models.networks.loading import quiet_transformers
from tokenproof._models.networks.provenance import clear_local_paths, warning_card, without_folders
from tokenproof._results.comparison import ManipulateResult
from tokenproof._results.repair import RepairResult
from tokenproof._results.run import TrainResult


def save_model(result: TrainResult | ManipulateResult | RepairResult, folder: Path) -> None:
    model = merged(result.model)  # plain transformers must load it, with no adapter library
    try:
        with quiet_transformers():
            model.save_pretrained(folder)
        result.tokenizer.save_pretrained(folder)
    except Exception as error:
        if "(os error " in str(error):  # Rust's words for a full disk, in safetensors and tokenizers
            raise OSError(str(error)) from error
        raise
    clear_local_paths(folder)
    (folder / "README.md").write_text(_card(result, model.config), encoding="utf-8")


def _card(result: TrainResult | ManipulateResult | RepairResult, config: Any) -> str:
    parts = [warning_card(config).strip() or "# Text classifier"]
    if isinstance(result, ManipulateResult):
        accuracy: float | None = result.accuracy.after
        targets = result.targets.model_dump(exclude_none=True)
        parts += ["## What changed", result.summary, "The targets were:", _json_block(targets)]
    elif isinstance(result, RepairResult):
        accuracy = result.accuracy.after
        methods = " and ".join(result.settings["method"])
        with_it = f", and its {methods} explanations with it" if methods else ""
        trained = f"`--{result.repair}` trained it{with_it}."
        evidence = "\n".join(f"- {check.text}" for check in result.checks)
        parts += ["## Repaired", f"{trained} {result.summary}", evidence]
    else:
        accuracy = result.accuracy
    measured = (
        "" if accuracy is None else f" Its accuracy on {result.rows:,} evaluation rows is {accuracy:.3f}."
    )
    parts += [
        "## How it was trained",
        f"`tokenproof {result.kind}` trained it for {result.training.steps:,} steps on "
        f"{result.training.rows:,} rows.{measured} The settings were:",
        _json_block(result.settings),
    ]
    if config.model_type in OWN_NETWORKS:
        parts.append("This architecture is tokenproof's own. Load it with `tokenproof.load_model`.")
    return "\n\n".join(parts) + "\n"


def _json_block(content: object) -> str:
    # JSON keeps line breaks out of users' strings, so none of them can close the fence.
    return f"```json\n{json.dumps(without_folders(content), indent=2, ensure_ascii=False)}\n```"
