"""Kinds that are known by how a word is written: its characters, its length, its start or its end."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice

import regex

from tokenproof._checks.kinds.kind import Kind, words_of
from tokenproof._checks.kinds.meanings import vocabulary
from tokenproof._data.words import STOP_WORDS, Span

# They say little in any task, so a member that is made from one has only its shape to offer.
_BLAND = """table window paper station number garden morning corner letter river market button street office
    matter moment border handle season bottle column pocket ticket ladder method period sample corridor
    surface machine picture section village cabinet pattern balance chapter measure journey version"""

_SCRIPTS = {
    "Cyrillic": "дом стол город вода книга время окно улица",
    "Greek": "σπίτι νερό πόλη βιβλίο δρόμος ώρα τραπέζι μέρα",
    "Arabic": "بيت ماء مدينة كتاب شارع وقت باب يوم",
    "Hebrew": "בית מים עיר ספר רחוב זמן דלת יום",
    "Devanagari": "घर पानी शहर किताब सड़क समय दिन मेज़",
    "Han": "水 书 门 山 天 路 年 中",
    "Hangul": "집 물 도시 책 거리 시간 문 하루",
    "Latin": " ".join(_BLAND.split()[:8]),
}
_MARKS = {
    "exclamation-marks": ("[!！]+", "! !! !!! !!!!"),
    "question-marks": ("[?？]+", "? ?? ??? ????"),
    "ellipses": (r"\.{2,}|…+", "... .. .... …"),
    "commas": ("[,，]", ","),
    "colons": ("(?<![\\d])[:;：；](?!//)", ": ;"),
    "dashes": (r"(?<!\S)-+(?!\S)|--+|[–—]", "- -- — –"),
    "symbols": (r"[*&^~|=+<>/\\_%#@$]+", "* & ^ ~ | = + < > / _ % # @ $"),
}
_WORD = r"(?<![\w'’])(?:{})(?!\w)"
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")
_LETTERS = r"\p{Letter}"

_AFFIXES = {
    "starting": ("start with", str.startswith),
    "ending": ("end in", str.endswith),
    "containing": ("contain", str.__contains__),
}
_LONGEST_AFFIX = 4
_LONG_WORDS = (8, 10, 12)
_SUPPLIED = 200


def _matching(pattern: str) -> Callable[[str], list[Span]]:
    compiled = regex.compile(pattern)

    def spans(text: str) -> list[Span]:
        # In a script with no spaces, a whole clause would pass for one word.
        spaced = text if text.isascii() or "Han" in pattern else _UNSPACED.sub(" ", text)
        return [match.span() for match in compiled.finditer(spaced)]

    return spans


def _shape(
    name: str,
    description: str,
    pattern: str,
    supply: Iterable[str],
    plain: Callable[[str], str] | None = None,
) -> Kind:
    return Kind(name, description, "shape", _matching(pattern), tuple(dict.fromkeys(supply)), plain)


def _each(*forms: str) -> Iterator[str]:
    """The forms in turn, filled with a bland `word`, an `other`, two `letters` and numbers."""
    words = _BLAND.split()
    for k, word in enumerate(words):
        n = 7919 * (k + 3)  # a prime, so that its digits look random
        numbers = {"d": n % 8 + 2, "dd": n % 49 + 10, "ddd": n % 900 + 100, "year": 1950 + n % 75}
        yield forms[k % len(forms)].format(word=word, other=words[k - 7], letters=word[:2].upper(), **numbers)


def _letters_of(member: str) -> str:
    return regex.sub(r"^\W+|\W+$", "", member)


def _unaccented(member: str) -> str:
    return regex.sub(r"\p{Mark}", "", unicodedata.normalize("NFD", member))


def _of_words(name: str, description: str, is_member: Callable[[str], bool]) -> Kind:
    def spans(text: str) -> list[Span]:
        return [span for span, word in zip(*words_of(text), strict=True) if is_member(word)]

    return Kind(
        name, description, "spelling", spans, tuple(islice(filter(is_member, vocabulary()), _SUPPLIED))
    )


def _numbers() -> Iterator[Kind]:
    any_number = _each("{dd}", "{d}", "{year}", "{ddd}", "{d}.{dd}")
    yield _shape("digits", "words with a digit", _WORD.format(r"\w*\d(?:\w|[.,]\d)*"), any_number)
    yield _shape("years", "years", _WORD.format(r"(?:1[89]|20)\d\ds?"), _each("{year}"))
    yield _shape("decimals", "decimal numbers", _WORD.format(r"\d+\.\d+"), _each("{d}.{dd}", "{dd}.{d}"))
    yield _shape(
        "prices", "prices", r"\p{Sc} ?\d(?:\d|[.,]\d)*", _each("${dd}", "${d}.99", "€{ddd}", "£{dd}")
    )
    yield _shape("percentages", "percentages", r"(?<![\d.])\d+(?:\.\d+)? ?%", _each("{dd}%"))
    yield _shape("clock-times", "times of day", _WORD.format(r"\d\d?:\d\d(?: ?[ap]m)?"), _each("{d}:{dd}"))
    dates = _each("{d}/1{d}/{year}", "{year}-0{d}-1{d}")
    yield _shape("dates", "dates in figures", _WORD.format(r"\d{1,4}[/-]\d\d?[/-]\d{1,4}"), dates)
    phones = _each("{ddd}-555-01{dd}", "555-01{dd}")
    yield _shape("phone-numbers", "phone numbers", _WORD.format(r"(?:\d{3}[-. ])?\d{3}[-.]\d{4}"), phones)
    code = _WORD.format(rf"{_LETTERS}+[-_]?\d\w*|\d+{_LETTERS}+\d\w*")
    yield _shape("codes", "codes of letters and digits", code, _each("{letters}{ddd}", "{letters}-{year}"))
    numerals = ("II", "III", "IV", "VI", "VII", "VIII", "IX", "XI", "XII", "XIV", "XV", "XX")
    roman = _WORD.format("(?=[IVX]{2})X{0,3}(?:IX|IV|V?I{0,3})")
    yield _shape("roman-numerals", "Roman numerals", roman, numerals)


def _addresses() -> Iterator[Kind]:
    url = r"(?:https?://|www\.)\S*[\w/]|(?<![\w@.-])[\w-]+\.(?:com|org|net|edu|gov|io)\b(?:/\S*\w)?"
    links = _each("http://example.com/{word}", "https://www.example.org/{word}", "www.{word}.example.com")
    yield _shape("urls", "web addresses", url, links)
    mail = _each("{word}@example.com", "{word}.{other}@example.org")
    yield _shape("emails", "e-mail addresses", r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", mail)
    yield _shape("mentions", "@mentions", r"(?<!\w)@\w+", _each("@{word}"), _letters_of)
    yield _shape("hashtags", "#hashtags", rf"(?<![\w&])#{_LETTERS}\w*", _each("#{word}"), _letters_of)
    emoji = r"(?:\p{Extended_Pictographic}[\p{Emoji_Modifier}\uFE0F\u200D]*)+"
    yield _shape("emoji", "emoji", emoji, "🙂😂👍🔥🎉😀😊🙏😎🤔👀✨🚀😍😭💯🌟🙃😅👏🍕🌈🐶😡")
    faces = (":)", ":(", ";)", ":D", ":-)", ":P", ":-(", ";-)", ":/", "<3", "=)", "xD")
    yield _shape("emoticons", "emoticons", r"(?<!\S)(?:[:;=]-?[()DPp/]+|<3|[xX]D)(?!\w)", faces)


def _spellings() -> Iterator[Kind]:
    bland = _BLAND.split()
    capitals = _WORD.format(r"\p{Lu}{2,}(?:['’]\p{Lu}+)?")
    yield _shape("capitals", "words in capitals", capitals, map(str.upper, bland), str.lower)
    inner = r"(?<=[\w,;] )\p{Lu}\p{Ll}+(?!\w)"
    yield _shape("capitalised", "capitalised words in a sentence", inner, map(str.title, bland), str.lower)
    camel, humped = _WORD.format(r"\p{Lu}*\p{Ll}+\p{Lu}\w*"), map(str.title, _each("{word} {other}"))
    humped = map("".join, map(str.split, humped))
    yield _shape("mixed-case", "words with a capital inside", camel, humped, str.lower)
    stretched = _WORD.format(rf"(?=\w*?({_LETTERS})\1\1)(?!www\b)\w+")
    yield _shape(
        "elongations",
        "words with a letter drawn out",
        stretched,
        (regex.sub("[aeiou]", lambda vowel: 4 * vowel[0], word, count=1) for word in bland),
        lambda member: regex.sub(r"(.)\1{2,}", r"\1", member),
    )
    accented = _WORD.format(r"(?=\w*?(?:(?![a-zA-Z])\p{Latin}|[a-zA-Z]\p{Mn}))\w+")
    acute = (unicodedata.normalize("NFC", regex.sub("[aeiou]", "\\g<0>\u0301", w, count=1)) for w in bland)
    yield _shape("accents", "words with an accent", accented, acute, _unaccented)
    for name, description, mark in (
        ("hyphens", "hyphenated words", "-"),
        ("underscores", "words joined by _", "_"),
    ):
        joined = _WORD.format(rf"{_LETTERS}+(?:{mark}{_LETTERS}+)+")
        supply = _each(f"{{word}}{mark}{{other}}")
        yield _shape(name, description, joined, supply, lambda member: regex.sub("[-_]", " ", member))
    short = ("it's", "I'm", "that's", "we're", "I've", "they're", "he's", "there's", "I'll", "she's", "we'd")
    apostrophe = _WORD.format(rf"{_LETTERS}+['’]{_LETTERS}+")
    yield _shape("apostrophes", "words with an apostrophe", apostrophe, [*short, *_each("{word}'s")])
    for name, description, pattern, forms in (
        ("quotations", "words in quotation marks", r'"[^"\n]{1,60}"|“[^”\n]{1,60}”', ['"{word}"']),
        (
            "brackets",
            "words in brackets",
            r"\([^()\n]{1,60}\)|\[[^][\n]{1,60}\]",
            ["({word})"] * 3 + ["[{word}]"],
        ),
        ("asterisks", "words between asterisks", r"\*+\w[^*\n]{0,60}\*+", ["*{word}*"]),
    ):
        yield _shape(name, description, pattern, _each(*forms), _letters_of)
    for script, words in _SCRIPTS.items():
        yield _shape(
            script.lower(),
            f"words in {script} script",
            rf"\p{{{script}}}" + "+" * (script != "Han"),
            words.split(),
        )
    for name, (pattern, marks) in _MARKS.items():
        yield _shape(name, name.replace("-", " "), pattern, marks.split())


def _lengths() -> Iterator[Kind]:
    def long_words(name: str, least: int) -> Kind:
        description = f"words of {least} letters or more"
        return _of_words(name, description, lambda word: len(word) >= least and word.isalpha())

    yield from map(long_words, ("longish-words", "long-words", "very-long-words"), _LONG_WORDS)
    doubled = regex.compile(rf"({_LETTERS})\1").search
    yield _of_words("double-letters", "words with a double letter", lambda w: bool(doubled(w)))


@cache
def shapes() -> list[Kind]:
    return [*_numbers(), *_addresses(), *_spellings(), *_lengths()]


def _can_have_affix(word: str) -> bool:
    return word.isalpha() and len(word) > 2 and word not in STOP_WORDS


def affixes_of(word: str) -> Iterator[str]:
    """The names of the kinds that it belongs to by its letters."""
    if _can_have_affix(word):
        for k in range(1, min(_LONGEST_AFFIX + 1, len(word))):
            yield from (f"starting-{word[:k]}", f"ending-{word[-k:]}")
        yield from (f"containing-{letter}" for letter in dict.fromkeys(word))


def affix_kind(name: str) -> Kind | None:
    """From a name such as ending-ly."""
    where, _, letters = name.partition("-")
    if where not in _AFFIXES or not letters.isalpha():
        return None
    verb, has = _AFFIXES[where]

    def is_member(word: str) -> bool:
        return has(word, letters) and word != letters and _can_have_affix(word)

    return _of_words(name, f"words that {verb} “{letters}”", is_member)
