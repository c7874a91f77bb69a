"""The nine methods written straight from their formulas: one unpadded text, full matrices, float64.

It shares no mechanism with the engine. Where the engine watches torch functions and switches backward
passes, this rewrites a copy of the model with `detach`, finding each part by its name.
"""

import copy
import re
from contextlib import ExitStack
from unittest import mock

import numpy as np
import scipy.special
import torch
import torch.nn.functional as F

# A module's output scaled in the backward pass, by name: (queries, keys, values).
_Q, _K, _V = (
    re.compile(rf".*\.({names})$")
    for names in (
        "query|q_lin|q_proj|query_proj|q",
        "key|k_lin|k_proj|key_proj|k",
        "value|v_lin|v_proj|value_proj|v",
    )
)
_FUSED_QKV = re.compile(r".*\.(c_attn|Wqkv)$")
_AFTER_GATE = re.compile(r".*\.(down_proj|mlp\.Wo)$")


def scaled(x, factor):
    return x * factor + (x * (1 - factor)).detach()


def ratio_rule(activation):
    def forward(x, *args, **kwargs):
        y = activation(x, *args, **kwargs).detach()
        return y + (x - x.detach()) * (y / x.detach()).nan_to_num(0.0, 0.0, 0.0)

    return forward


class Reference:
    def __init__(self, model, tokenizer, text, pair=None, target=None, log_odds=True):
        self.model = copy.deepcopy(model).double().eval()
        if hasattr(self.model, "merge_and_unload"):
            self.model = self.model.merge_and_unload()
        self.model.requires_grad_(True)
        self.model.config._attn_implementation = "eager"
        self.kind, self.tokenizer = self.model.config.model_type, tokenizer
        self.inputs = dict(tokenizer(text, pair, return_tensors="pt"))
        self.special = [s is None for s in tokenizer(text, pair).sequence_ids()]
        if self.kind in ("distilbert", "mpnet"):
            self.inputs.pop("token_type_ids", None)
        self.logits = self.model(**self.inputs).logits[0].detach()
        self.target = int(self.logits.argmax()) if target is None else target
        self.use_log_odds = log_odds
        self.T = len(self.special)

    def log_odds(self, logits):
        p = logits.softmax(-1)[self.target]
        return (p / (1 - p)).log()

    def run(self, model=None, e=None, constant_A=False):
        """f, with e, h0 and every A as they were on the way to it, each without its batch axis."""
        model = model or self.model
        seen = {"A": []}
        time_first = self.kind == "xlnet"

        def at_table(module, inputs, output):
            if e is not None:
                output = e[:, None] if time_first else e[None]
            seen["e"] = output
            return output

        def softmax(x, dim, dtype=None):
            A = x.softmax(dim)
            seen["A"].append(A)
            return A.detach() if constant_A else A

        base = model.base_model
        with ExitStack() as stack:
            stack.enter_context(model.get_input_embeddings().register_forward_hook(at_table))
            if hasattr(base, "embeddings"):
                hook = base.embeddings.register_forward_hook(lambda m, i, out: seen.update(h0=out))
            else:
                first = getattr(base, {"gpt2": "h", "xlnet": "layer"}.get(self.kind, "layers"))[0]
                hook = first.register_forward_pre_hook(lambda m, args: seen.update(h0=args[0]))
            stack.enter_context(hook)
            stack.enter_context(mock.patch.object(F, "softmax", softmax))
            logits = model(**self.inputs).logits[0]
        return (self.log_odds(logits) if self.use_log_odds else logits[self.target]), seen

    def readout(self):
        config = self.model.config
        how = getattr(config, "classifier_pooling", None) or (self.kind == "xlnet" and config.summary_type)
        if how == "mean":
            return torch.full((self.T,), 1 / self.T, dtype=torch.float64)
        last = how == "last" or hasattr(self.model, "score")
        return torch.eye(self.T, dtype=torch.float64)[-1 if last else 0]

    def times_gradient(self, f, x):
        return (x * torch.autograd.grad(f, x)[0]).reshape(self.T, -1).sum(-1)

    def with_constant_denominators(self):
        model = copy.deepcopy(self.model)
        for module in model.modules():
            if isinstance(module, torch.nn.LayerNorm):

                def layer_norm(x, m=module):
                    sigma = (x.var(-1, keepdim=True, correction=0) + m.eps).sqrt().detach()
                    y = (x - x.mean(-1, keepdim=True)) / sigma
                    return y * (1 if m.weight is None else m.weight) + (0 if m.bias is None else m.bias)

                module.forward = layer_norm
            elif re.fullmatch(r"Gemma\d?RMSNorm", type(module).__name__):
                module.forward = lambda x, m=module: (
                    (1 + m.weight) * x / (x.square().mean(-1, keepdim=True) + m.eps).sqrt().detach()
                )
            elif type(module).__name__.endswith("RMSNorm"):
                module.forward = lambda x, m=module: (
                    m.weight * x / (x.square().mean(-1, keepdim=True) + m.variance_epsilon).sqrt().detach()
                )
        return model

    def gae(self):
        f, seen = self.run()
        R = identity = torch.eye(self.T, dtype=torch.float64)
        for A, dA in zip(seen["A"], torch.autograd.grad(f, seen["A"]), strict=True):
            R = R + (A * dA)[0].clamp(min=0).mean(0) @ R
        return self.readout() @ (R - identity)

    def lrp(self):
        f, seen = self.run(self.with_constant_denominators(), constant_A=True)
        return self.times_gradient(f, seen["h0"])

    def attnlrp(self):
        model = self.with_constant_denominators()
        for name, module in model.named_modules():
            for pattern, factor in ((_Q, 1 / 4), (_K, 1 / 4), (_V, 1 / 2)):
                if pattern.match(name):
                    module.register_forward_hook(lambda m, i, out, factor=factor: scaled(out, factor))
            if _FUSED_QKV.match(name):
                thirds = torch.tensor([1 / 4, 1 / 4, 1 / 2]).repeat_interleave(model.config.hidden_size)
                module.register_forward_hook(lambda m, i, out, thirds=thirds: scaled(out, thirds))
            if _AFTER_GATE.match(name):
                module.register_forward_pre_hook(lambda m, args: scaled(args[0], 1 / 2))
            if hasattr(module, "rel_attn_core"):
                module.rel_attn_core = lambda q, k, v, *rest, core=module.rel_attn_core, **kwargs: core(
                    scaled(q, 1 / 4), scaled(k, 1 / 4), scaled(v, 1 / 2), *rest, **kwargs
                )
            if type(module).__module__.endswith((".activations", ".activation")):
                module.forward = ratio_rule(module.forward)
        with ExitStack() as stack:  # the activations that are called as bare functions
            for owner, name in ((torch, "tanh"), (F, "gelu"), (F, "relu")):
                stack.enter_context(mock.patch.object(owner, name, ratio_rule(getattr(owner, name))))
            f, seen = self.run(model)
        return self.times_gradient(f, seen["e"])

    def saliency(self):
        f, seen = self.run()
        return torch.autograd.grad(f, seen["e"])[0].abs().reshape(self.T, -1).sum(-1)

    def grad_x_input(self):
        f, seen = self.run()
        return self.times_gradient(f, seen["e"])

    def ig(self, steps):
        e = self.model.get_input_embeddings()(self.inputs["input_ids"][0]).detach()
        total = torch.zeros_like(e)
        for node, weight in zip(*scipy.special.roots_sh_legendre(steps), strict=True):
            point = (node * e).requires_grad_()
            total += weight * torch.autograd.grad(self.run(e=point)[0], point)[0]
        return (e * total).sum(-1)

    def attention(self):
        return self.readout() @ self.run()[1]["A"][-1][0].mean(0)

    def rollout(self):
        R = identity = torch.eye(self.T, dtype=torch.float64)
        for A in self.run()[1]["A"]:
            R = (identity + A[0].mean(0)) / 2 @ R
        return self.readout() @ R

    def without(self, positions):
        """The fall in log-odds with these tokens hidden."""
        stand_in = self.tokenizer.mask_token_id or self.tokenizer.unk_token_id
        inputs = {name: values.clone() for name, values in self.inputs.items()}
        if stand_in is None:
            inputs = {
                name: v[:, [t for t in range(self.T) if t not in positions]] for name, v in inputs.items()
            }
        else:
            inputs["input_ids"][0, positions] = stand_in
        return self.log_odds(self.logits) - self.log_odds(self.model(**inputs).logits[0])

    def occlusion(self):
        return torch.tensor(
            [0.0 if self.special[t] else self.without([t]).item() for t in range(self.T)], dtype=torch.float64
        )

    def scores(self, method, steps=None):
        """One score per token, special tokens included."""
        formula = getattr(self, method.replace("-", "_"))
        return np.array((formula(steps) if method == "ig" else formula()).tolist())
