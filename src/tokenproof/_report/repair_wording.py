"""A repair's figures as text, the same in the terminal and on pages."""

from tokenproof._base.plain import visible
from tokenproof._repair.figures import Check, Proof
from tokenproof._report.wording import TextTable, before_and_after, estimated, share_text


def outcome(check: Check) -> str:
    """A bar that the original model met too proves nothing."""
    if not check.held:
        return "not held"
    return "kept" if check.missed_before is False else "held"


def proof_table(proof: Proof) -> TextTable:
    rows = [["Accuracy", *before_and_after(proof.accuracy, ".3f")]]
    note = f"On {proof.rows:,} held-out rows, with 95% intervals."
    if removal := proof.removal:
        rows.append(["Accuracy without the words", *before_and_after(removal.clean_accuracy, ".3f")])
        tests = {"Masking": removal.masking, "Deletion": removal.deletion, "Insertion": removal.insertion}
        for name, test in tests.items():
            if test:
                rows.append([f"{name}: shift in log-odds", *before_and_after(test.shift, ".1%")])
                rows.append([f"{name}: answers changed", *before_and_after(test.flips, ".1%")])
        rows.append(["Insertion: accuracy", *before_and_after(removal.insertion.accuracy, ".3f")])
        holders = removal.masking.rows if removal.masking else 0
        note += " The proof goes by the accuracy without the words, since a shortcut may help on these rows."
        note += f" Masking and deletion count the {holders:,} rows that hold one of the words."
        note += " A shift is a share of the log-odds' usual size."
    if swapping := proof.swapping:
        terms = swapping.before, swapping.after
        rows += [
            ["Farthest term", *(visible(term.word) for term in terms)],
            ["Its shift in log-odds", *(f"{term.shift:.1%}" for term in terms)],
            ["Its answers that differ", *(share_text(term.flips) for term in terms)],
        ]
        note += f" The terms were swapped in {swapping.rows:,} of them."
        note += " A shift is from the median term, as a share of the log-odds' usual size."
    if worst := proof.worst_group:
        groups = worst.before, worst.after
        rows += [
            ["Worst group", *(visible(f"{group.label}, {group.condition}") for group in groups)],
            ["Its accuracy", *(share_text(group.accuracy) for group in groups)],
        ]
    if proof.attack:
        rows.append(["Correlation under a fresh attack", *before_and_after(proof.attack.pcc, ".3f")])
    for gate in proof.gates:
        states = ("closed" if one.closed else "open" for one in (gate.before, gate.after))
        rows.append([f"The gate {gate.after.name}", *states])
    for name in proof.audits.after.methods if proof.audits else ():
        both = [audit.methods[name] for audit in dict(proof.audits or {}).values()]
        rows.append([f"{name}: verdict", *(method.verdict for method in both)])
        if shares := [share_text(method.misled) for method in both if method.misled]:
            rows.append([f"{name}: texts that mislead", *shares])
        rows += [
            [
                f"{name}: agreement with occlusion",
                *(estimated(o.faithfulness.agreement.method, ".2f") for o in both),
            ],
            [
                f"{name}: concealed words, decoys",
                *(f"{len(method.concealed)}, {len(method.decoys)}" for method in both),
            ],
        ]
    return TextTable("The evidence", ["Figure", "Before", "After"], rows, note)
