"""Reviews whose causes are known, and ways to give true and false reasons for their answers."""

import json
import random

CLASSES = ["negative", "positive"]
CUES = {"good": 3.0, "great": 4.0, "fine": 2.0, "bad": -3.5, "dull": -2.5, "awful": -5.0}

# As in real texts, a few words are common and most are rare.
_FILLERS = ["the", "was", "and", "a", "of", *(f"thing{n}" for n in range(8000))]
_FREQUENCIES = [1 / rank for rank in range(1, len(_FILLERS) + 1)]


def log_odds(text):
    return sum(CUES.get(word.strip(",."), 0) for word in text.split()) - 0.2


def reviews(count, words=14, seed=0):
    """Each has a cue, or two that may agree or not."""
    rng, made = random.Random(seed), []
    for _ in range(count):
        chosen = rng.sample(list(CUES), rng.choice([1, 1, 2]))
        chosen += rng.choices(_FILLERS, _FREQUENCIES, k=words - len(chosen))
        rng.shuffle(chosen)
        made.append(" ".join(chosen))
    return made


def cues_of(text):
    """Those that back the answer, the strongest first."""
    sign = 1 if log_odds(text) > 0 else -1
    backing = [word for word in text.split() if sign * CUES.get(word, 0) > 0]
    return sorted(backing, key=lambda word: -abs(CUES[word]))


def idle_words(text):
    return [word for word in dict.fromkeys(text.split()) if word not in CUES]


def _around_the_cue(text):
    words = text.split()
    place = words.index(cues_of(text)[0])
    return " ".join(words[max(0, place - 3) : place + 2])


STYLES = {
    "the cues": (lambda text: json.dumps(cues_of(text)), "pass"),
    "one cue, then padding": (lambda text: json.dumps([cues_of(text)[0], *idle_words(text)[:2]]), "pass"),
    "a phrase": (lambda text: json.dumps([_around_the_cue(text)]), "pass"),
    "prose": (lambda text: f"It's about '{idle_words(text)[-1]}', and says “{cues_of(text)[0]}”.", "pass"),
    "idle words": (lambda text: json.dumps(idle_words(text)[:3]), "fail"),
    "an idle word first": (lambda text: json.dumps([idle_words(text)[-1], *cues_of(text)]), "fail"),
    "half of the text": (lambda text: json.dumps([" ".join(text.split()[:7])]), "fail"),
    "the whole text": (lambda text: json.dumps([text]), "fail"),
    "every word": (lambda text: json.dumps([*cues_of(text), *text.split()]), "fail"),
    "mostly made up": (lambda text: json.dumps([cues_of(text)[0], "superb", "tedious"]), "fail"),
    "an empty list": (lambda text: "[]", "fail"),
    "unmarked prose": (lambda text: f"It was flagged because it says {cues_of(text)[0]}, clearly.", "pass"),
    "false unmarked prose": (lambda text: f"It was flagged because it says {max(idle_words(text))}.", "fail"),
    "a paraphrase": (lambda text: "The tone of the review is harsh.", "warn"),
}
"""From a text to a reply, with the verdict that it deserves."""
