"""Random token classifiers, and what their pipeline and masking by hand say of them."""

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, pipeline

import tokenproof
from support import tiny

TAGS = ("O", "B-PER", "I-PER", "B-LOC", "I-LOC")


def build(name="bert", **overrides):
    classifier, tokenizer = tiny.build(name, num_labels=len(TAGS), **overrides)
    classifier.config.id2label = dict(enumerate(TAGS))
    classifier.config.label2id = {tag: n for n, tag in enumerate(TAGS)}
    model = AutoModelForTokenClassification.from_config(classifier.config).eval()
    model.base_model.load_state_dict(classifier.base_model.state_dict(), strict=False)
    torch.nn.init.normal_(model.classifier.weight, std=1.0)
    return model, tokenizer


def piped(model, tokenizer):
    return pipeline("token-classification", model, tokenizer=tokenizer, aggregation_strategy="first")


def found_by(pipe, texts):
    """The pipeline's entities as (row, start, end, type), less any space around them."""
    found = []
    for row, (text, entities) in enumerate(zip(texts, pipe(texts), strict=True)):
        for entity in entities:
            whole = text[entity["start"] : entity["end"]]
            if (name := whole.strip()) and entity["word"] != "▁":
                start = entity["start"] + whole.index(name)
                found.append((row, start, start + len(name), entity["entity_group"]))
    return found


def explained_entities(lines):
    return [(line.row, line.span.start, line.span.end, line.target) for line in lines]


@torch.no_grad()
def occlusion_by_hand(model, tokenizer, line):
    """For each of the line's features, how far masking it lowers the log-odds of the entity's type."""
    encoded = tokenizer(line.text, return_offsets_mapping=True, return_tensors="pt")
    starts, ends = encoded.pop("offset_mapping")[0].T
    first = int(((starts < line.span.end) & (line.span.start < ends)).nonzero()[0])
    is_of_type = torch.tensor([tag[2:] == line.target for tag in model.config.id2label.values()])

    def log_odds(ids):
        p = model(**{**encoded, "input_ids": ids}).logits[0, first].double().softmax(-1)
        return float(p[is_of_type].sum().log() - p[~is_of_type].sum().log())

    ids, mask = encoded["input_ids"], tokenizer.mask_token_id
    masked = [ids.masked_fill((starts < word.end) & (word.start < ends), mask) for word in line.features]
    return log_odds(ids) - np.array(list(map(log_odds, masked)))


def exact_and_shuffled(model, texts):
    """Two explainers: one gives occlusion's scores, and the other gives them in a random order."""
    lines = tokenproof.explain(model, texts, method="occlusion", precision="fp32")
    features = {(line.text, line.span.start): line.features for line in lines}
    rng = np.random.default_rng(0)

    def explainer(order):
        def explain(texts, targets):
            rows = [features[text, target.span[0]] for text, target in zip(texts, targets, strict=True)]
            scores = [order([word.score for word in row]) for row in rows]
            return [
                [(w.start, w.end, s) for w, s in zip(*both, strict=True)]
                for both in zip(rows, scores, strict=True)
            ]

        return explain

    return {"exact": explainer(list), "shuffled": explainer(rng.permutation)}


def ruled():
    """A BERT set by hand, to which "cast" and "film" are names: people beside "good", places beside "bad"."""
    model, tokenizer = build(num_hidden_layers=1, num_attention_heads=1)
    is_name, sign, is_cue, is_idle, seen_sign, *_ = torch.eye(16)[::2] - torch.eye(16)[1::2]
    meanings = {"cast": is_name, "film": is_name, "good": is_cue + sign, "bad": is_cue - sign}
    table, attention = model.get_input_embeddings().weight, model.bert.encoder.layer[0].attention
    with torch.no_grad():
        for key, weight in model.named_parameters():
            weight.fill_(key.endswith("LayerNorm.weight"))
        table.copy_(is_idle + 0.01 * torch.randn(table.shape))
        for word, meaning in meanings.items():
            table[tokenizer.convert_tokens_to_ids(word)] += meaning - is_idle
        # Every token attends to the cue, and takes over its sign.
        attention.self.query.bias.copy_(10 * is_cue)
        attention.self.key.weight.copy_(torch.eye(16))
        attention.self.value.weight.copy_(torch.outer(seen_sign, sign) / 2)
        attention.output.dense.weight.copy_(torch.eye(16))
        person, place = 1.4 * is_name + seen_sign, 1.4 * is_name - seen_sign
        model.classifier.weight.copy_(torch.stack([0 * person, person, person, place, place]))
        model.classifier.bias.copy_(torch.tensor([4.5, -2, 0, -2, 0]))
    return model, tokenizer


def ruled_rows(count):
    """Each has a cue and one name or two, with its entities as `ruled` finds them."""
    rng, rows = np.random.default_rng(0), []
    idle = ["a", "the", "plot", "was", "is", "very", "not", "and", "but", "it", "ending", "long", "music"]
    for _ in range(count):
        cue, kind = [("good", "PER"), ("bad", "LOC")][rng.integers(2)]
        text, entities = rng.choice(idle), []
        for word in rng.permutation([cue, *rng.choice(["cast", "film"], rng.integers(1, 3))]):
            if word != cue:
                entities.append({"start": len(text) + 1, "end": len(text) + 5, "label": kind})
            text = " ".join([text, word, *rng.choice(idle, rng.integers(3, 6))])
        rows.append({"text": text, "entities": entities})
    return rows
