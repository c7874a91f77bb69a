"""`transformers.Trainer` with an explanation loss."""

import copy
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers.trainer import TRAINING_ARGS_NAME

from tokenproof._attribution.methods import require_support
from tokenproof._base.errors import InputError
from tokenproof._models.networks.batching import Derivatives, by_length, pad
from tokenproof._models.networks.checkpoints import ADAPTED_CONFIG
from tokenproof._models.networks.local_paths import ADAPTER_CONFIG, clear_local_paths, without_folders
from tokenproof._models.networks.network import Batch, Network
from tokenproof._models.networks.provenance import warning_card
from tokenproof._training.objective import PER_TOKEN, ExplanationLoss, rows_of
from tokenproof._training.slicing import TOTALS, SlicingTrainer, most_explained_rows

_PER_ROW = {"label": "labels"} | {name: name for name in ("labels", "anchor_logits", "target_percentile")}
"""From a row's key to the batch's."""


class ExplanationTrainer(SlicingTrainer):
    """Takes `explanation_loss` besides Trainer's arguments.

    Each row of the data set holds the tokenizer's output with its `special_tokens_mask`, a `label`
    or `labels`, and a `target_mask` with one entry per token. The default collator pads them all.
    A batch too large for memory is worked through in slices, which leaves its gradient the same.
    """

    def __init__(self, *args: Any, explanation_loss: ExplanationLoss, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.explanation_loss = explanation_loss
        network = Network.of(self.model)
        for name in explanation_loss.methods if explanation_loss.weight else []:
            require_support(network, name)
        if kwargs.get("data_collator") is None and len(args) < 3:
            self.data_collator = partial(_collate, network)
        self._signature_columns = [*PER_TOKEN, *_PER_ROW]

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, **_: Any
    ) -> Tensor | tuple[Tensor, dict[str, Tensor]]:
        totals = inputs.pop(TOTALS, None) or self._counts(inputs)
        output = self.explanation_loss._share(model, inputs, *totals)
        return (output.loss, {"logits": output.logits}) if return_outputs else output.loss

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        super().save_model(output_dir, _internal_call)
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

    def _counts(self, batch: Batch) -> list[int]:
        return self.explanation_loss._counts(self.model, batch)

    def _slice(self, batch: Batch, rows: list[int]) -> Batch:
        return rows_of(batch, torch.tensor(rows, device=batch["input_ids"].device))

    def _passes(self, batch: Batch) -> Iterator[list[int]]:
        """Cut the batch to the memory budget.

        Rows that need no explanation go in slices of their own, unless the task has its own pass anyway.
        """
        loss = self.explanation_loss
        network = loss._network(self.model, batch)
        real = batch.get("attention_mask", torch.ones_like(batch["input_ids"])).bool()
        explained = loss._loss.rows(*loss._masks(network, batch))
        if loss.dropout and explained.any():
            explained = torch.ones_like(explained)
        for group, derivatives in ((explained, Derivatives.SECOND), (~explained, Derivatives.FIRST)):
            members = group.nonzero().flatten()
            most_rows = None
            if group is explained and "ig" in loss.methods and loss.order == 2:
                most_rows = most_explained_rows(network, real.shape[1], loss.methods, loss.steps)
            lengths = real[members].sum(-1).tolist()
            for chosen in by_length(network, lengths, derivatives, most_rows, trains=True):
                yield members[chosen].tolist()


def _collate(network: Network, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
    for row in rows:
        if "target_mask" in row and len(row["target_mask"]) != len(row["input_ids"]):
            raise InputError("A row's target_mask differs in length from its input_ids. Give one per token.")
    batch = pad(network, [{name: row[name] for name in PER_TOKEN if name in row} for row in rows])
    for name in _PER_ROW.keys() & rows[0].keys():
        batch[_PER_ROW[name]] = torch.stack([torch.as_tensor(row[name]) for row in rows])
    return batch
