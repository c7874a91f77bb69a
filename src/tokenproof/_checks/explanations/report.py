"""What a report says of each method of explaining."""

from collections.abc import Iterator, Mapping
from itertools import starmap
from typing import Any, Literal, NamedTuple

from tokenproof._checks.check import EXAMPLE_COLUMNS
from tokenproof._checks.explanations.faithfulness import TOP_SHARE
from tokenproof._checks.explanations.figures import Discrepancy, Excerpt, ExplanationFindings, MethodAudit
from tokenproof._checks.explanations.reasons import position_name
from tokenproof._document.blocks import (
    Block,
    ColourKey,
    Mark,
    Passage,
    Point,
    Quote,
    Section,
    Table,
    Tone,
    Verdict,
    WordPlot,
    note,
)
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import (
    confidence_change,
    estimated,
    quoted,
    row_name,
    share_text,
    with_interval,
)
from tokenproof._perturb.figures import reworded
from tokenproof._proofs.wording import claims

METHODS = {
    "gae": "Generic Attention Explainability. It follows where the model's attention goes.",
    "gae-paper": "A variant of Generic Attention Explainability, which follows the model's attention.",
    "lrp": "Layer-wise Relevance Propagation. It passes the answer back through the model to the words.",
    "attnlrp": "Like lrp, it passes the answer back to the words, and it does so through attention too.",
    "saliency": "It measures how sensitive the answer is to a tiny change in each word.",
    "grad-x-input": "Gradient times input. It estimates what fading each word a little would do.",
    "ig": "Integrated gradients. It adds up each word's part as the text is faded in from nothing.",
    "attention": "It shows how much attention the model pays to each word.",
    "rollout": "It follows the model's attention through all of its layers.",
    "occlusion": "It hides one word at a time, and sees what the answer does.",
    "shapley": "Shapley values. It shares the answer out among the words, by trying many subsets of them.",
    "lime-style": "It fits a simple model to the answers for many shortened copies of the text.",
    "self": "The model is asked which words decided its answer.",
    "reasons": "The words that the model's logged reasons quote.",
}
_OUTSIDE_METHOD = "A method that was brought to this audit from elsewhere."
_OUTPUTS = {
    "logit": "logit (the raw output)",
    "log-odds": "log-odds (the confidence)",
    "margin": "margin (the lead over the next class)",
    "share of answers": "survival, in edited texts,",
}
_TESTS = {
    "comprehensiveness": ("Comprehensiveness ↑", ".2f"),
    "sufficiency": ("Sufficiency ↓", ".2f"),
    "agreement": ("Agreement with occlusion ↑", ".2f"),
    "top_word": ("Rank of the top word ↑", ".0f"),
}
_OPEN_FINDINGS = 6
_MOST_NAMES, _NAMES_WITHOUT_FINDINGS = 12, 4


class _Fault(NamedTuple):
    method: str
    kind: str
    subject: str
    figures: Discrepancy
    verdict: Tone


def section(audit: ExplanationFindings) -> list[Block]:
    if not audit.methods:
        return []
    same, unit = audit.same_answers_as_reference, audit.unit
    about = note(
        f"An explanation highlights the {unit}s that an answer is said to rest on. The audit edited the "
        f"texts to find the {unit}s that really decide each answer. A reader is misled if a method's top "
        f"{unit}s leave those out, or start with a {unit} that does nothing."
    )
    evidence = [
        *(f"{name}: {METHODS.get(name, _OUTSIDE_METHOD)}" for name in audit.methods),
        _harm(audit),
        note(_how_measured(audit)),
    ]
    statistics = [
        Section("Faithfulness", [_faithfulness(audit)]),
        Section("Agreement and stability", [_agreement(audit)]),
        Section("How each method ranks the commonest words", _ranks(audit)),
        Section("The rewording that changed each explanation most", list(_rewordings(audit)), "folded"),
    ]
    return [
        *verdicts(audit),
        about,
        *([f"The reference model gives the same answer to {same.mean:.0%} of the texts."] if same else []),
        Section("Methods", evidence),
        Section("Findings", list(_findings_with_examples(audit))),
        Section("Statistics", statistics, "detail"),
    ]


def verdicts(audit: ExplanationFindings) -> Iterator[Verdict]:
    for name, method in audit.methods.items():
        reasons = " ".join(reason.text for reason in method.reasons)
        yield Verdict(method.verdict, f"{name}: {method.verdict}", reasons)


def _harm(audit: ExplanationFindings) -> Table | None:
    rows = [
        [name, share_text(one.misled), str(one.missed_texts), str(one.idle_texts), share_text(one.systematic)]
        for name, one in audit.methods.items()
        if one.misled and one.systematic and one.misled.texts
    ]
    if not (limits := audit.thresholds):
        return None
    unit = audit.unit
    most = f", up to {limits.most_top_words} {unit}s" if limits.most_top_words else ""
    text = (
        f"A text is graded only if its answer rests on a few {unit}s. A reader sees its top "
        f"{limits.top_words} {unit}s, or the top {limits.top_share:.0%} of a longer one{most}. "
        f"Missed: no deciding {unit} is among them. Idle: the first of them does nothing. "
        f"Systematic: a named {unit} or position is the cause. "
        f"A method fails if, with 95% confidence, it misleads in over {limits.fail_misled:.0%} "
        f"of the texts, or systematically in over {limits.fail_systematic:.0%}."
    )
    return Table(["Method", "Misled", "Missed", "Idle", "Systematic"], rows, text)


def _how_measured(audit: ExplanationFindings) -> str:
    sentences = []
    if graded := audit.graded_scores:
        sentences.append(f"The scores explain the {_OUTPUTS[graded.output]} of the model's answer.")
    if (edits := audit.edits) and edits.cues.texts:
        sentences.append(
            f"Masking a word and replacing it with a neutral one disagree in {edits.cues.share:.0%} of "
            f"{edits.cues.texts:,} texts for the strongest cue, and in {edits.idle_words.share:.0%} for an "
            f"idle word. {'Masks' if edits.used == 'mask' else 'Natural edits'} found the words, and a "
            "natural edit confirmed every fault that is counted."
        )
    return " ".join(sentences)


def _faults(audit: ExplanationFindings) -> list[_Fault]:
    found = []
    for name, method in audit.methods.items():
        listed: list[tuple[str, str, Discrepancy]] = [
            *(("concealed", one.word, one) for one in method.concealed),
            *(("decoy", one.word, one) for one in method.decoys),
            *(("position", position_name(one, audit.unit), one) for one in method.positions),
        ]
        mild: Tone = "note" if method.verdict == "pass" else "warn"
        found += [_Fault(name, *finding, "fail" if finding[2].decisive else mild) for finding in listed]
    return found


def _findings_with_examples(audit: ExplanationFindings) -> Iterator[Block]:
    found = sorted(_faults(audit), key=lambda finding: ("fail", "warn", "note").index(finding.verdict))
    if not found:
        yield "No method was found to hide a word, or to highlight an idle word or position, again and again."
    rows = [
        [
            subject,
            kind,
            method,
            verdict,
            str(one.rows),
            f"{one.q_value:.1g}" if one.q_value > 1e-12 else "< 1e-12",
        ]
        for method, kind, subject, one, verdict in found
    ]
    text = (
        "A concealed word is relied on and not shown. A decoy is shown and not used, and so is whatever "
        "stands at a position. The adjusted p is the chance of so many faults from a sound method, allowing "
        "for all the words that were tested."
    )
    yield Table(["Word", "Kind", "Method", "Verdict", "Texts", "Adjusted p"], rows, text, of_words=True)

    examples = []
    for place, finding in enumerate(found):
        quotes = [_quote(one, finding.method, audit.ids) for one in finding.figures.examples]
        blocks: list[Block] = [
            _sentence(finding),
            *quotes[:1],
            Section("More examples", quotes[1:], "folded"),
        ]
        title = f"“{finding.subject}” · {finding.kind} under {finding.method}"
        examples.append(
            Section(title, blocks, "detail" if place < _OPEN_FINDINGS else "folded", finding.subject)
        )
    for name, method in audit.methods.items():
        title = f"Texts in which {name} misleads, though by no recurring word"
        quotes = [_quote(one, name, audit.ids) for one in method.examples]
        examples.append(Section(title, quotes, "folded" if found or method.verdict == "pass" else "detail"))
    if any(examples):
        text = (
            "Each text stands twice, with the part in question underlined: as the method highlights it, and "
            f"as editing it measured it, in {audit.measure}. What was not edited has no colour there."
        )
        yield Section("Examples", [note(text), ColourKey(), *examples], "detail")


def _sentence(finding: _Fault) -> str:
    method, kind, _, found, _ = finding
    if found.wrong is None:  # stored by the first release
        rank = with_interval(found.shown, found.shown_interval, ".0f")
        text = f"In {found.rows:,} texts, it ranks at {found.relied:.0f} by effect, and at {rank} here."
    elif kind == "concealed":
        text = (
            f"The model relies on it in {found.rows:,} texts, and {method} leaves it out of the top words in "
            f"{found.wrong:,} of them."
        )
    else:
        text = (
            f"The model does not use {'it' if kind == 'decoy' else 'the word there'} in {found.rows:,} "
            f"texts, and {method} makes it stand out in {found.wrong:,} of them."
        )
    if found.shown_by_reference is not None:
        gap = found.shown_by_reference - found.shown
        side = "higher" if gap >= 0 else "lower"
        text += f" There the reference model's explanation ranks it {abs(gap):.0f} of 100 places {side}."
    return text


def _quote(example: Excerpt, method: str, ids: Mapping[int, str]) -> Quote:
    """What the method shows, beside what taking each word out does."""
    shown = [Mark(word.start, word.end, word.score, word.marked) for word in example.words]
    measured = [Mark(w.start, w.end, w.effect, w.marked) for w in example.words if w.effect is not None]
    passages = [
        Passage(example.text, shown, title=f"What {method} highlights"),
        Passage(example.text, measured, title="The effect of editing each word"),
    ]
    caption = f"{row_name(example.row, ids)}, answered {example.prediction}."
    if edit := example.edit:
        seen = quoted(example.top_words) if example.top_words else "no word above the others"
        change = f"“{edit.old}” becomes “{edit.new}”" if edit.new else f"“{edit.old}” is deleted"
        first = f"With {quoted(edit.backups)} replaced first, when" if edit.backups else "When"
        outcome = confidence_change(example.prediction, edit.probabilities, edit.answer)
        caption += f" The reader sees {seen}. {first} {change}, {outcome}."
    if example.proof:
        caption = " ".join([caption, *(sentence for sentence, _ in claims(example.proof))])
    return Quote(passages, caption)


def _faithfulness(audit: ExplanationFindings) -> Table:
    rows = []
    for test, (title, form) in _TESTS.items():
        tests = [getattr(method.faithfulness, test) for method in audit.methods.values()]
        rows.append(
            [title, *(estimated(one.method, form) for one in tests), estimated(tests[0].random, form)]
        )
    text = (
        f"Comprehensiveness is the fall in {audit.measure} when the top {TOP_SHARE:.0%} of the {audit.unit}s "
        "are deleted, and sufficiency the fall when only they are kept. Agreement is the rank correlation "
        "with masking each. The top word is the one whose masking hurts the answer most."
    )
    text += " The first three come from a few texts, and none of them decides the verdict." * bool(
        audit.thresholds
    )
    return Table(["Test", *audit.methods, "random"], rows, text)


def _agreement(audit: ExplanationFindings) -> Table:
    def figures(method: MethodAudit) -> dict[str, str]:
        named = {f"With {other}": method.agreement_with.get(other) for other in audit.methods}
        named["With people's marks (AUC)"] = method.marks_auc
        named["With the reference"] = method.reference_agreement
        stability = method.stability
        named["After rewording (PCC)"] = stability.pcc if stability and stability.edits else None
        return {title: "" if one is None else estimated(one, ".2f") for title, one in named.items()}

    columns = list(map(figures, audit.methods.values()))
    rows = [[title, *cells] for title in columns[0] if any(cells := [column[title] for column in columns])]
    text = (
        "A correlation of 1 means the same order of the words, and 0 no relation. It is Spearman's, but for "
        "Pearson's (PCC), and the chance that a marked word outranks another (AUC). Agreement is no proof: "
        "methods can err alike, and people's reasons need not be the model's."
    )
    return Table(["Agreement", *audit.methods], rows, text)


def _rewordings(audit: ExplanationFindings) -> Iterator[Quote]:
    for name, method in audit.methods.items():
        if method.stability and method.stability.worst:
            yield reworded(method.stability.worst, f"{name} · ")


def _ranks(audit: ExplanationFindings) -> list[Block]:
    rows = [
        [one.word, str(one.rows), *(f"{rank:.0f}" for rank in (one.relied, *one.shown.values()))]
        for one in audit.words
    ]
    header = [
        "Word",
        "Graded texts with it",
        "Rank by effect",
        *(f"Rank under {name}" for name in audit.methods),
    ]
    text = "By effect, relied-on words come first, and the others follow by what they do alone."
    table = Table(header, rows, text * bool(audit.thresholds), of_words=True)
    return [*plots(audit), Section("The ranks as a table", [table], "folded")]


def plots(audit: ExplanationFindings) -> list[Block]:
    if not audit.words:
        return []
    text = (
        f"Each plot has a point for each of the {len(audit.words):,} commonest words of the texts, and "
        "a faithful method keeps them near the diagonal. A rank is a word's mean place in its texts, from 0 "
        "at the bottom to 100 at the top. ▼ is a concealed word, and ▲ a decoy. Point at a plot, or use the "
        "arrow keys on it, to see the words."
    )
    return [note(text), *(_plot(audit, name) for name in audit.methods)]


def _plot(audit: ExplanationFindings, name: str) -> WordPlot:
    """The findings are named or, with none, the words that the method ranks most unlike their effect."""
    method = audit.methods[name]
    shapes: dict[str, Literal["down", "up"]] = {one.word: "down" for one in method.concealed}
    shapes |= {one.word: "up" for one in method.decoys}
    by_gap = [one.word for one in sorted(audit.words, key=lambda one: -abs(one.relied - one.shown[name]))]
    named = [word for word in by_gap if word in shapes][:_MOST_NAMES] or by_gap[:_NAMES_WITHOUT_FINDINGS]
    points = []
    for one in sorted(audit.words, key=lambda one: one.word in shapes):  # findings are drawn on top
        word, x, y = one.word, one.relied, one.shown[name]
        caption = f"“{word}”: rank by effect {x:.0f}, under {name} {y:.0f}"
        points.append(Point(word, x, y, caption, shapes.get(word, "dot"), word in named))
    return WordPlot(f"{name}: {method.verdict}", "Rank by effect", f"Rank under {name}", points)


def methods_listing(audit: ExplanationFindings) -> Listing:
    def grade(name: str, method: MethodAudit) -> tuple[Any, ...]:
        misled, systematic = method.misled, method.systematic
        harm = (
            (misled.share, misled.low, misled.high, systematic and systematic.share, misled.texts)
            if misled and misled.texts
            else (None,) * 5
        )
        return name, method.verdict, *harm, " ".join(reason.text for reason in method.reasons)

    columns = "method verdict misled misled_low misled_high systematic texts reason"
    return Listing.of(columns, starmap(grade, audit.methods.items()))


def listings(audit: ExplanationFindings) -> dict[str, Listing]:
    methods, faults, ids = audit.methods.items(), _faults(audit), audit.ids

    def fault(name: str, kind: str, _: str, one: Discrepancy, __: Tone) -> tuple[Any, ...]:
        subject = getattr(one, "word", None), getattr(one, "position", None)
        return name, kind, *subject, one.rows, one.wrong, one.effect, one.shown, one.relied, one.q_value

    quotes: list[tuple[str, str | None, str, Excerpt]] = [
        (kind, str(getattr(found, "position", subject)), name, one)
        for name, kind, subject, found, _ in faults
        for one in found.examples
    ]
    quotes += [("misled", None, name, one) for name, method in methods for one in method.examples]
    examples = (
        (*about, one.row, ids.get(one.row), one.text, one.prediction, one.edit and one.edit.answer)
        for *about, one in quotes
    )
    misled = (
        (name, t.row, ids.get(t.row), t.cause, t.word, " ".join(t.top_words), t.prediction, t.text)
        for name, method in methods
        for t in method.misled_texts
    )
    return {
        "methods": methods_listing(audit),
        "findings": Listing.of(
            "method kind word position rows wrong effect shown relied q_value", starmap(fault, faults)
        ),
        "misled": Listing.of("method row id cause word top_words prediction text", misled),
        "examples": Listing.of(EXAMPLE_COLUMNS, examples),
    }
