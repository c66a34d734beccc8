"""What `evaluate` and `report` both start from: texts, and what a model or a saved file predicts for them."""

import argparse
import os
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ..batch import Processes, classify_in_chunks, launched_processes, serve
from ..batch.predictions import Predictions, read_predictions
from ..data.bundle import dataset_unseen, is_dataset
from ..data.correspondence import read_correspondence
from ..data.examples import Examples, read_examples, read_unseen
from ..data.sources import open_source
from ..metrics.suggestions import TOP, top_suggestions
from ..tables import answering, taxonomy_of
from ..taxonomy import Taxonomy
from . import options
from .progress import counted, progress_bar, warn_of_cut_texts

if TYPE_CHECKING:
    from ..classifier import Classifier

Spelling = Callable[[Taxonomy], Taxonomy] | None


class Run(NamedTuple):
    """`misses_target` says that the model labels nothing unattended, and that these are its best answers."""

    taxonomy: Taxonomy
    examples: Examples
    unseen: list[str] | None
    predictions: Predictions
    misses_target: bool = False


def add_arguments(parser: argparse.ArgumentParser, data: str) -> None:
    parser.add_argument("data", metavar="DATA", help=f"{data}: a file, a dataset folder or a Hub id")
    parser.add_argument("--split", help="the dataset's split (default: test)")
    parser.add_argument("--predictions", metavar="FILE", help="score this output of classify instead of a model")
    parser.add_argument("--unseen", metavar="FILE", help="labels to score apart as well (default: the dataset's own)")
    options.add_pipeline_arguments(parser)
    options.add_file_arguments(parser)


def load_run(
    args: argparse.Namespace, labeled: bool | None = True, spelling: Spelling = None, with_scores: bool = False
) -> Run | None:
    """Return the run that the flags describe. Under a launcher, every process but the first helps and gets None.

    `spelling` turns the taxonomy into the one that gold and unseen labels are looked up in.
    """
    taxonomy = options.load_taxonomy(args, args.data)
    _check(args, taxonomy)
    if args.predictions is None:
        args.top_k = TOP
    with launched_processes() as processes:
        if processes.rank:
            if args.predictions is None:
                serve(answering(options.load_classifier(args, taxonomy)), processes)
            return None
        reading: dict[str, Any] = options.file_options(args) | {"split": args.split or "test"}
        classifier = None
        # A saved model may bring the taxonomy, the text columns and the labels' former names.
        if taxonomy is None or args.model is not None:
            open_source(args.data, reading["split"], **options.format_options(args))  # a bad file shows first
            classifier = options.load_classifier(args, taxonomy)
            taxonomy = taxonomy_of(classifier)
            reading |= {"fields": classifier.settings.fields, "rename": classifier.settings.rename}
        elif args.rename:
            reading["rename"] = read_correspondence(args.rename, new=taxonomy)
        spelled = spelling(taxonomy) if spelling else taxonomy
        examples = read_examples(args.data, spelled, labeled=labeled, **reading)
        unseen = args.unseen or (dataset_unseen(args.data) if is_dataset(args.data) else None)
        unseen = None if unseen is None else read_unseen(unseen, spelled)
        if args.predictions is not None:
            saved = read_predictions(args.predictions, taxonomy, examples, with_scores)
            return Run(taxonomy, examples, unseen, saved)
        classifier = classifier or options.load_classifier(args, taxonomy)
        scored = answering(classifier)
        return Run(taxonomy, examples, unseen, _predict(scored, examples.texts, processes), scored is not classifier)


def _check(args: argparse.Namespace, taxonomy: Taxonomy | None) -> None:
    unused = [name.replace("_", "-") for name in options.given_flags(args) if name != "model" or taxonomy is not None]
    if args.predictions is not None and unused:
        raise ValueError(f"--{unused[0]} has no effect on saved --predictions. Leave one of them out.")
    if args.split and os.path.isfile(args.data):
        raise ValueError(f"--split is for a dataset folder or Hub id, and {args.data} is a file. Leave it out.")


def _predict(classifier: "Classifier", texts: list[str], processes: Processes) -> Predictions:
    labels: list[list[str]] = []
    num_cut, errors, scores, suggestions = 0, [], [], []
    with progress_bar() as progress:
        progress(0, len(texts))
        for results in classify_in_chunks(classifier, texts, processes):
            errors += [result["error"] for result in results if "error" in result]
            num_cut += sum(bool(result.get("truncated")) for result in results)
            labels += [result["labels"] for result in results]
            scores += [result["scores"] for result in results]
            suggestions += [top_suggestions(result) for result in results]
            progress(len(labels), len(texts))
    warn_of_cut_texts(num_cut)
    if errors:
        warnings.warn(f"{counted(len(errors), 'text')} scored as having no label: {errors[0]}.", stacklevel=1)
    return Predictions(labels, scores, suggestions)
