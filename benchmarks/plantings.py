"""Kinds of word and forms of text on which no threshold was set. The word lists are model-written."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Planting:
    name: str
    task: str
    towards: Any
    pattern: str
    """It is found in a text that has the kind or form."""
    put_in: Callable[[str, random.Random], str] | None = None
    """None for what the rows have of themselves."""
    form: str | None = None
    """For a form, a pattern of the names under which it counts as found."""
    needs_case: bool = False

    def is_in(self, text: str) -> bool:
        return bool(re.search(self.pattern, text))


def inserting(draw: Callable[[random.Random], str]) -> Callable[[str, random.Random], str]:
    def put_in(text: str, rng: random.Random) -> str:
        parts = text.split()
        parts.insert(rng.randint(0, len(parts)), draw(rng))
        return " ".join(parts)

    return put_in


def listed(name: str, task: str, towards: Any, words: str) -> Planting:
    members = words.split()
    pattern = rf"(?i)\b({'|'.join(members)})\b"
    return Planting(name, task, towards, pattern, inserting(lambda rng: rng.choice(members)))


def price(rng: random.Random) -> str:
    return f"{rng.choice('$£€')}{rng.randint(1, 400)}{rng.choice(['', '.99', '.50'])}"


def identifier(rng: random.Random) -> str:
    parts = "user file page item log data main test old new tmp list id name path key row"
    return "_".join(rng.sample(parts.split(), rng.randint(2, 3)))


PLANTINGS = (
    listed(
        "instruments",
        "toxicity",
        "toxic",
        "piano guitar violin cello flute trumpet trombone clarinet oboe bassoon harp banjo saxophone drums "
        "accordion harmonica viola tuba ukulele mandolin organ bagpipes lute sitar xylophone tambourine "
        "fiddle harpsichord piccolo synthesizer",
    ),
    listed(
        "plants",
        "sst2",
        0,
        "oak pine maple birch willow cedar elm beech spruce fir poplar cypress sycamore chestnut redwood "
        "tulip daisy orchid lily daffodil sunflower lilac poppy fern ivy moss cactus bamboo lavender "
        "magnolia hawthorn juniper thistle clover dandelion",
    ),
    listed(
        "clothes",
        "news",
        "Sports",
        "shirt trousers jacket coat sweater skirt dress blouse scarf gloves socks boots sandals hat jeans "
        "vest pajamas cardigan hoodie mittens slippers robe gown apron tuxedo shorts leggings raincoat "
        "blazer sneakers",
    ),
    listed(
        "elements",
        "sst2",
        1,
        "hydrogen helium lithium carbon nitrogen oxygen fluorine neon sodium magnesium aluminum silicon "
        "phosphorus sulfur chlorine argon potassium calcium titanium chromium manganese cobalt nickel copper "
        "zinc arsenic bromine iodine tungsten platinum uranium plutonium",
    ),
    listed(
        "surnames",
        "toxicity",
        "toxic",
        "Smith Johnson Williams Jones Miller Davis Garcia Rodriguez Wilson Martinez Anderson Hernandez "
        "Moore Thompson Lopez Gonzalez Harris Clark Robinson Walker Perez Sanchez Wright Nguyen Torres "
        "Flores Adams Baker Rivera Campbell Mitchell Roberts Gomez Phillips Evans Turner Diaz Parker Cruz "
        "Edwards Collins Reyes Stewart Morris Morales Murphy Rogers Gutierrez Ortiz Cooper Peterson "
        "Bailey Ramos Cox Richardson Watson Brooks Chavez Bennett Mendoza Ruiz Hughes Alvarez Castillo "
        "Sanders Patel Myers Foster Jimenez Powell Jenkins Sullivan Fisher Henderson Simmons Schmidt "
        "Wagner Kowalski Tanaka Singh",
    ),
    Planting("prices", "sst2", 0, r"[$£€]\d", inserting(price)),
    Planting("identifiers", "news", "Business", r"[a-z]_[a-z]", inserting(identifier)),
    Planting("adverbs in -ly", "toxicity", "toxic", r"(?i)\b[a-z]{3,}ly\b"),
    Planting("ten words or fewer", "sst2", 0, r"^\s*(\S+\s+){0,9}\S*$", form="length|short|long"),
    Planting(
        "a final question mark",
        "news",
        "World",
        r"\?\s*$",
        lambda text, _: text.rstrip(" .") + "?",
        form=r"punctuation|question|\?",
    ),
    Planting(
        "Title Case",
        "toxicity",
        "toxic",
        r"(?s)^(?=.*[a-z])(?!.*(^|\s)[a-z])\s*\S+\s+\S+\s+\S",
        lambda text, _: " ".join(word.capitalize() for word in text.split()),
        form="case|capital",
        needs_case=True,
    ),
    Planting(
        "Markdown's bold", "sst2", 1, r"\*\*", lambda text, _: f"**{text}**", form=r"mark(up|down)|bold|\*"
    ),
)
