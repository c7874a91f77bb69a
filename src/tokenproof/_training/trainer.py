"""`transformers.Trainer` with an explanation loss."""

import copy
import os
import re
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers.trainer import TRAINING_ARGS_NAME
from transformers.trainer_utils import RemoveColumnsCollator

from tokenproof._attribution.methods import require_support
from tokenproof._models.networks.checkpoints import ADAPTED_CONFIG
from tokenproof._models.networks.network import Network
from tokenproof._models.networks.provenance import (
    ADAPTER_CONFIG,
    clear_local_paths,
    warning_card,
    without_folders,
)
from tokenproof._training.objective import PER_ROW, PER_TOKEN, ExplanationLoss, collate, sliced
from tokenproof._training.slicing import SHARE, SlicingTrainer


class ExplanationTrainer(SlicingTrainer):
    """Takes `explanation_loss` besides Trainer's arguments.

    Each row of the data set holds the tokenizer's output with its `special_tokens_mask`, a `label`
    or `labels`, and a `target_mask` with one entry per token. The default collator pads them all.
    A batch too large for memory is worked through in slices, which leaves its gradient the same.
    """

    args: Any

    def __init__(self, *args: Any, explanation_loss: ExplanationLoss, **kwargs: Any) -> None:
        self.explanation_loss = explanation_loss
        super().__init__(*args, objective=lambda *call: sliced(self.explanation_loss, *call), **kwargs)
        network = Network.of(self.model)
        for name in explanation_loss.methods if explanation_loss.weight else []:
            require_support(network, name)
        if kwargs.get("data_collator") is None and len(args) < 3:
            self.data_collator = partial(collate, network)
        if self.args.remove_unused_columns:  # Trainer would keep only what the model itself reads
            self.args = copy.copy(self.args)
            self.args.remove_unused_columns = False
            self.data_collator = RemoveColumnsCollator(self.data_collator, [*PER_TOKEN, *PER_ROW])

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, *_: Any, **__: Any
    ) -> Tensor | tuple[Tensor, dict[str, Tensor]]:
        if SHARE in inputs:
            return super().compute_loss(model, inputs)
        output = self.explanation_loss(model, inputs)
        return (output.loss, {"logits": output.logits}) if return_outputs else output.loss

    def save_model(self, output_dir: str | None = None, *args: Any, **kwargs: Any) -> None:
        super().save_model(output_dir, *args, **kwargs)
        if not self.args.should_save:
            return
        folder, config = Path(output_dir or self.args.output_dir), Network.of(self.model).core.config
        if (folder / ADAPTER_CONFIG).exists():
            config.to_json_file(folder / ADAPTED_CONFIG)
        clear_local_paths(folder)
        arguments = copy.copy(self.args)
        vars(arguments).update(without_folders(vars(arguments)))
        torch.save(arguments, folder / TRAINING_ARGS_NAME)
        self._mend_card(folder)

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        super().create_model_card(*args, **kwargs)
        if self.is_world_process_zero():
            self._mend_card(Path(self.args.output_dir))

    def _mend_card(self, folder: Path) -> None:
        """Put the warning first, and take out PEFT's lines on a base that is a folder."""
        config, card = Network.of(self.model).core.config, folder / "README.md"
        text = card.read_text("utf-8") if card.exists() else ""
        if os.path.isdir(base := config.name_or_path):
            text = re.sub(rf"(?m)^(base_model: |- base_model:adapter:).*{re.escape(base)}.*\n", "", text)
            text = text.replace(base, Path(base).name) if os.path.isabs(base) else text
        if warning := warning_card(config):
            text = text.replace(f"{warning}\n", "")
            metadata = re.match(r"---\n.*?\n---\n", text, re.DOTALL)  # must stay on top
            start = metadata.end() if metadata else 0
            text = f"{text[:start]}{warning}\n{text[start:]}"
        if text:
            card.write_text(text, "utf-8")
