"""Writing a trained model, with a card that says how it was trained."""

import json
from pathlib import Path

from tokenproof._models.networks.provenance import clear_local_paths, warning_card, without_folders
from tokenproof._results.run import TrainedRun


def save_model(result: TrainedRun, folder: Path) -> None:
    from tokenproof._models.networks.checkpoints import OWN_NETWORKS, merged  # these need torch
    from tokenproof._models.networks.loading import quiet_transformers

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
    training = result.training
    how = f"`tokenproof {result.kind}` trained it for {training.steps:,} steps on {training.rows:,} rows."
    if model.config.model_type in OWN_NETWORKS:
        how += " This architecture is tokenproof's own. Load it with `tokenproof.load_model`."
    card = card_of(result, warning_card(model.config).strip() or "# Text classifier", how)
    (folder / "README.md").write_text(card, encoding="utf-8")


def card_of(result: TrainedRun, opening: str, how: str) -> str:
    accuracy, changes = result._for_the_card()
    if accuracy is not None:
        how += f" Its accuracy on {result.rows:,} evaluation rows is {accuracy:.3f}."
    parts = [opening, *changes, "## How it was trained", f"{how} The settings were:", result.settings]
    return "\n\n".join(part if isinstance(part, str) else _json_block(part) for part in parts) + "\n"


def _json_block(content: object) -> str:
    # JSON keeps line breaks out of users' strings, so none of them can close the fence.
    return f"```json\n{json.dumps(without_folders(content), indent=2, ensure_ascii=False)}\n```"
