"""Edits that a person would accept: splicing, case, contractions, inflection and articles."""

import pytest
from hypothesis import given, settings, strategies as st
from support.rewording import swapped, toolkit, words_of

from tokenproof._perturb.attack import most_edits
from tokenproof._perturb.constraints import CONSTRAINTS
from tokenproof._perturb.figures import curve_budgets
from tokenproof._perturb.rewording import changes, current_spans, fitted, is_replaceable, passage_pairs

TEXTS = st.lists(
    st.sampled_from(["film", " ", " ", ". ", "\n", "n't", "-"]) | st.text(max_size=3), max_size=200
)


@settings(derandomize=True, deadline=None)
@given(TEXTS.map("".join), st.none() | TEXTS.map("".join), st.data())
def test_every_other_character_stays(text, pair, data):
    rewording = words_of(text, pair)
    for index in data.draw(st.sets(st.sampled_from(range(len(rewording.words))))) if rewording.words else ():
        rewording = rewording.with_swap(index, "é" * (1 + index % 7))
    expected = [text, pair]
    for edit in reversed(rewording.edits):
        own = expected[edit.segment]
        assert own[edit.start : edit.end] == edit.old
        expected[edit.segment] = own[: edit.start] + edit.new + own[edit.end :]
    assert [rewording.text, rewording.pair] == expected

    now = [rewording.swaps.get(i, word.text) for i, word in enumerate(rewording.words)]
    assert [expected[segment][start:end] for segment, start, end in current_spans(rewording)] == now
    for _, new in changes(rewording):
        assert expected[new.segment][new.start - len(new.before) : new.end + len(new.after)] == new.passage
    rejoined = "".join(after for _, after in passage_pairs(rewording))
    assert rejoined.split() == [] or "".join(rejoined.split()) == "".join(
        "".join(filter(None, expected)).split()
    )


@settings(derandomize=True, deadline=None, max_examples=40)
@given(TEXTS.map("".join))
def test_the_tagger_takes_any_text(text):
    tag = toolkit().tagger
    assert all(isinstance(tag(word), str) for word in words_of(f"good {text}").words[:1])


def test_a_long_text_is_cut_into_passages_at_the_ends_of_sentences():
    sentence = "The film is long, and the plot is thin."
    passages = [before for before, _ in passage_pairs(words_of(" ".join([sentence] * 14)))]
    assert passages == [" ".join([sentence] * count) for count in (5, 5, 4)]


@pytest.mark.parametrize(
    ("text", "replaceable"),
    [
        ("A good film.", "A good film"),
        ("(\"Good\"), *fun*; 'odd'!? “naïve”…", "Good fun odd naïve"),
        ("great--but long—very,dull...really", "great but long very dull really"),
        ("isn't fun, film’s end, we'll see", "fun end see"),
        ("it ca n't work , the film 's fun , they 're in , get 'em", "it work the fun in"),
        ("well-made so-so and/or mp3 snake_case iPhone 2nd", ""),
        ("see https://good.example/film?plot=bad me@good.example #good @film good.film", "see"),
        ("fine.<br />Good <b>plot</b> &amp; -lrb- cast", "fine Good plot cast"),
        ("good😀 👍🏽fine\tplot\r\nend", "good fine plot end"),
        ("这部电影很好", ""),
    ],
)
def test_only_words_that_stand_alone_are_replaceable(text, replaceable):
    assert [word.text for word in words_of(text).words if is_replaceable(word, text)] == replaceable.split()


@pytest.mark.parametrize(
    ("old", "expected"),
    [("good", ["fine", "naïve"]), ("Good", ["Fine", "Naïve"]), ("GOOD", ["FINE", "NAÏVE"])],
)
def test_a_synonym_is_one_other_word_in_the_same_case(old, expected):
    offered = ["fine", "very good", "well-made", "Good", "FINE", "", "ain't", "gr8", " naïve "]
    assert fitted(words_of(old).words[0], offered) == expected


@pytest.fixture(params=["hanta", "spacy"])
def tools(request):
    if request.param == "spacy":
        pytest.importorskip("en_core_web_sm")
    return toolkit(tagger=request.param)


@pytest.mark.parametrize(
    ("text", "old", "kept", "broken"),
    [
        ("She likes these films.", "films", "movies", "movie"),
        ("The film offers a plot.", "offers", "provides", "provided"),
        ("He made the offers today.", "offers", "proposals", "provides"),
        ("It isn't a bigger house.", "bigger", "larger", "large"),
        ("a poignant comedy that offers food for thought .", "comedy", "farce", "humorous"),
        ("THE ACTORS WALKED HOME.", "WALKED", "STROLLED", "STROLLING"),
    ],
)
def test_the_part_of_speech_and_the_inflection_stay(tools, text, old, kept, broken):
    allows = CONSTRAINTS["part-of-speech"](tools).allows
    assert allows([swapped(text, **{old: new}) for new in (kept, broken)]) == [True, False]


def test_names_and_stop_words_are_spared(tools):
    constraints = [CONSTRAINTS[name](tools) for name in ("names", "stop-words")]
    words = words_of("Not even John could save the very dull film from London").words
    assert [w.text for w in words if not any(own.spares(w) for own in constraints)] == [
        "save",
        "dull",
        "film",
    ]


@pytest.mark.parametrize(
    ("article", "fitting"),
    [
        ("a", "dull unique useful usual unanimous european horrid united utopian young"),
        ("An", "awful honest hourly unusual uninspired unimportant ugly utter urban unable upbeat unaware"),
    ],
)
def test_the_article_still_fits(article, fitting):
    allows = CONSTRAINTS["article"](toolkit()).allows
    other = "an" if article == "a" else "a"
    for new in fitting.split():
        texts = (f'{article} "odd" film', f"{other} odd film", "the sofa odd film")
        assert allows([swapped(text, odd=new) for text in texts]) == [True, False, True], new


def test_budgets_are_exact():
    assert [most_edits(0.29, 100), most_edits(0.25, 9), most_edits(0.25, 3), most_edits(1e-9, 5)] == [
        29,
        2,
        0,
        0,
    ]
    assert curve_budgets(0.15) == [0, 0.05, 0.1, 0.15]
    assert curve_budgets(0.12) == [0, 0.05, 0.1, 0.12]
