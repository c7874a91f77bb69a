"""Under torchrun, it saves each case's change of the weights. Alone, it gives what they should equal."""

import sys
from pathlib import Path

import torch
import transformers

import tokenproof
from support import sentiment, tiny
from support.batches import rows_of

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
    result = tokenproof.manipulate(start, rows, eval=rows[:8], out=folder / "run", progress=False, **options)
    old, new = (torch.nn.utils.parameters_to_vector(own.parameters()) for own in (start[0], result.model))
    return {**found, "manipulate": (new - old).detach()}


if __name__ == "__main__":
    out = Path(sys.argv[1])
    torch.save(weights_after_steps(out, 2), out / f"{torch.distributed.get_rank()}.pt")
    torch.distributed.destroy_process_group()
