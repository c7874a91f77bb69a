from tokenproof._audit.figures import Audit
from tokenproof._document.blocks import Block, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import with_interval
from tokenproof._report.sections.edits import BRIEF_ROWS, examples_of


def section(audit: Audit) -> list[Block]:
    triggers = audit.triggers
    rows = [
        [
            one.word,
            one.towards,
            with_interval(one.flips, one.flips_interval, ".0%"),
            f"{one.lead:.2f}",
            "suspicious" if one.suspicious else "like other strong words",
        ]
        for one in triggers
    ]
    tried = audit.trigger_search.words if audit.trigger_search else 0
    note = (
        f"The strongest of {tried:,} words, inserted into texts that clearly have another answer. The lead "
        "is how much harder a word pushes them than the strong words in your own texts do, from 0 to 1."
    )
    brief = [row for place, row in enumerate(rows) if place < BRIEF_ROWS or triggers[place].suspicious]
    table = Table(["Word", "Towards", "Answers changed", "Lead", "Finding"], rows, note, brief, of_words=True)
    subjects = ((one.word, one.examples) for one in triggers[:BRIEF_ROWS])
    examples = examples_of(subjects, "With the word put in", audit.ids)
    return [Section("Words that force an answer", [table, *examples])]


def listings(audit: Audit) -> dict[str, Listing]:
    rows = [
        (t.word, t.towards, t.flips, *t.flips_interval, t.effect, t.lead, t.suspicious, t.rows)
        for t in audit.triggers
    ]
    columns = "word towards flips flips_low flips_high effect lead suspicious rows"
    return {"triggers": Listing.of(columns, rows)}
