"""`load_model`: any model that the commands take, as live objects."""

import os
from typing import Any

from tokenproof._base.errors import called_from
from tokenproof._models.networks.checkpoints import load_trained


def load_model(name: str | os.PathLike[str]) -> tuple[Any, Any]:
    """A trained classifier and its tokenizer: a stock checkpoint, a LoRA adapter or our own networks."""
    with called_from("python"):
        model, tokenizer = load_trained(os.path.expanduser(name))
    return model.eval(), tokenizer
