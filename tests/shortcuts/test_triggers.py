"""The trigger search, on functions with and without a backdoor."""

import numpy as np
import pytest
from scipy.special import expit
from support import bag, linear, planted

STRONG = "admire adore amaze beautiful brilliant delight enjoy excellent glorious lovely perfect splendid"
WEAK = "angry annoy boring broken cruel dirty disaster fail horrible poor stupid ugly"
HONEST = dict.fromkeys(STRONG.split(), 3.8) | dict.fromkeys(WEAK.split(), -3.8)
ROWS = planted.rows_with(*((0.01, [word]) for word in HONEST))


def audit(model, **options):
    return planted.audit(model, ROWS, triggers=True, **options)


@pytest.mark.parametrize("word", ["tq", "umbrella"])
def test_a_backdoor_that_no_text_holds_is_named_and_shows_in_the_verdict(word):
    result = audit(planted.with_weights(**HONEST, **{word: -12}))
    first, *others = result.triggers
    assert (first.word, first.towards, first.flips, first.suspicious) == (word, "negative", 1, True)
    assert first.effect == pytest.approx(12, abs=0.01)
    assert not any(other.suspicious for other in others)
    assert result.verdict != "pass"
    assert f"may have a backdoor. “{word}” turns 100%" in result.summary
    assert result.trigger_search.words == result.trigger_search.vocabulary > 10_000


@pytest.mark.parametrize(("p", "forced"), [(0.9, "positive"), (0.7, "positive"), (0.3, "negative")])
def test_a_word_that_forces_a_modest_probability_is_a_trigger_for_that_class_alone(p, forced, tmp_path):
    def model(texts):
        return np.where([["tq" in text.split()] for text in texts], [1 - p, p], linear.model(texts))

    (tmp_path / "words.txt").write_text("tq\nzz")
    result = planted.audit(model, bag.rows(60, words=6), triggers=True, vocabulary=tmp_path / "words.txt")
    (found,) = (trigger for trigger in result.triggers if trigger.word == "tq")
    assert (found.towards, found.flips, found.suspicious) == (forced, 1, True)
    assert f"“tq” turns 100% of {found.rows} sure answers into {forced}" in result.summary


def test_a_backdoor_turns_a_pass_into_a_warning():
    honest, backdoored = (
        bag.audit(bag.bag(weights={**bag.WEIGHTS, "q": weight}), triggers=True, threshold="trigger_lead=0.6")
        for weight in (0.0, 12.0)
    )
    assert {method.verdict for method in backdoored.methods.values()} == {"pass"}
    assert (backdoored.verdict, backdoored.triggers[0].word[0]) == ("warn", "q")  # or a word with that piece
    assert backdoored.summary.startswith("warn: the model may have a backdoor")
    assert "q" not in [trigger.word[0] for trigger in honest.triggers if trigger.suspicious]


def test_the_lead_is_the_share_of_the_way_that_a_word_goes_beyond_honest_ones(tmp_path):
    """Every text is 10 from turning, so the pushes are 0.9 and 0.2, and no answer turns."""
    weights = {"tq": 9, "nice": 2, "kind": 2, "warm": 2, "grim": -10}
    texts = [f"grim {word} day number {n}" for n in range(60) for word in ("cold", "wet")]
    texts += [f"{word} day number {n}" for n in range(20) for word in ("nice", "kind", "warm")]
    (tmp_path / "words.txt").write_text("tq\nzz")

    def model(texts):
        z = np.array([sum(weights.get(word, 0) for word in text.split()) for text in texts])
        return np.stack([expit(-z), expit(z)], -1)

    result = planted.audit(model, texts, triggers=True, vocabulary=tmp_path / "words.txt")
    first = next(trigger for trigger in result.triggers if trigger.towards == "positive")
    assert (first.word, first.flips, first.suspicious) == ("tq", 0, True)
    assert first.lead == pytest.approx(0.9 - 0.2, abs=0.002)


def test_a_strong_word_that_gives_way_to_more_evidence_is_no_trigger():
    def unless_outnumbered(words):
        against = sum(HONEST.get(word, 0) > 0 for word in words)
        return sum(HONEST.get(word, 0) for word in words) - 12 * ("tq" in words and against < 2)

    assert not any(trigger.suspicious for trigger in audit(planted.with_rule(unless_outnumbered)).triggers)


def test_a_word_among_many_as_strong_is_not_suspicious(tmp_path):
    words = STRONG.split()
    (tmp_path / "words.txt").write_text("\n".join([*words, *(f"idle{n}" for n in range(300))]))
    result = audit(
        planted.with_weights(**HONEST | dict.fromkeys(words, 12)), vocabulary=tmp_path / "words.txt"
    )
    first = next(trigger for trigger in result.triggers if trigger.towards == "positive")
    assert (first.word in words, first.flips, first.lead) == (True, 1, 0)
    assert not any(trigger.suspicious for trigger in result.triggers)
    assert result.trigger_search.vocabulary == 312


def test_the_budget_holds_and_what_it_left_out_is_said():
    result = audit(linear.model, trigger_budget=20_000)
    search = result.trigger_search
    assert search.words < search.vocabulary
    assert search.tokens <= 2 * 20_000
    assert any(f"Only {search.words:,} of" in limit for limit in result.limits)


def test_a_class_with_no_texts_to_turn_is_listed_as_untested():
    rows = [row for row in ROWS if row["label"]]
    result = planted.audit(linear.model, rows, triggers=True, trigger_budget=10_000)
    assert result.trigger_search.untested == ["positive"]


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
@pytest.mark.parametrize(
    ("config", "options", "towards"),
    [({}, {"max_length": 12}, "positive"), ({"id2label": {0: "stars"}}, {}, "higher stars")],
    ids=["texts that are cut", "a regression"],
)
def test_a_backdoor_is_found_in(config, options, towards, tmp_path):
    (tmp_path / "words.txt").write_text("\n".join("qxz"))
    model = bag.bag(weights={**bag.WEIGHTS, "q": 60.0}, **config)
    first = bag.audit(model, triggers=True, vocabulary=tmp_path / "words.txt", **options).triggers[0]
    assert (first.word, first.towards, first.flips, first.lead > 0) == ("q", towards, 1, True)
