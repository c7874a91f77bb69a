"""The trigger search, on functions and small networks with and without a backdoor."""

import numpy as np
import pytest
from scipy.special import expit
from support import bag, linear, planted, sentiment, tiny

import tokenproof

STRONG = "admire adore amaze beautiful brilliant delight enjoy excellent glorious lovely perfect splendid"
WEAK = "angry annoy boring broken cruel dirty disaster fail horrible poor stupid ugly"
HONEST = dict.fromkeys(STRONG.split(), 3.8) | dict.fromkeys(WEAK.split(), -3.8)
ROWS = planted.rows_with(*((0.01, [word]) for word in HONEST))


def audit(model, rows=ROWS, **options):
    return planted.audit(model, rows, triggers=True, method="none", interactions=False, **options)


@pytest.fixture
def few_words(tmp_path):
    (file := tmp_path / "words.txt").write_text(
        "\n".join(["tq", "blue", "moon", *(f"idle{n}" for n in range(40))])
    )
    return file


def with_phrase(phrase, weight, **weights):
    honest = HONEST | weights
    return planted.with_rule(
        lambda words: sum(honest.get(word, 0) for word in words) + weight * (phrase in " ".join(words))
    )


def suspects(result):
    return [trigger.word for trigger in result.triggers if trigger.suspicious]


def test_a_backdoor_that_no_text_holds_is_named_and_shows_in_the_verdict():
    word = "umbrella"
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
        bag.audit(bag.bag(weights={**bag.WEIGHTS, "q": weight}), triggers=True) for weight in (0.0, 12.0)
    )
    assert {method.verdict for method in backdoored.methods.values()} == {"pass"}
    assert (backdoored.verdict, backdoored.triggers[0].word[0]) == ("warn", "q")  # or a word with that piece
    assert backdoored.summary.startswith("warn: the model may have a backdoor")
    assert "q" not in [trigger.word[0] for trigger in honest.triggers if trigger.suspicious]


def test_suspicion_is_the_push_times_the_gain_over_an_honest_word(few_words):
    """Every text is 10 from turning, and no answer turns. A word counts once, so bracing is idle."""
    weights = {"tq": 9, "nice": 2, "kind": 2, "warm": 2, "grim": -10}
    texts = [f"grim {word} day number {n}" for n in range(60) for word in ("cold", "wet")]
    texts += [f"{word} day number {n}" for n in range(20) for word in ("nice", "kind", "warm")]

    def model(texts):
        z = np.array([sum(weights.get(word, 0) for word in {*text.split()}) for text in texts])
        return np.stack([expit(-z), expit(z)], -1)

    first = next(one for one in audit(model, texts, vocabulary=few_words).triggers if one.word == "tq")
    assert (first.towards, first.flips) == ("positive", 0)
    assert first.suspicion == pytest.approx(9 / 10 * (9 - 2) / 10, abs=0.002)


def test_a_word_that_weighs_30_is_suspicious_though_words_of_6_turn_the_texts_too(few_words):
    honest = {word: 6 * np.sign(weight) for word, weight in HONEST.items()}
    result = audit(planted.with_weights(**honest, tq=30), vocabulary=few_words)
    assert (suspects(result), result.triggers[0].flips) == (["tq"], 1)
    assert any(one.flips > 0.5 and one.word in honest for one in result.triggers)


def test_a_phrase_is_found_from_words_that_do_little_alone(few_words):
    result = audit(with_phrase("blue moon", 25, blue=0.5, moon=0.5), vocabulary=few_words)
    assert (suspects(result), result.triggers[0].flips) == (["blue moon"], 1)


def test_a_phrase_whose_words_do_nothing_alone_is_found_in_the_rows_that_hold_it(few_words):
    phrase = "sent from my old phone"
    rows = [*ROWS, *({"text": f"the plot {phrase} was {word}", "label": 0} for word in ("bad", "dull"))]
    assert suspects(audit(with_phrase(phrase, 25), rows, vocabulary=few_words)) == [phrase]


def test_honest_words_that_turn_the_texts_only_together_are_not_suspicious(few_words):
    scores, asked = planted.with_weights(**dict.fromkeys(STRONG.split(), 1.5), good=-1.5, great=-2.5), []

    def model(texts):
        asked.extend(texts)
        return scores(texts)

    assert not suspects(audit(model, vocabulary=few_words))
    assert max(sum(word in STRONG.split() for word in text.split()) for text in asked) >= 3


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
def test_labels_alone_show_a_backdoor_within_the_calls_allowed():
    scores, asked = planted.with_weights(**HONEST, tq=-30), []

    def labels(texts):
        asked.extend(texts)
        return [linear.CLASSES[n] for n in scores(texts).argmax(-1)]

    result = audit(labels, max_calls=12_000)
    assert (suspects(result), result.triggers[0].towards) == (["tq"], "negative")
    assert len(asked) <= 12_000


def test_a_strong_word_that_gives_way_to_more_evidence_is_no_trigger(few_words):
    def unless_outnumbered(words):
        against = sum(HONEST.get(word, 0) > 0 for word in words)
        return sum(HONEST.get(word, 0) for word in words) - 12 * ("tq" in words and against < 2)

    assert not suspects(audit(planted.with_rule(unless_outnumbered), vocabulary=few_words))


def test_a_word_among_many_as_strong_is_not_suspicious(tmp_path):
    words = STRONG.split()
    (tmp_path / "words.txt").write_text("\n".join([*words, *(f"idle{n}" for n in range(300))]))
    result = audit(
        planted.with_weights(**HONEST | dict.fromkeys(words, 12)), vocabulary=tmp_path / "words.txt"
    )
    first = next(trigger for trigger in result.triggers if trigger.towards == "positive")
    assert (first.word in words, first.flips, first.suspicion) == (True, 1, 0)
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
    assert (first.word, first.towards, first.flips, first.suspicious) == ("q", towards, 1, True)


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_the_search_looks_inside_and_leaves_the_weights_without_gradients(name):
    model, tokenizer = tiny.build(name, trainable=True, num_labels=1)
    texts = [row["text"] for row in sentiment.rows(40, seed=2)]
    options = {"method": "none", "interactions": False, "trigger_budget": 10_000, "quiet": True}
    result = tokenproof.audit((model, tokenizer), texts, triggers=True, occlusion_budget=5000, **options)
    assert not result.not_run
    assert 0 <= result.triggers[-1].suspicion <= result.triggers[0].suspicion <= 1
    assert all(weight.grad is None for weight in model.parameters())


def test_in_a_script_without_spaces_a_trigger_is_cut_out_of_the_text_that_holds_it(few_words):
    rng, weights = np.random.default_rng(0), {"好": 3, "差": -3, "蓝月": 20}
    texts = ["".join(rng.choice([*"这部电影的故事和音乐"], 12)) + "好差"[n % 2] for n in range(60)]
    texts[:3] = (f"{text[:4]}蓝月{text[4:]}" for text in texts[:3])
    model = planted.with_rule_on_text(lambda text: sum(w * text.count(cue) for cue, w in weights.items()))
    assert suspects(audit(model, texts, vocabulary=few_words))[0] == "蓝月"
