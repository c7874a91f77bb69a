"""What a server replied, and what that says of the classes. Nothing is guessed."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from tokenproof._data.quotations import without_thinking

_ABSENT = -9999  # OpenAI's log-probability for a token outside its top 20
_LEAST_BOUND = 1e-12
_MARKUP = " \t\r\n*_#`\"'“”‘’«»「」[]()▁Ġ"  # the last two are how some tokenizers write a space
# After a label comes no other word, and nothing that joins one on: "No idea" and "Yes/No" are no answers.
_END_OF_AN_ANSWER = re.compile(r"[ \t*_`\"'”’»」\])]*(?:$|[\r\n,;:!(—–。，！；：]|\.(?!\d)|-\s)")


@dataclass(frozen=True)
class Completion:
    text: str
    """Without any thinking. For a refusal, what the server said instead."""
    is_refusal: bool = False
    is_cut: bool = False
    has_thought: bool = False
    first_token: str = ""
    """The first that is not markup."""
    rivals: Sequence[tuple[str, float]] = ()
    """The likeliest tokens at that place, with their probabilities."""

    @classmethod
    def of(cls, reply: Any) -> Self:
        choice = _part(reply, "choices", 0)
        content, ending = _part(choice, "message", "content"), _part(choice, "finish_reason")
        if isinstance(content, list):  # of parts, as Mistral gives it
            content = "".join(str(_part(one, "text") or "") for one in content)
        # A lone surrogate could be written to no file.
        content = str(content or "").encode(errors="replace").decode()
        if (refusal := _part(choice, "message", "refusal")) or ending == "content_filter":
            return cls(str(refusal or content), is_refusal=True)
        text = without_thinking(content)
        has_thought = text != content or any(
            [
                _part(choice, "message", "reasoning_content"),
                _part(choice, "message", "reasoning"),
                _part(reply, "usage", "completion_tokens_details", "reasoning_tokens"),
            ]
        )
        # After thinking, a label's probability tells what was thought, and not how near the model came to it.
        tokens = [] if has_thought else _listed(_part(choice, "logprobs", "content"))
        first = next((one for one in tokens if _token(one).strip(_MARKUP)), None)
        rivals = [one for one in _listed(_part(first, "top_logprobs")) if _has_value(one)]
        if _part(first, "top_logprobs") and _has_value(first) and _token(first) not in map(_token, rivals):
            rivals.append(first)
        chances = [(_token(one), math.exp(min(one["logprob"], 0))) for one in rivals]
        return cls(text.strip(), False, ending == "length", has_thought, _token(first), chances)

    def answer(self, words: Sequence[str]) -> int | None:
        """The label word that the reply opens with, if that stands alone."""
        said, found = self.text.casefold(), []
        for number, word in enumerate(map(str.casefold, words)):
            if start := re.match(f"[{re.escape(_MARKUP)}]*{re.escape(word)}", said):
                found += [number] if _END_OF_AN_ANSWER.match(said, start.end()) else []
        if self.is_refusal or not found:
            return None
        if self.is_cut and len(_begun_by(said, words)) > 1:
            return None
        return max(found, key=lambda number: len(words[number]))

    def chances(self, words: Sequence[str]) -> list[float] | None:
        """Of each label, summed over its spellings, and 0 for one that is not listed.

        None if the answer that was written has none: they were withheld, or its first token is another's too.
        """
        answer, totals = self.answer(words), [0.0] * len(words)
        if answer is not None and _label_of(self.first_token, words) != answer:
            return None
        labelled = [(token, chance, _label_of(token, words)) for token, chance in self.rivals]
        for token, chance, label in labelled:
            # Where "No" is a token, "N" begins some other word.
            longer = (other for other, _, its in labelled if its == label and other != token)
            is_outgrown = not _is_whole(token, words) and any(other.startswith(token) for other in longer)
            if label is not None and (token == self.first_token or not is_outgrown):
                totals[label] += chance
        return totals if answer is None or totals[answer] else None

    @property
    def bound(self) -> float:
        """The most that a token can have which is not listed."""
        chances = [chance for _, chance in self.rivals]
        least, rest = min(chances, default=1), 1 - sum(chances)
        # Servers round to float32, which hides any rest below about 1e-6.
        return max(_LEAST_BOUND, min(least, max(rest, 0) + 1e-6))


def _label_of(token: str, words: Sequence[str]) -> int | None:
    """The label that it spells, or else the only one that it begins."""
    begun = _begun_by(token, words)
    whole = [number for number in begun if _is_whole(token, [words[number]])]
    return whole[0] if whole else begun[0] if len(begun) == 1 else None


def _begun_by(token: str, words: Sequence[str]) -> list[int]:
    bare = _bare(token)
    return [number for number, word in enumerate(words) if bare and _bare(word).startswith(bare)]


def _is_whole(token: str, words: Sequence[str]) -> bool:
    return _bare(token) in map(_bare, words)


def _bare(token: str) -> str:
    return token.strip(_MARKUP).casefold()


def _part(value: Any, *path: str | int) -> Any:
    """None where a server leaves it out, or gives it another shape."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _token(entry: Any) -> str:
    return str(_part(entry, "token") or "")


def _has_value(entry: Any) -> bool:
    value = _part(entry, "logprob")
    return isinstance(value, int | float) and _ABSENT < value < math.inf
