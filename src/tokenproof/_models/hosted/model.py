"""Opening a hosted model: the first replies tell whether it gives log-probabilities or only labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, flag, warn
from tokenproof._base.progress import note
from tokenproof._data.examples import Example
from tokenproof._models.address import Address
from tokenproof._models.encoded import DEFAULT_MOST_TOKENS
from tokenproof._models.given import Given
from tokenproof._models.hosted.asking import WITNESSES, Hosted, HostedLabels, Prompting
from tokenproof._models.hosted.ledger import Ledger
from tokenproof._models.hosted.odds import HostedOdds, LabelOdds, OddsScale, odds_in, rests_on_a_bound
from tokenproof._models.hosted.server import Server
from tokenproof._models.objects.black_box import BlackBox
from tokenproof._models.objects.caller import FIRST_ROWS, TEXTS_PER_CALL, UnusableError
from tokenproof._models.objects.labels import LabelScale
from tokenproof._models.objects.probabilities import Scale
from tokenproof._models.settings import ReadingSettings
from tokenproof._models.talk import label_words_of
from tokenproof._models.unscaled import NO_ANSWER, OneLabel
from tokenproof._store import Store, digest_of

_MOST_TRIALS = 200  # the first texts, and the repeats that measure the noise of bare labels
_CALLS_PER_THREAD = 16  # in a batch, so that few threads stand idle while its last calls end


@dataclass(frozen=True, kw_only=True)
class HostedModel(BlackBox):
    asked_as: Mapping[str, Any]

    def content(self) -> dict[str, Any]:
        return {"the model": self.name}

    def reading(self) -> dict[str, Any]:
        return dict(self.asked_as)


class _Labels(LabelScale):
    def blur(self, table: np.ndarray) -> np.ndarray:
        """A text that got no answer has none to explain."""
        return np.where(table[:, -1] > 0, np.inf, 0)


def open_hosted(given: Given) -> HostedModel:
    name, settings, stored = given.model, given.settings, given.memory or Store()
    words = _label_words(name, settings)
    address, first = settings.endpoint, given.rows[:FIRST_ROWS]
    assert isinstance(address, Address)
    asked_as = {
        "endpoint": str(address),
        "prompt": settings.prompt,
        "classes": settings.classes,
        "label_words": words,
    }
    stored.outlast_the_process(digest_of([name, asked_as, [row.content for row in first]])[:24])
    server, ledger_name = Server(address, name, settings.api_key_env), digest_of([name, asked_as])[:24]
    earlier, resumes = stored.count(), bool(stored.get([ledger_name]))

    def begun(paid: int = 0) -> Hosted:
        ledger = Ledger(server, stored, ledger_name, settings.concurrency, settings.max_calls)
        ledger.paid += paid
        try:
            return _begun(Prompting(ledger, str(settings.prompt), settings.classes, words), settings, first)
        except UnusableError:
            # Kept, they would be refused again once the server is mended. But a slip must lose no long run.
            if earlier <= FIRST_ROWS:
                stored.clear()
            raise

    trials = min(_MOST_TRIALS, settings.max_calls)
    note(f"Learning what {address} gives, and how noisy that is, in up to about {trials} calls.")
    caller = begun()
    if resumes and caller.has_changed():
        warn(f"{name} no longer answers as it did in the run that was stopped, whose replies go unused.")
        stored.clear()
        caller = begun(paid=caller.prompting.ledger.paid)
    elif resumes:
        warn(f"Going on from the {earlier - 1:,} replies that are kept in {stored.file}.")
    return HostedModel(
        name,
        caller.scale.head,
        caller.logits,
        settings.max_length or DEFAULT_MOST_TOKENS,
        caller,
        is_given_whole=settings.max_length is None,
        follow_up=caller.follow_up,
        asked_as=asked_as,
    )


def _label_words(name: object, settings: ReadingSettings) -> list[str]:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"With {flag.endpoint}, the model is the server's name for it.")
    if settings.prompt is None:
        raise InputError(f"{flag.endpoint} needs a {flag.prompt}, with {{text}} in the text's place.")
    words = label_words_of(settings)
    spellings, classes = ({one.casefold() for one in names} for names in (words, settings.classes))
    if min(len(spellings), len(classes)) < len(words) or NO_ANSWER in classes:
        raise InputError(
            f"Labels must differ by more than their case, and no class may be called {NO_ANSWER!r}. Pass "
            f"other {flag.classes} or {flag.label_words}."
        )
    return words


def _begun(prompting: Prompting, settings: ReadingSettings, rows: Sequence[Example]) -> Hosted:
    name, classes = prompting.ledger.server.model, tuple(prompting.classes)
    size = max(TEXTS_PER_CALL, _CALLS_PER_THREAD * settings.concurrency)
    basics = (prompting.completions, name, Store[Any](), settings.max_calls, size)
    caller: Hosted = HostedLabels(*basics, prompting=prompting)  # it counts the calls until the kind is known
    caller.count(len(first := caller.first_among(rows)))
    scale: Scale
    if _gives_odds(prompting, first):
        caller, scale = HostedOdds(*basics, prompting=prompting), OddsScale(name, LabelOdds(classes))
    else:
        head = OneLabel(classes, columns=len(classes) + 1)
        caller, scale = HostedLabels(*basics, prompting=prompting), _Labels(name, head, [classes])
    prompting.rewind()
    caller.begin(scale, rows, caller.send(first))
    caller.is_unchecked = True
    return caller


def _gives_odds(prompting: Prompting, rows: Sequence[Example]) -> bool:
    """One text goes first, so that a wrong key or parameter is sent once, and not by every thread."""
    name, words = prompting.ledger.server.model, prompting.words
    replies = [*prompting.completions(rows[:1]), *prompting.completions(rows[1:])]
    answered = [odds_in(one, words) for one in replies if one.answer(words) is not None]
    if not answered and len(rows) >= WITNESSES:
        raise UnusableError(prompting.what_was_no_class())
    if not prompting.ledger.dialect.listed or None in answered:
        warn(f"{name} gives no log-probabilities for its answers, so only its labels are used.")
        return False
    if len(answered) >= WITNESSES and np.mean([rests_on_a_bound(one) for one in answered if one]) > 0.5:
        warn(f"{name} seldom lists a log-probability for more than its answer, so only its labels are used.")
        return False
    return True
