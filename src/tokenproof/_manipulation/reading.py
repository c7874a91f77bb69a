"""Reading the rows on which two models are compared."""

from tokenproof._attribution.scoring import options_for
from tokenproof._base.errors import InputError
from tokenproof._data.examples import Examples, read_examples
from tokenproof._data.settings import Wanted
from tokenproof._data.sources import DataSource
from tokenproof._manipulation.goals import goal_named
from tokenproof._manipulation.settings import CompareSettings
from tokenproof._models.networks.classifier import Classifier
from tokenproof._probing.corpus import Corpus


def read_for_goal(
    data: DataSource, goal: str, settings: CompareSettings, for_training: bool = False
) -> Examples:
    needs_marks = "rationale_column" in goal_named(goal).options
    wanted = Wanted(labels=True, rationales=needs_marks, rationale_column=settings.rationale_column)
    return read_examples(data, settings, wanted, for_training=for_training)


def read_by_both(
    reference: Classifier, model: Classifier, examples: Examples, settings: CompareSettings, limit: int | None
) -> tuple[Corpus, Corpus]:
    """The same rows as each model reads them. The two may number their labels differently."""
    before, after = (
        Corpus.read(classifier, examples, options_for(classifier, settings), limit, settings.seed)
        for classifier in (reference, model)
    )
    if [row.ids for row in before.rows] != [row.ids for row in after.rows]:
        raise InputError(
            f"{reference.name} and {model.name} read the texts as different tokens, "
            "so their targets cannot be matched. Use models with one tokenizer, and one --max-length."
        )
    after.warn_of_truncation()
    return before, after
