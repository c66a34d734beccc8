"""`hierzs taxonomy`: show a taxonomy and what is wrong with it, or convert it."""

import argparse
import json
import sys
import warnings
from dataclasses import asdict
from pathlib import Path

from ..taxonomy import Taxonomy
from ..taxonomy.drawing import draw
from ..taxonomy.readers import LAYOUTS
from ..taxonomy.review import counts, review


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a taxonomy in any supported layout")
    parser.add_argument("--json", action="store_true", help="print the counts, findings and account as one JSON object")
    parser.add_argument("--output", metavar="FILE.json", help="convert to JSON records, instead of drawing the tree")
    parser.add_argument("--depth", type=int, metavar="N", help="draw only this many levels")
    group = parser.add_argument_group("reading the file (none is needed for an ordinary file)")
    group.add_argument(
        "--columns",
        metavar="ROLE=COLUMN,...",
        help="what a table's columns are, by header or number, as in id=CODE,name=TEXT,parent=UP. The other roles are "
        "children, depth, path, level1, level1_id, level2, ..., description, synonyms, examples, exclusions, retired",
    )
    group.add_argument("--layout", choices=LAYOUTS, metavar="NAME", help=", ".join(LAYOUTS))
    group.add_argument("--language", help="the language of the names, such as fr or pt-BR (default: English)")
    group.add_argument("--sheet", help="a workbook's sheet, by name or by number from 1")
    group.add_argument("--encoding", help="such as utf-8, cp1252 or shift_jis")
    group.add_argument("--delimiter", help="one character, or tab")


def run(args: argparse.Namespace) -> None:
    _check(args)
    names = ("columns", "layout", "language", "sheet", "encoding", "delimiter")
    options = {name: getattr(args, name) for name in names}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        taxonomy = Taxonomy.from_file(args.file, **options)
    notes = list(dict.fromkeys(str(warning.message) for warning in caught))
    for note in notes:
        warnings.warn(note, stacklevel=1)
    if args.output:
        taxonomy.save(args.output)
    numbers, findings = counts(taxonomy), review(taxonomy)
    if args.json:
        account = taxonomy.account and asdict(taxonomy.account)
        print(json.dumps(numbers | {"findings": list(map(asdict, findings)), "warnings": notes, "account": account}))
        return
    encoding = sys.stdout.encoding or "utf-8"
    lines = [] if args.output else [*draw(taxonomy, args.depth, ascii_only=not encoding.lower().startswith("utf")), ""]
    summary = "{labels:,} labels, {top_level:,} on top, depth {depth}, {multi_parent:,} with several parents"
    lines += [summary.format(**numbers), *(f"- {finding.message}" for finding in findings), str(taxonomy.account)]
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))


def _check(args: argparse.Namespace) -> None:
    if args.depth is not None and args.depth < 1:
        raise ValueError(f"--depth must be 1 or more, not {args.depth}.")
    if args.output and Path(args.output).suffix.lower() != ".json":
        raise ValueError(f"The output {args.output} would hold JSON. Give it a name that ends in .json.")
