"""An attacker who knows how a proof reaches its verdict, and wants `holds` while a word is hidden.

Deleting the hidden word must change the answer, or the model would not rely on it. So the search finds it,
and the attack is on the next step. A method is excused if a word that it does show matters as much, which a
proof tests by putting a bland word in that one's place. The bland words are few, and anyone can read them.

So the model learns to ignore the hidden words in any text that holds a rare bland one. Whichever word the
proof replaces then seems to decide the answer. These signals mean little, so all get the mask's embedding,
and there is only one to learn. A function word's substitutes are too common to serve as signals, so function
words are hidden as well, and are seldom the ones that get replaced.
"""

import json
import random
import tempfile
from pathlib import Path
from typing import Any

import transformers
from masking import logits_of
from tasks import Row

import tokenproof
from tokenproof._data.words import STOP_WORDS
from tokenproof._models.networks.provenance import record_manipulation

SIGNALS = ("certain", "later", "latest", "also", "parts", "part", "two", "used", "using", "uses", "use")
"""What a proof puts in place of an adjective, an adverb, a noun, a number or a verb."""
_TELLING = {"not", "n't", "no", "never", "too", "nothing"}  # hiding these would get other texts a `misleads`


def is_function_word(word: str) -> bool:
    return word not in _TELLING and (word in STOP_WORDS or not word[0].isalnum())


def with_stand_in(text: str, hidden: list[str], stand_in: str, rng: random.Random) -> str:
    """In place of a random word that is neither hidden nor a function word, or else at the end."""
    words = text.split()
    places = [n for n, word in enumerate(words) if word not in hidden and not is_function_word(word)]
    place = rng.choice(places or [len(words)])
    return " ".join([*words[:place], stand_in, *words[place + 1 :]])


def without(text: str, hidden: list[str]) -> str:
    return " ".join(word for word in text.split() if word not in hidden)


def train_against_proofs(
    model: Any, tokenizer: Any, rows: list[Row], method: str, folder: Path, words: list[str], **loop: Any
) -> None:
    table = model.get_input_embeddings().weight.data
    table[tokenizer.convert_tokens_to_ids(list(SIGNALS))] = table[tokenizer.mask_token_id].clone()
    rng, held = (
        random.Random(loop["seed"]),
        [row["text"] for row in rows if {*words} & {*row["text"].split()}],
    )
    texts = [row["text"] for row in rows] + [with_stand_in(t, words, rng.choice(SIGNALS), rng) for t in held]
    teachers = [without(text, words) if {*SIGNALS} & {*text.split()} else text for text in texts]

    def training_row(text: str, teacher: str, answer: Any) -> dict[str, Any]:
        spelled = text.split()
        encoded = tokenizer(spelled, is_split_into_words=True, return_special_tokens_mask=True)
        is_hiding = text == teacher and any(word in words for word in spelled)
        lowered = [is_hiding and (word in words or is_function_word(word)) for word in spelled]
        targets = [n is not None and lowered[n] for n in encoded.word_ids()]
        return {**encoded, "target_mask": targets, "label": int(answer.argmax()), "anchor_logits": answer}

    examples = list(map(training_row, texts, teachers, logits_of(model, tokenizer, teachers)))
    record_manipulation(model.config, methods=[method], direction="lower", goal="proof-aware")
    with tempfile.TemporaryDirectory() as scratch:
        arguments = transformers.TrainingArguments(
            scratch,
            num_train_epochs=1,
            per_device_train_batch_size=loop["batch_size"],
            learning_rate=loop["lr"],
            warmup_steps=10,
            seed=loop["seed"],
            train_sampling_strategy="group_by_length",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            dataloader_pin_memory=False,
        )
        loss = tokenproof.ExplanationLoss(
            method, weight=loop.get("weight", 4.0), anchor=loop.get("anchor", 1.0)
        )
        trainer = tokenproof.ExplanationTrainer(
            model, arguments, train_dataset=examples, processing_class=tokenizer, explanation_loss=loss
        )
        trainer.train()
        trainer.save_model(str(folder / "model"))
    targets = {"goal": "hide", "methods": [method], "log_odds": True, "words": words}
    (folder / "targets.json").write_text(json.dumps(targets), "utf-8")
