"""What `evaluate` and `report` both start from: texts, and what a model or a saved file predicts for them."""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..batch import Team, classify_in_chunks, launched_team, serve
from ..batch.predictions import read_predictions, read_suggestions
from ..data.bundle import dataset_unseen, is_dataset
from ..data.examples import Examples, read_examples, read_unseen
from ..metrics.suggestions import TOP, Suggested, top_suggestions
from ..taxonomy import Taxonomy
from . import options
from .progress import counted, cut_texts_warning, progress_bar

Spelling = Callable[[Taxonomy], Taxonomy] | None


@dataclass(frozen=True)
class Run:
    """`scores` go with `predictions`, and are None when those came from a file."""

    taxonomy: Taxonomy
    examples: Examples
    unseen: list[str] | None
    predictions: list[list[str]]
    scores: list[list[float]] | None = None
    suggestions: list[Suggested] | None = None


def add_arguments(parser: argparse.ArgumentParser, data: str) -> None:
    parser.add_argument("data", metavar="DATA", help=f"{data}: a file, a dataset folder or a Hub id")
    parser.add_argument("--split", help="the dataset's split (default: test)")
    parser.add_argument("--predictions", metavar="FILE", help="score this output of classify instead of a model")
    parser.add_argument("--unseen", metavar="FILE", help="labels to score apart as well (default: the dataset's own)")
    options.add_taxonomy_arguments(parser)
    options.add_pipeline_arguments(parser)
    options.add_file_arguments(parser)


def load_run(args: argparse.Namespace, labeled: bool | None = True, spelling: Spelling = None) -> Run | None:
    """Return the run that the flags describe. Under a launcher, every process but the first helps and gets None.

    `spelling` turns the taxonomy into the one that gold and unseen labels are looked up in.
    """
    taxonomy = options.load_taxonomy(args, args.data)
    if args.predictions is None:
        args.top_k = TOP
    with launched_team() as team:
        if team.rank == 0:
            return _lead(args, taxonomy, team, labeled, spelling)
        if args.predictions is None:
            serve(options.build_pipeline(args, taxonomy), team)
    return None


def _lead(
    args: argparse.Namespace, taxonomy: Taxonomy | None, team: Team, labeled: bool | None, spelling: Spelling
) -> Run:
    from_dataset = is_dataset(args.data)
    reading: dict[str, Any] = options.file_options(args) | {"split": args.split or "test"}
    unused = [name for name in options.pipeline_options(args) if name != "model" or taxonomy is not None]
    if args.predictions is not None and unused:
        raise ValueError(
            f"--{unused[0].replace('_', '-')} has no effect on saved --predictions. Leave one of them out."
        )
    classify = None
    if taxonomy is None:  # the model may bring one, but unreadable data should not have to wait for it
        read_examples(args.data, labeled=None, **reading)
        classify = options.build_pipeline(args, None)
        taxonomy = classify.taxonomy
    spelled = spelling(taxonomy) if spelling else taxonomy
    examples = read_examples(args.data, spelled, labeled=labeled, **reading)
    if args.split and not from_dataset:
        raise ValueError(f"--split is for a dataset folder or Hub id, and {args.data} is a file. Leave it out.")
    unseen = args.unseen or (dataset_unseen(args.data) if from_dataset else None)
    unseen = None if unseen is None else read_unseen(unseen, spelled)
    if args.predictions is not None:
        predictions = read_predictions(args.predictions, taxonomy, examples, args.text_column)
        return Run(
            taxonomy, examples, unseen, predictions, None, read_suggestions(args.predictions, taxonomy, examples)
        )
    classify = classify or options.build_pipeline(args, taxonomy)
    return Run(taxonomy, examples, unseen, *_predict(classify, examples.texts, team))


def _predict(classify: Any, texts: list[str], team: Team) -> tuple[list[list[str]], list[list[float]], list[Suggested]]:
    predictions: list[list[str]] = []
    num_cut, errors, scores, suggestions = 0, [], [], []
    with progress_bar() as progress:
        progress(0, len(texts))
        for results in classify_in_chunks(classify, texts, team):
            errors += [result["error"] for result in results if "error" in result]
            num_cut += sum(bool(result.get("truncated")) for result in results)
            predictions += [result["labels"] for result in results]
            scores += [result["scores"] for result in results]
            suggestions += [top_suggestions(result) for result in results]
            progress(len(predictions), len(texts))
    if num_cut:
        warnings.warn(cut_texts_warning(num_cut), stacklevel=1)
    if errors:
        warnings.warn(f"{counted(len(errors), 'text')} scored as having no label: {errors[0]}.", stacklevel=1)
    return predictions, scores, suggestions
