"""`hierzs crosswalk`: each source label's best matches in a target taxonomy, as a sheet that `--rename` reads."""

import argparse
import sys
import warnings
from itertools import repeat

from ..files import write_table
from ..files.writing import Looks, output_format
from ..taxonomy import Taxonomy
from . import options
from .progress import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="the taxonomy to map from")
    parser.add_argument("taxonomy", metavar="TARGET", help="the taxonomy to map to, which the taxonomy flags describe")
    options.add_output_file(parser, "the sheet, such as crosswalk.xlsx")
    parser.add_argument("--texts", metavar="FILE", help="rows that were filed under the source's labels")
    parser.add_argument("--source-column", action="append", metavar="NAME", help="their column of source labels")
    parser.add_argument("--skip-unknown", action="store_true", help="skip rows whose label is not in the source")
    options.add_file_arguments(parser, labels=False)
    options.add_pipeline_arguments(parser, taxonomy_flag=False)


def run(args: argparse.Namespace) -> None:
    if args.source_column and not args.texts:
        raise ValueError("--source-column names a column of --texts. Give that file too.")
    output_format(args.output)
    source = Taxonomy.from_file(args.source)
    # A crosswalk only ranks labels, so a model's target precision plays no part in it.
    warnings.filterwarnings("ignore", "The target precision was shown")
    classifier = options.load_classifier(args, options.load_taxonomy(args))
    reading = {"taxonomy": source, "label_column": args.source_column, "rename": ()}
    texts = args.texts and options.read_data(args, args.texts, classifier, **reading)
    from ..analysis import crosswalk

    table = crosswalk(source, classifier, args.top_k or 5, texts=texts).round(4).assign(keep=None)
    looks = Looks({5: (60, False), 6: (60, False)}, repeat([]))
    write_table(args.output, list(table.columns), table.to_dict("records"), writer="crosswalk", looks=looks)
    print(
        f"Wrote matches for {counted(len(source), 'label')} to {args.output}. Rank 1 counts, unless you put x under "
        "'keep' in other rows; several make a split. Then give the sheet to --rename.",
        file=sys.stderr,
    )
