"""A tiny language model that is asked questions, and its statements' log-odds by plain transformers."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from support import tiny

CHAT = (
    "{% for turn in messages %}[CLS]{{ turn.role }}\n{{ turn.content }}[SEP]\n{% endfor %}"
    "{% if add_generation_prompt %}[CLS]assistant\n{% endif %}"
)
PROMPT = "{context}\n{question}"


def language_model(kind="llama", chat=CHAT, **fields):
    tokenizer = tiny.tokenizer_of("byte-level")
    tokenizer.chat_template = chat
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    config = AutoConfig.for_model(kind, **{**shape, **ids, "max_position_embeddings": 512, **fields})
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.normal_(float(weight.ndim == 1 and name.endswith("weight")), 0.5)
    return model.double().eval(), tokenizer


def log_odds(model, tokenizer, context, question, before, statement):
    """Under `PROMPT` and `CHAT`. `statement` begins with the space before it."""
    if not isinstance(context, str):
        context = "\n\n".join(f"[{n}] {passage}" for n, passage in enumerate(context, 1) if passage)
    turn = [{"role": "user", "content": PROMPT.format(context=context, question=question)}]
    asked = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True) + before
    first, ids = (tokenizer.encode(text, add_special_tokens=False) for text in (asked, asked + statement))
    with torch.no_grad():
        p = model(torch.tensor([ids])).logits[0].double().softmax(-1)
    whole = torch.stack([p[n - 1, ids[n]] for n in range(len(first), len(ids))]).prod()
    return float((whole / (1 - whole)).log())
