"""`hierzs describe`: have an LLM write the descriptions and examples that a taxonomy lacks."""

import argparse
import sys
from pathlib import Path

from ..data.examples import read_examples
from ..llm import describe
from ..taxonomy import Taxonomy
from ..taxonomy.sheet import write_sheet
from . import llms, options
from .progress import counted

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("taxonomy", metavar="TAXONOMY", help="a taxonomy in any supported layout")
    parser.add_argument("--llm", metavar="MODEL", required=True, help="the LLM that writes")
    parser.add_argument("--texts", metavar="FILE", help="texts like those to be classified; 20 are shown to the LLM")
    options.add_output_file(parser, ".json, or .xlsx, .csv or .tsv to edit")
    llms.add_dry_run(parser)
    llms.add_llm_arguments(parser)
    options.add_taxonomy_arguments(parser, taxonomy_flag=False)
    options.add_file_arguments(parser, labels=False)


def run(args: argparse.Namespace) -> None:
    suffix = Path(args.output).suffix.lower()
    if suffix not in (".json", *SHEET_SUFFIXES):
        raise ValueError(f"Cannot write a taxonomy as {args.output}. End the name with .json, .xlsx, .csv or .tsv.")
    taxonomy = Taxonomy.load(options.load_taxonomy(args))
    texts = args.texts and read_examples(args.texts, split="train", labeled=False, **options.file_options(args)).texts
    described = describe(taxonomy, llms.build_llm(args, args.llm), texts)
    if args.dry_run:
        return
    # The descriptions were paid for, so they have no writer that would replace them in a later run.
    if suffix in SHEET_SUFFIXES:
        write_sheet(described, args.output, writer=None)
    else:
        described.save(args.output, writer=None)
    changed = sum(before != after for before, after in zip(taxonomy.labels, described.labels, strict=True))
    print(f"Described {counted(changed, 'label')}. Use them with --taxonomy {args.output}", file=sys.stderr)
