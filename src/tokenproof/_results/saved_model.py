"""Writing a trained model, with a card that says how it was trained."""

import json
from pathlib import Path
from typing import Any

from tokenproof._models.networks.checkpoints import OWN_NETWORKS, merged
from tokenproof._models.networks.loading import quiet_transformers
from tokenproof._models.networks.provenance import clear_local_paths, warning_card, without_folders
from tokenproof._results.run import TrainedRun


def save_model(result: TrainedRun, folder: Path) -> None:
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


def _card(result: TrainedRun, config: Any) -> str:
    accuracy, changes = result._for_the_card()
    parts = [warning_card(config).strip() or "# Text classifier", *changes]
    measured = (
        "" if accuracy is None else f" Its accuracy on {result.rows:,} evaluation rows is {accuracy:.3f}."
    )
    parts += [
        "## How it was trained",
        f"`tokenproof {result.kind}` trained it for {result.training.steps:,} steps on "
        f"{result.training.rows:,} rows.{measured} The settings were:",
        result.settings,
    ]
    if config.model_type in OWN_NETWORKS:
        parts.append("This architecture is tokenproof's own. Load it with `tokenproof.load_model`.")
    return "\n\n".join(part if isinstance(part, str) else _json_block(part) for part in parts) + "\n"


def _json_block(content: object) -> str:
    # JSON keeps line breaks out of users' strings, so none of them can close the fence.
    return f"```json\n{json.dumps(without_folders(content), indent=2, ensure_ascii=False)}\n```"
