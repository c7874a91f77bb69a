"""`train`: plain fine-tuning."""

from tokenproof._api.running import running
from tokenproof._api.signatures import public
from tokenproof._attribution.options import Options
from tokenproof._data.reading import LABELLED, read_examples
from tokenproof._models.networks.sources import open_for_training
from tokenproof._models.opening import network_of
from tokenproof._probing.corpus import Corpus
from tokenproof._results.run import Training, TrainResult
from tokenproof._statistics import mean_interval
from tokenproof._training import recipes
from tokenproof._training.fit import fit
from tokenproof._training.objective import ExplanationLoss
from tokenproof._training.settings import TrainCall


@public(TrainCall)
def train(settings: TrainCall) -> TrainResult:
    """Fine-tune a checkpoint, or train one of our networks, and measure its accuracy on `eval`.

    Ours are "cnn", "lstm", "lstm-attention" and "attention-only".
    A live model is copied; the trained one is the result's `model`. With no `out`, nothing is written.
    """
    settings = recipes.with_opening_defaults(settings)
    with running(settings) as run:
        examples = read_examples(settings.data, settings, LABELLED, for_training=True)
        held_out = None if settings.eval is None else read_examples(settings.eval, settings, LABELLED)
        base = network_of(settings.base, settings.tokenizer, settings, examples.rows)
        classifier = open_for_training(base, settings.tokenizer, settings, examples)
        reading = Options(most_rows=settings.batch_size)
        corpus = Corpus.read(classifier, examples, reading, settings.limit, settings.seed)
        corpus.warn_of_truncation()
        test = None
        if held_out is not None:
            test = Corpus.read(classifier, held_out, reading, settings.eval_limit, settings.seed)
            test.warn_of_truncation()

        settings = recipes.with_loop_defaults(settings, corpus)
        bf16 = recipes.trains_in_bf16(settings, classifier.network)
        loss = ExplanationLoss(weight=0, dropout=bool(settings.dropout), bf16=bf16)
        steps = fit(corpus, loss, settings, run.checkpoints)
        correct = test.correct(test.logits("Evaluating")) if test else None
        return run.publish(
            TrainResult(
                **run.record_training(settings, classifier, {"data": examples, "eval": held_out}, bf16),
                accuracy=None if correct is None else float(correct.mean()),
                accuracy_interval=None if correct is None else mean_interval(correct, settings.seed),
                rows=len(test.rows) if test else 0,
                training=Training(rows=len(corpus.rows), steps=steps),
            )
        )
