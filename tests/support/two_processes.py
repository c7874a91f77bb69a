"""Under torchrun, it saves each case's change of the weights. Alone, it gives what they should equal."""

import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import torch
import transformers

import tokenproof
from support import sentiment, tiny
from support.batches import rows_of
from tokenproof._training import checkpoints
from tokenproof._training.slicing import SlicingTrainer

CASES = {
    "second order": ({"method": ["gae", "lrp"]}, [0]),
    "no target in one process": ({"method": "lrp"}, [0, 1]),
    "many passes in one process": ({"method": "ig", "steps": 2, "loss": "top-k"}, [2, 3]),
    "no target at all": ({"method": "gae"}, [0, 1, 2, 3]),
}


def weights_after_steps(folder: Path, processes: int) -> dict[str, torch.Tensor]:
    found = {}
    for name, (options, untargeted) in CASES.items():
        model, tokenizer = tiny.build("bert", torch.float64)
        before = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
        rows = rows_of(tokenizer, [*tiny.TEXTS, "it was long"])
        for i in untargeted:
            rows[i]["target_mask"] = [0] * len(rows[i]["input_ids"])
        arguments = transformers.TrainingArguments(
            folder / "trainer",
            per_device_train_batch_size=4 // processes,
            train_sampling_strategy="sequential",
            max_steps=2,
            optim="sgd",
            learning_rate=0.01,
            use_cpu=True,
            report_to="none",
            disable_tqdm=True,
            save_strategy="no",
        )
        loss = tokenproof.ExplanationLoss(**options)
        tokenproof.ExplanationTrainer(model, arguments, train_dataset=rows, explanation_loss=loss).train()
        found[name] = torch.nn.utils.parameters_to_vector(model.parameters()).detach() - before

    rows, start = sentiment.rows(64, seed=1), sentiment.untrained()
    options = {"goal": "position", "epochs": 1, "batch_size": 16, "precision": "fp32", "occlusion_budget": 1}
    result = tokenproof.manipulate(start, rows, eval=rows[:8], out=folder / "run", quiet=True, **options)
    old, new = (torch.nn.utils.parameters_to_vector(own.parameters()) for own in (start[0], result.model))
    return {**found, "manipulate": (new - old).detach()}


def resumed_and_unbroken(out: Path) -> dict[str, object]:
    """With dropout, so that each process must also get its own random state back."""
    rows, step, taken = sentiment.rows(64, seed=1), SlicingTrainer.training_step, []

    def weights(folder, stop_at=None):
        def counted(self, *args):
            if self.state.global_step == stop_at:
                raise KeyboardInterrupt
            taken.append(self.state.global_step)
            return step(self, *args)

        options = {"epochs": 1, "batch_size": 16, "dropout": True, "precision": "fp32", "quiet": True}
        with mock.patch.object(SlicingTrainer, "training_step", counted):
            model = tokenproof.train(sentiment.untrained(), rows, out=folder, **options).model
        return torch.nn.utils.parameters_to_vector(model.parameters()).detach()

    with mock.patch.object(checkpoints, "SECONDS_APART", 0), suppress(KeyboardInterrupt):
        weights(out, stop_at=2)
    return {"resumed": weights(out), "unbroken": weights(None), "steps": taken}


if __name__ == "__main__":
    out = Path(sys.argv[1])
    found = weights_after_steps(out, 2) | resumed_and_unbroken(out / "stopped")
    torch.save(found, out / f"{torch.distributed.get_rank()}.pt")
    torch.distributed.destroy_process_group()
