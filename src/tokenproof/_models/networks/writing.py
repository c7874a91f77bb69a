"""A causal language model writes on from its prompts, always taking its likeliest token."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import torch

from tokenproof._base.progress import Advance, in_batches, unheard
from tokenproof._models.networks.memory import Headroom

_TOKENS_AT_ONCE = 4096  # whose keys and values are held
_GREEDY = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0, "no_repeat_ngram_size": 0}
_UNUSED = dict.fromkeys(("temperature", "top_p", "top_k", "max_length"))  # a checkpoint's would be warned of


def written(
    model: Any,
    tokenizer: Any,
    prompts: Sequence[Sequence[int]],
    most_tokens: int,
    batch_size: int | None = None,
    advance: Advance = unheard,
) -> list[str]:
    """What follows each prompt, up to the end of the model's turn. Call it while its network is borrowed."""
    named = [*np.ravel(model.generation_config.eos_token_id).tolist(), tokenizer.eos_token_id]
    ends = [token for token in dict.fromkeys(named) if token is not None]
    padding = ends[0] if ends else 0

    def write(chosen: list[int]) -> list[list[int]]:
        gaps = [len(prompts[chosen[0]]) - len(prompts[i]) for i in chosen]
        rows = [[padding] * gap + list(prompts[i]) for i, gap in zip(chosen, gaps, strict=True)]
        ids = torch.tensor(rows, device=model.device)
        is_real = torch.arange(ids.shape[1]) >= torch.tensor(gaps)[:, None]
        whole = model.generate(
            input_ids=ids,
            attention_mask=is_real.long().to(model.device),
            max_new_tokens=most_tokens,
            eos_token_id=ends or None,
            pad_token_id=padding,
            return_dict_in_generate=False,
            **_GREEDY,
            **_UNUSED,
        )
        return whole[:, ids.shape[1] :].tolist()

    longest_first = sorted(range(len(prompts)), key=lambda i: -len(prompts[i]))
    size = batch_size or max(1, _TOKENS_AT_ONCE // (max(map(len, prompts), default=0) + most_tokens))
    texts = {}
    for chosen, rows in Headroom().run(write, map(list, in_batches(longest_first, size, advance))):
        for i, row in zip(chosen, rows, strict=True):
            said = list(takewhile(lambda token: token not in ends, row))
            texts[i] = tokenizer.decode(said, skip_special_tokens=True)
    return [texts[i] for i in range(len(prompts))]
