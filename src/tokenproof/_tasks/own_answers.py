"""The answers that a model writes, for rows that come with none."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from tokenproof._base.errors import warn
from tokenproof._base.progress import in_batches, part_of, stage
from tokenproof._data.statements import statements_in
from tokenproof._models.model import fingerprint
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.writing import written
from tokenproof._store import Store, digest_of

_ANSWERS_AT_ONCE = 64  # what a stopped run can lose


class Request(NamedTuple):
    prompt: list[int]
    room: int
    """The most tokens of its answer."""


def own_answers(model: Classifier, requests: Sequence[Request], store: Store[str]) -> list[str]:
    """One that runs out of room loses its unfinished statement, whose marks may have been still to come."""
    answers, stopped = [], 0
    for request, text in zip(requests, _written_once(model, requests, store), strict=True):
        answer = text.strip()
        if not model.tokenizer.chat_template and "\n\n" in answer:  # it goes on to invent other questions
            answer = answer.partition("\n\n")[0].rstrip()
        elif len(model.tokenizer.encode(answer, add_special_tokens=False)) >= request.room - 1:
            stopped += 1
            if finished := statements_in(answer, passages=0)[:-1]:
                answer = answer[: finished[-1].end]
        answers.append(answer)
    if stopped:
        warn(
            f"{stopped:,} answers were stopped before their end, at {max(one.room for one in requests)} "
            "tokens or fewer. Each ends with its last whole statement, if it has one."
        )
    return answers


def _written_once(model: Classifier, requests: Sequence[Request], store: Store[str]) -> list[str]:
    writer = digest_of(fingerprint(model).facts)

    def key(request: Request) -> str:
        return digest_of([writer, request])

    def write(wanted: list[Request]) -> Iterator[dict[str, str]]:
        wanted = sorted(wanted, key=lambda one: -len(one.prompt))
        network, tokenizer = model.network, model.tokenizer
        with stage("Writing answers") as advance:
            for room, alike in groupby(wanted, lambda one: one.room):
                for chosen in in_batches(list(alike), _ANSWERS_AT_ONCE):
                    prompts, share = (
                        [one.prompt for one in chosen],
                        part_of(advance, len(chosen) / len(wanted)),
                    )
                    with network.borrowed():
                        texts = written(
                            network.model.inner, tokenizer, prompts, room, model.batch_size, share
                        )
                    yield dict(zip(map(key, chosen), texts, strict=True))

    def opens_alike(_: str, now: str, earlier: str) -> bool:
        """Another batch rounds differently, and further on that may tip the choice of a word."""
        return now.split()[:1] == earlier.split()[:1]

    known = store.values({key(one): one for one in requests}, write, lambda _: ["any row"], opens_alike)
    return [known[key(one)] for one in requests]
