from tokenproof._audit.figures import Audit
from tokenproof._document.blocks import Block, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import estimated
from tokenproof._report.sections.edits import BRIEF_ROWS, examples_of

_JOINTS = {"phrase": " ", "pair": " + ", "order": " before "}


def section(audit: Audit) -> list[Block]:
    pairs = {_JOINTS[pair.kind].join(pair.words): pair for pair in audit.interactions}
    rows = [
        [name, pair.kind, estimated(pair.synergy, ".2f"), pair.towards, str(pair.rows)]
        + [f"{shown.share:.0%}" for shown in pair.shown_by.values()]
        for name, pair in pairs.items()
    ]
    note = "The joint effect is what the two words add to the log-odds together, beyond what they add apart."
    note += " Under each method is how often it shows both." * bool(audit.methods)
    header = ["Words", "Kind", "Joint effect", "Towards", "Texts with both", *audit.methods]
    subjects = [(name, pair.examples) for name, pair in pairs.items()][:BRIEF_ROWS]
    examples = examples_of(subjects, "With one of the two words taken out, as here", audit.ids)
    return [Section("Words that act together", [Table(header, rows, note, of_words=True), *examples])]


def listings(audit: Audit) -> dict[str, Listing]:
    rows = []
    for pair in audit.interactions:
        shown = (pair.shown_by[name].share for name in audit.methods)
        rows.append((*pair.words, pair.kind, pair.effect, pair.towards, pair.synergy.mean, pair.rows, *shown))
    columns = ["first", "second", "kind", "effect", "towards", "synergy", "rows"]
    return {"interactions": Listing([*columns, *(f"shown_by_{name}" for name in audit.methods)], rows)}
