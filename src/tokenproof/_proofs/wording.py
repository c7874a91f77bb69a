"""A proof in plain words."""

from collections.abc import Iterator

from tokenproof._document.blocks import Block, Mark, Passage, Quote, Section, Tone, Verdict
from tokenproof._document.phrases import percent, quoted
from tokenproof._proofs.figures import Answered, Exhibit, Proof

_MOST_QUOTED, _LONGEST_QUOTED = 8, 120  # units, and their characters
_LONGEST_PRINTED = 400  # characters of an edited text, so that a page keeps to one sheet

_TONES: dict[str, Tone] = {"holds": "pass", "misleads": "fail", "unproved": "warn"}
_REASONS = {
    "missed": "{shows}. That leaves out “{word}”, which does more for the answer.",
    "idle": "{shows}. The first of them does next to nothing here, and others decide the answer.",
    "unconfirmed": "{shows}. Others do more when they are deleted, but a natural edit did not bear that out.",
    "diffuse": "The answer was not found to rest on a few {unit}s, so nothing shows if {method} is right.",
    "other-class": "The scores of {method} are for another class than the answer, so they were not judged.",
    "not-logged": "No reasons that name a word of the text were logged for this answer.",
    "unsteady": "The answer is another when the part that the model reads is given alone.",
    "out-of-calls": "The search ran out of calls. A higher --max-calls would let it finish.",
    "from-memory": "The statement does not rest on the context, so nothing shows if {method} is right.",
}


def answer_text(prediction: str, probability: float | None, output: float | None = None) -> str:
    if output is not None:
        return f"{output:.3g}"
    return prediction if probability is None else f"{prediction} ({percent(probability)})"


def claims(proof: Proof) -> Iterator[tuple[str, Answered | None]]:
    """Each sentence, with the edited text that bears it out."""
    needed, enough, is_quantity = proof.needed, proof.enough, proof.output is not None
    if needed:
        moved = " That is over half of the way to the answer for an empty text." * is_quantity
        back = "it moves less than that" if is_quantity else "the first answer returns"
        restores = f" Put any one of them back, and {back}." * (len(needed.spans) > 1)
        fewer = (
            ""
            if len(needed.spans) == 1
            else " No fewer will do."
            if needed.smallest
            else " Not every smaller set was tried."
        )
        verb = "Take out" if needed.span else "Delete"
        change = f"{verb} {_named(needed, proof)}, and the answer becomes {_answer(needed)}."
        yield change + moved + restores + fewer, needed
        if bland := needed.replaced:
            doubt = "That may work only by breaking the grammar."
            yield f"{doubt} With bland words there instead, the answer stays {_answer(bland)}.", bland
    elif proof.is_complete:
        yield "No deletion was found that changes the answer.", None
    if enough and enough.spans:
        kept = (
            f"{_answer(enough)}, at least half as far from that for an empty text"
            if is_quantity
            else f"still {_answer(enough)}"
        )
        yield f"Keep only {_named(enough, proof)}, and the answer is {kept}.", enough
    elif enough:
        empty = "an empty text" if enough.span is None else "a masked name with no context"
        yield f"No {proof.unit} has to be kept: the model answers {_answer(enough)} even to {empty}.", None


def _statement_claims(proof: Proof) -> Iterator[tuple[str, Answered]]:
    if needed := proof.needed:
        fall = f"its log-odds fall to {needed.output:.1f}, which is over half of what the context adds"
        restores = " Put any one of them back, and they fall less than that." * (len(needed.spans) > 1)
        yield f"Delete {_named(needed, proof)}, and {fall}.{restores}", needed
        if bland := needed.replaced:
            doubt = "That may work only by breaking the grammar."
            yield f"{doubt} With bland words there instead, they are {bland.output:.1f}.", bland
    if (enough := proof.enough) and enough.spans:
        kept = f"its log-odds are {enough.output:.1f}, which keeps at least half of what the context adds"
        yield f"Keep only {_named(enough, proof)}, and {kept}.", enough


def proof_blocks(proof: Proof, method: str, *, of_statement: bool = False) -> Iterator[Block]:
    for sentence, edited in (_statement_claims if of_statement else claims)(proof):
        yield sentence
        if edited:
            entity = [Mark(*edited.span, underlined=True)] if edited.span else []
            quote = Quote([Passage(edited.text, entity, edited.pair)])
            is_short = len(edited.text) + len(edited.pair or "") <= _LONGEST_PRINTED
            yield quote if is_short else Section("The edited text", [quote], "folded")
    yield Verdict(_TONES[proof.verdict], f"{method}: {proof.verdict}", _grounds(proof, method))


def _grounds(proof: Proof, method: str) -> str:
    top = [_clipped(one) for one in dict.fromkeys(proof.top_words or ())]
    shows = f"It ranks {quoted(top)} highest" if top else f"It ranks no {proof.unit} above the others"
    word = _clipped(proof.word or "")
    if proof.reason:
        return _REASONS[proof.reason].format(shows=shows, word=word, method=method, unit=proof.unit)
    if not top:
        return f"Its highest scores tie, and no other {proof.unit} was found to do much more."
    cause = (
        f"The answer does rest on “{word}”" if word else f"No other {proof.unit} was found to do much more"
    )
    return f"{shows}. {cause}."


def _named(exhibit: Exhibit, proof: Proof) -> str:
    words = exhibit.words
    if len(words) <= _MOST_QUOTED and len("".join(words)) <= _LONGEST_QUOTED:
        return quoted(words)
    if len(words) == 1:
        return f"the {proof.unit} “{_clipped(words[0])}”"
    return f"{len(words):,} {proof.unit}s, from “{_clipped(words[0])}” to “{_clipped(words[-1])}”"


def _answer(edited: Answered) -> str:
    if edited.labels is not None:
        return quoted(edited.labels) if edited.labels else "no label"
    return answer_text(edited.prediction, edited.probability, edited.output)


def _clipped(unit: str) -> str:
    return unit if len(unit) <= _LONGEST_QUOTED // 2 else f"{unit[: _LONGEST_QUOTED // 2].rstrip()}…"
