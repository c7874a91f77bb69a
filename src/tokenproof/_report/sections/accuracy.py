from tokenproof._audit.figures import Audit
from tokenproof._document.blocks import Block
from tokenproof._document.phrases import estimated


def section(audit: Audit) -> list[Block]:
    sentences = []
    if audit.accuracy:
        sentences.append(f"Accuracy is {estimated(audit.accuracy, '.3f')}.")
    if same := audit.same_answers_as_reference:
        sentences.append(f"The reference model gives the same answer to {same.mean:.0%} of the texts.")
    return [" ".join(sentences)]
