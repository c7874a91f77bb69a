"""A network with its tokenizer: texts go in, and tokens tied to their characters come out."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import regex
import torch
from tokenizers.models import Unigram

from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._base.progress import Advance, in_batches, unheard
from tokenproof._data.examples import Example
from tokenproof._models.encoded import DEFAULT_MOST_TOKENS, Encoded, Row
from tokenproof._models.head import Head
from tokenproof._models.networks import templates
from tokenproof._models.networks.alterations import why_immovable
from tokenproof._models.networks.batching import predict
from tokenproof._models.networks.network import Delegate, Network, View
from tokenproof._models.networks.rough import roughened
from tokenproof._models.talk import FollowUp
from tokenproof._store import digest_of

_NAMES_ALONE = ("_name_or_path", "transformers_version")
_TEXTS_PER_CALL = 256
SAMPLE_TEXTS = ("It was good.", "The plot is long, but the music is not bad.")
"""For seeing what a model does, whatever the user's texts are."""

_CHARACTERS_PER_TOKEN = 8  # about twice the usual
_CUT_MARGIN = 256
"""Characters next to a cut, whose tokens the cut may have changed."""

_WHOLE_WORD = regex.compile(r"[\p{Letter}\p{Mark}\p{Number}_]+|[\p{Punctuation}\p{Symbol}]+")
_CONTINUATION, _STEM = "##", "x"


@dataclass(frozen=True)
class Vocabulary:
    """Which words a tokenizer knows."""

    tokenizer: Any

    @property
    def ignores_case(self) -> bool:
        return bool(self.tokenizer.tokenize("The") == self.tokenizer.tokenize("the"))

    def words(self) -> dict[int, str]:
        """By id, in its own order."""
        special, words = set(self.tokenizer.all_special_ids), {}
        for token, number in sorted(self.tokenizer.get_vocab().items(), key=lambda entry: entry[1]):
            word = self.spelling([token])
            if number not in special and _WHOLE_WORD.fullmatch(word) and "\ufffd" not in word:
                words[number] = word
        return words

    def spelling(self, tokens: list[str]) -> str:
        """A first piece that continues a word is put on a stem."""
        text = self.tokenizer.convert_tokens_to_string(tokens).strip()
        return _STEM + text.removeprefix(_CONTINUATION) if text.startswith(_CONTINUATION) else text

    def unknown_share(self, rows: Sequence[Encoded]) -> float:
        """Of the texts' tokens, those that it lacks."""
        ids = np.concatenate([np.array(row.ids)[~np.array(row.special)] for row in rows])
        return float(np.mean(ids == self.tokenizer.unk_token_id))

    def loses(self, row: Encoded) -> bool:
        """Whether it drops the row's first text, or reads a part of it as its unknown token."""
        ids = [i for i, side in zip(row.ids, row.segments, strict=True) if side == 0]
        return not ids or self.tokenizer.unk_token_id in ids


@dataclass(frozen=True)
class Classifier:
    name: str
    network: Network
    tokenizer: Any
    max_length: int
    batch_size: int | None = None
    prompt: str | None = None
    """What a language model is asked, with a place for the text."""
    parses_special_tokens: bool = False
    """Whether a typed "[SEP]" is that token, and not text."""
    check: Callable[[Sequence[Encoded]], None] | None = field(default=None, compare=False)
    """If it stands in for a user's object: told of every text, and raises where their answers part."""
    follow_up: FollowUp | None = field(default=None, compare=False)

    caller = entailment = None

    @property
    def head(self) -> Head:
        return self.network.head

    @property
    def precision(self) -> str:
        return self.network.precision

    @property
    def device(self) -> torch.device:
        return self.network.device

    @property
    def reach(self) -> str:
        return f"{self.max_length} tokens"

    @property
    def length_limit(self) -> int:
        return self.max_length

    @property
    def inside(self) -> Self:
        return self

    @property
    def by_tokens(self) -> Self:
        return self

    @property
    def is_trainable(self) -> bool:
        return not (isinstance(self.network.model, View) or why_immovable(self.network.core))

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokenizer)

    def logits(self, examples: Sequence[Example], advance: Advance = unheard) -> np.ndarray:
        return self.token_logits([row.inputs for row in self.encode(examples)], advance)

    def token_logits(self, rows: Sequence[Row], advance: Advance = unheard) -> np.ndarray:
        return predict(self.network, rows, self.batch_size, advance)

    def for_log_odds(self) -> Self:
        return self

    def rough(self) -> Self:
        return self._rough or self

    @cached_property
    def _rough(self) -> Self | None:
        network = roughened(self.network, self.sample_rows()) if self.network.packed else None
        return replace(self, network=network) if network else None

    def shortened(self, tokens: int) -> Self:
        """A prompt is read whole, and the text's tokens come on top."""
        prompt = sum(self.samples()[0].special) if self.prompt else 0
        return replace(self, max_length=min(self.max_length, prompt + tokens))

    def content(self) -> dict[str, Any]:
        tokenizer = self.tokenizer
        return {
            **network_content(self.network),
            "the tokenizer": digest_of([tokenizer.backend_tokenizer.to_str(), tokenizer.truncation_side]),
            "the labels' wording": getattr(self.network.model, "label_tokens", None),
        }

    def reading(self) -> dict[str, Any]:
        return {"prompt": self.prompt, "parse_special_tokens": self.parses_special_tokens}

    def is_templated(self, example: Example) -> bool:
        return self.prompt is not None or example.chat is not None

    @property
    def takes_pairs(self) -> bool:
        return "{pair}" in (self.prompt or "")

    def samples(self) -> list[Encoded]:
        return self._encode_whole(
            [Example(0, text, text if self.takes_pairs else None) for text in SAMPLE_TEXTS]
        )

    def sample_rows(self) -> list[dict[str, list[int]]]:
        """For seeing how the network works, which a prompt would not change, but would make slow."""
        return [row.inputs for row in replace(self, prompt=None).samples()]

    def in_bf16(self, enabled: bool = True) -> "Classifier":
        return replace(self, network=self.network.in_bf16(enabled))

    def delegating(self, delegate: Delegate) -> "Classifier":
        return replace(self, network=replace(self.network, delegate=delegate))

    @property
    def mask_id(self) -> int | None:
        """What stands in for a hidden token. None: the token is deleted instead."""
        ids = (self.tokenizer.mask_token_id, self.tokenizer.unk_token_id)
        return next((i for i in ids if i is not None and i < self._vocabulary_size), None)

    @property
    def filler_id(self) -> int:
        """What a model reads when a text has no tokens at all and the template adds none."""
        ids = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id, self.tokenizer.pad_token_id)
        return next((i for i in ids if i is not None and i < self._vocabulary_size), 0)

    @property
    def _vocabulary_size(self) -> int:
        return len(self.network.core.get_input_embeddings().weight)

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        def keeps_end(example: Example) -> bool:
            return self.tokenizer.truncation_side == "left" and not self.is_templated(example)

        rows = encode_clipped(self._encode_whole, examples, self.max_length, keeps_end)
        if self.check:
            self.check(rows)
        return rows

    def _encode_whole(self, examples: Sequence[Example]) -> list[Encoded]:
        by_form: dict[int | None, list[int]] = defaultdict(list)  # how many texts, or None in a template
        for i, example in enumerate(examples):
            by_form[None if self.is_templated(example) else len(example.segments)].append(i)
        encoded: dict[int, Encoded] = {}
        with self.network.borrowed(), _settings_kept(self.tokenizer.backend_tokenizer):
            for form, indices in by_form.items():
                encode = self._encode if form else self._in_templates
                for chosen in in_batches(indices, _TEXTS_PER_CALL):
                    encoded.update(zip(chosen, encode([examples[i] for i in chosen]), strict=True))
        return [encoded[i] for i in range(len(examples))]

    def _encode(self, examples: list[Example]) -> Iterator[Encoded]:
        """Encode texts that are all single or all pairs."""
        template = self.tokenizer.num_special_tokens_to_add(pair=examples[0].pair is not None)
        if self.max_length <= template:
            raise InputError(f"Special tokens alone take {template} places. Pass a larger {flag.max_length}.")
        output = self._tokenize(examples, self.max_length)
        vocabulary_size, typed_markers = self._vocabulary_size, self._typed_markers()
        for i, example in enumerate(examples):
            inputs = {name: output[name][i] for name in ("input_ids", "token_type_ids") if name in output}
            if not inputs["input_ids"]:
                filler = {name: [self.filler_id if name == "input_ids" else 0] for name in inputs}
                yield Encoded(example, filler, [(0, 0)], [None], truncated=False)
                continue
            if max(inputs["input_ids"]) >= vocabulary_size:
                raise InputError(
                    f"Row {example.row + 1} has a token that {self.name} has no embedding for. "
                    "Use the tokenizer that the model was trained with."
                )
            truncated = len(inputs["input_ids"]) == self.max_length and self._is_too_long(example)
            segments = output.sequence_ids(i)
            inputs["input_ids"] = [
                token if segment is None else typed_markers.get(token, token)
                for token, segment in zip(inputs["input_ids"], segments, strict=True)
            ]
            yield Encoded(example, inputs, output["offset_mapping"][i], segments, truncated)

    def _in_templates(self, examples: list[Example]) -> Iterator[Encoded]:
        markers = None if self.parses_special_tokens else templates.typed_markers(self.tokenizer)
        for example in examples:
            tokens = templates.tokens_of(self.tokenizer, self.prompt, example, markers)
            if truncated := len(tokens) > self.max_length:
                tokens = templates.shortened(tokens, self.max_length)
            ids, segments, spans = map(
                list, zip(*tokens or [templates.Token(self.filler_id, None, (0, 0))], strict=True)
            )
            yield Encoded(example, {"input_ids": ids}, spans, segments, truncated)

    def _typed_markers(self) -> dict[int, int]:
        """A Unigram vocabulary matches a typed "</s>" even when told not to. We read it as unknown."""
        unknown = self.tokenizer.unk_token_id
        is_unigram = isinstance(self.tokenizer.backend_tokenizer.model, Unigram)
        if unknown is None or self.parses_special_tokens or not is_unigram:
            return {}
        return dict.fromkeys(self.tokenizer.all_special_ids, unknown)

    def _is_too_long(self, example: Example) -> bool:
        return len(self._tokenize([example], self.max_length + 1)["input_ids"][0]) > self.max_length

    def _tokenize(self, examples: list[Example], max_length: int) -> Any:
        return self.tokenizer(
            *map(list, zip(*(example.segments for example in examples), strict=True)),
            truncation=True,
            max_length=max_length,
            return_offsets_mapping=True,
            split_special_tokens=not self.parses_special_tokens,
            verbose=False,
        )

    def warn_of_typed_markers(self, examples: Sequence[Example], source: str) -> None:
        markers = templates.typed_markers(self.tokenizer)
        found = [match[0] for example in examples if (match := markers.search("\n".join(example.segments)))]
        if found and not self.parses_special_tokens:
            warn(
                f"{len(found)} of {len(examples)} rows of {source} hold a token that is special to the "
                f"tokenizer, such as {listing(found[:1])}. It is read as plain text. If the model gets it "
                f"as that token, pass {flag.parse_special_tokens}, or give a chat as a list of messages."
            )


def network_content(network: Network) -> dict[str, Any]:
    """For work that is stored by its tokens."""
    config = {k: v for k, v in network.core.config.to_dict().items() if k not in _NAMES_ALONE}
    return {"the model": [network.digest(), digest_of(sorted(config.items()))]}


def reading_length(network: Network, tokenizer: Any, asked: int | None) -> int:
    """How many tokens to read: never more than the model has positions for."""
    positions = getattr(network.core.config, "max_position_embeddings", None) or -1
    # RoBERTa and its kin number positions from after the padding id, which leaves fewer for the text.
    table = getattr(getattr(network.core.base_model, "embeddings", None), "position_embeddings", None)
    if (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1
    limits = [asked or DEFAULT_MOST_TOKENS, positions]
    if asked is None:
        limits.append(tokenizer.model_max_length)
    return int(min(limit for limit in limits if limit > 0))


@contextmanager
def _settings_kept(backend: Any) -> Iterator[None]:
    """Calling a tokenizer leaves the call's options in its backend, from where they would be saved."""
    truncation, padding, splitting = backend.truncation, backend.padding, backend.encode_special_tokens
    try:
        yield
    finally:
        backend.encode_special_tokens = splitting
        backend.enable_truncation(**truncation) if truncation else backend.no_truncation()
        backend.enable_padding(**padding) if padding else backend.no_padding()


def encode_clipped(
    encode: Callable[[Sequence[Example]], list[Encoded]],
    examples: Sequence[Example],
    max_length: int,
    keeps_end: Callable[[Example], bool],
) -> list[Encoded]:
    """As `encode` would, without working through the part of a long text that the model will not read.

    A text whose tokens come too near its cut is given more room, and read again.
    """
    encoded: dict[int, Encoded] = {}
    room = _CHARACTERS_PER_TOKEN * max_length + _CUT_MARGIN
    while left := [i for i in range(len(examples)) if i not in encoded]:
        clipped = [_clipped(examples[i], room, keeps_end(examples[i])) for i in left]
        for i, row in zip(left, encode(clipped), strict=True):
            if restored := _restored(row, examples[i], keeps_end(examples[i])):
                encoded[i] = restored
        room *= 4
    return [encoded[i] for i in range(len(examples))]


def _clipped(example: Example, room: int, keeps_end: bool) -> Example:
    if all(len(text) <= room for text in example.segments):
        return example
    # Truncation gives an odd token to the longer text of a pair, so that one must stay the longer.
    longest = max(map(len, example.segments))
    rooms = [room // 2 if len(text) < longest else room for text in example.segments]
    texts = [
        text[-most:] if keeps_end else text[:most] for text, most in zip(example.segments, rooms, strict=True)
    ]
    return example.with_segments(texts)


def _restored(row: Encoded, whole: Example, keeps_end: bool) -> Encoded | None:
    if row.example is whole:
        return row
    lost = [len(text) - len(part) for text, part in zip(whole.segments, row.example.segments, strict=True)]
    spans = []
    for (start, end), segment in zip(row.spans, row.segments, strict=True):
        is_cut = segment is not None and lost[segment] > 0
        if is_cut and (start if keeps_end else len(row.example.segments[segment or 0]) - end) < _CUT_MARGIN:
            return None
        shift = lost[segment or 0] if is_cut and keeps_end else 0
        spans.append((start + shift, end + shift))
    return replace(row, example=whole, spans=spans) if row.truncated else None
