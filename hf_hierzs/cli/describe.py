"""`hierzs describe`: have an LLM write the descriptions and examples that a taxonomy lacks."""

import argparse
import sys
from pathlib import Path

from ..data.examples import read_examples
from ..files.atomic import check_writable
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
    parser.add_argument("--output", "-o", metavar="FILE", required=True, help=".json, or .xlsx, .csv or .tsv to edit")
    llms.add_dry_run(parser)
    llms.add_llm_arguments(parser)
    options.add_taxonomy_arguments(parser, with_file=False)
    options.add_file_arguments(parser, labels=False)


def run(args: argparse.Namespace) -> None:
    _check_output(args)
    taxonomy = Taxonomy.load(options.load_taxonomy(args))
    texts = None
    if args.texts is not None:
        reading = {name: getattr(args, name) for name in ("sheet", "encoding", "delimiter")}
        texts = read_examples(args.texts, split="train", labeled=False, text_columns=args.text_column, **reading).texts
    described = describe(taxonomy, llms.build_llm(args, args.llm), texts)
    if args.dry_run:
        return
    if Path(args.output).suffix.lower() in SHEET_SUFFIXES:
        write_sheet(described, args.output)
    else:
        described.save(args.output)
    changed = sum(before != after for before, after in zip(taxonomy.labels, described.labels, strict=True))
    print(f"Described {counted(changed, 'label')}. Use them with --taxonomy {args.output}", file=sys.stderr)


def _check_output(args: argparse.Namespace) -> None:
    output = Path(args.output)
    if output.suffix.lower() not in (".json", *SHEET_SUFFIXES):
        raise ValueError(f"Cannot write a taxonomy as {output}. End the name with .json, .xlsx, .csv or .tsv.")
    check_writable(output)
    if output.resolve() in [Path(source).resolve() for source in (args.taxonomy, args.texts) if source]:
        raise ValueError(f"The output {output} is one of the inputs. Give it a name of its own.")
