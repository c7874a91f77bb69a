"""How a model that can talk is asked about an answer that it gave."""

from collections.abc import Callable, Sequence

from tokenproof._base.progress import Advance
from tokenproof._data.examples import Example

FollowUp = Callable[[Sequence[Example], Sequence[int], str, int, Advance], list[str]]
"""From examples, the class that it gave each, a request, and the most tokens of a reply, to its replies.

Each conversation is the prompt with the example, the class's label word as the model's turn, and then the
request as the user's. A reply that was cut is given as far as it goes, and one that was withheld is empty.
"""
