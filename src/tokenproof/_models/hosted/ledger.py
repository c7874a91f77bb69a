"""Calls that cost money: sent side by side, counted, and each written down before the next is sent."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple
from uuid import uuid4

from tokenproof._base.errors import InputError, flag
from tokenproof._base.progress import Advance, unheard
from tokenproof._models.hosted.completion import Completion
from tokenproof._models.hosted.server import RejectedError, Server, StoppedError
from tokenproof._store import Store, digest_of

_LIST_LENGTHS = (20, 5, 0)  # OpenAI, vLLM and Ollama list 20 tokens at the most, and some hosts 5
_TOKENS_TO_THINK, _FEWEST_TO_THINK = 8192, 512
_TRIES_FOR_CHANCES = 3
_MODERATED = re.compile(
    "content_filter|invalid_prompt"
)  # the codes with which Azure and OpenAI refuse a text


class Question(NamedTuple):
    messages: list[dict[str, str]]
    most_tokens: int
    label_words: Sequence[str] = ()
    """Those whose probabilities are wanted."""


@dataclass(frozen=True)
class Dialect:
    """What this model takes and gives. No list of models would stay true, so its replies teach that."""

    limit_name: str = "max_tokens"
    takes_temperature: bool = True
    listed: int = _LIST_LENGTHS[0]
    """How many tokens' log-probabilities are asked for. With 0 it gives only labels."""
    thinking: int = 0
    """The tokens that it is allowed before it answers."""

    def request(self, question: Question) -> dict[str, Any]:
        limit = question.most_tokens + self.thinking
        request: dict[str, Any] = {"messages": question.messages, self.limit_name: limit}
        if self.takes_temperature:
            request["temperature"] = 0
        if self.listed and question.label_words:
            request |= {"logprobs": True, "top_logprobs": self.listed}
        return request

    def after(self, rejection: str, *, has_worked: bool) -> "Dialect":
        """Mended by what the server's message names, or else itself."""
        if "higher max_tokens" in rejection:  # OpenAI's answer to a limit that thinking used up
            return replace(self, thinking=self.thinking or _TOKENS_TO_THINK)
        if self.thinking > _FEWEST_TO_THINK and re.search("too large|maximum context length", rejection):
            return replace(self, thinking=self.thinking // 2)
        if has_worked:  # then the text is at fault, and a message that quotes it may hold any word
            return self
        if "logprobs" in rejection and self.listed:
            return replace(self, listed=_LIST_LENGTHS[_LIST_LENGTHS.index(self.listed) + 1])
        if "temperature" in rejection and self.takes_temperature:
            return replace(self, takes_temperature=False)
        return replace(self, limit_name="max_completion_tokens") if "max_tokens" in rejection else self


@dataclass
class Ledger:
    """A question may be asked many times, to measure noise, so a reply is kept under its turn too.

    A run that was stopped then takes the same steps again, and pays only for those that it had not reached.
    """

    server: Server
    stored: Store[Any]
    name: str
    """Of the model and the way that it is asked. The store may hold another's replies too."""
    concurrency: int
    most_calls: int
    count: Callable[[int], None] = unheard
    """Told of each call beyond one for each question, before it is made. It raises when they are spent."""
    turns: Counter[str] = field(default_factory=Counter)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        kept = self.stored.get([self.name]).get(self.name, {})
        self.dialect = Dialect(**kept.get("dialect", {}))
        self.paid: int = kept.get("paid", 0)

    def hand_over(self) -> None:
        """To a run that starts over. It may need other replies than these, and still has the one limit."""
        self.stored.write({self.name: {"dialect": asdict(self.dialect), "paid": self.paid}})

    def replies(
        self, questions: Sequence[Question], advance: Advance = unheard, *, fresh: bool = False
    ) -> list[Completion]:
        """`fresh` ones take no turn, so no later run finds them."""
        keys = [uuid4().hex if fresh else self._next_turn(question) for question in questions]
        entries = self.stored.get(keys)
        self.count(sum(entry["calls"] - 1 for entry in entries.values()))
        advance(len(entries) / len(keys) if keys else 1)
        unpaid = {key: question for key, question in zip(keys, questions, strict=True) if key not in entries}
        entries |= self._bought(unpaid, lambda: advance(1 / len(keys)))
        return [Completion(**entries[key]["reply"]) for key in keys]

    def _next_turn(self, question: Question) -> str:
        digest = digest_of([self.name, question.messages])[:24]
        self.turns[digest] += 1
        return f"{digest} {self.turns[digest]}"

    def _bought(self, questions: dict[str, Question], tick: Callable[[], None]) -> dict[str, Any]:
        def buy(key: str) -> Any:
            try:
                entry = self._entry(questions[key])
                with self._lock:
                    self.stored.write({key: entry, self.name: {"dialect": asdict(self.dialect)}})
                return entry
            except BaseException:
                self.server.stopping.set()
                raise

        self.server.stopping.clear()
        # Leaving the pool waits for the calls in flight, so even Ctrl-C loses none.
        with ThreadPoolExecutor(self.concurrency) as pool:
            try:
                calls = {key: pool.submit(copy_context().run, buy, key) for key in questions}
                for call in as_completed(calls.values()):
                    if not isinstance(call.exception(), StoppedError):
                        call.result()
                        tick()
            finally:
                self.server.stopping.set()
        return {key: call.result() for key, call in calls.items()}

    def _pay(self) -> None:
        with self._lock:
            if self.paid >= self.most_calls:
                raise InputError(
                    f"The run needs more than {flag(max_calls=self.most_calls)} allows. Run again with a "
                    f"higher {flag.max_calls}: no reply is paid for twice."
                )
            self.paid += 1

    def _entry(self, question: Question) -> dict[str, Any]:
        calls = tries = 1

        def pay_again() -> None:
            nonlocal calls
            with self._lock:
                self.count(1)
            self._pay()
            calls += 1

        self._pay()
        while True:
            has_worked = self.server.has_answered
            dialect, reply = self._accepted(question, pay_again)
            words = question.label_words
            lacks_chances = bool(dialect.listed and words and reply.chances(words) is None)
            # Some models hide their thinking. Of one that has answered without any, silence is an accident.
            may_have_thought = reply.has_thought or not (reply.text or has_worked)
            if reply.is_cut and may_have_thought and not dialect.thinking:
                self._adopt(dialect, replace(dialect, thinking=_TOKENS_TO_THINK))
            elif lacks_chances and tries < _TRIES_FOR_CHANCES and not reply.has_thought:
                tries += 1
            else:
                if lacks_chances:
                    with self._lock:
                        self.dialect = replace(self.dialect, listed=0)
                return {"reply": asdict(reply), "calls": calls}
            pay_again()

    def _accepted(self, question: Question, pay_again: Callable[[], None]) -> tuple[Dialect, Completion]:
        """The reply, and the dialect in which the server took the question."""
        while True:
            dialect = self.dialect
            try:
                return dialect, Completion.of(self.server.complete(dialect.request(question), pay_again))
            except RejectedError as error:
                if _MODERATED.search(error.reason):
                    return dialect, Completion("", is_refusal=True)
                adapted = dialect.after(error.reason.casefold(), has_worked=self.server.has_answered)
                if adapted == dialect:
                    raise
                self._adopt(dialect, adapted)

    def _adopt(self, tried: Dialect, adapted: Dialect) -> None:
        """Unless another thread has learnt something since."""
        with self._lock:
            if self.dialect == tried:
                self.dialect = adapted
