"""How time and memory grow with labels and rows.

    python examples/benchmarks/scale.py DATA

DATA must also hold taxonomies/google-with-ids.txt. Memory is the peak of a `hierzs classify` process (Linux).
"""

import os
import random
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch
from common import MODEL, TASK, Corpus, describe_machine, heading, parser, raced, row, texts_of, timed
from transformers import pipeline

from hf_hierzs import Taxonomy, init_from_cooccurrence
from hf_hierzs.files import read_table, write_table

# The peak in `getrusage` would start from this process's own, so the child reads its peak itself.
MEASURED = """
import sys
from hf_hierzs.cli.main import main
status = main()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
sys.exit(status)
"""


def command(*arguments, cache=None):
    """Return the seconds and peak GB of `hierzs classify`. `cache` is a folder for label vectors."""
    environment = os.environ | ({"HF_ASSETS_CACHE": str(cache), "HIERZS_NO_CACHE": ""} if cache else {})
    line = [sys.executable, "-c", MEASURED, "classify", *map(str, arguments)]
    output, seconds = timed(lambda: subprocess.check_output(line, env=environment))
    return seconds, int(output.split()[-1]) * 1024 / 1e9


def write_titles(args, path, count):
    """Write short rows: the titles of amazon texts, each made different by its number."""
    titles = [text.splitlines()[0] for text in texts_of(Corpus(args.data, "amazon").rows("train"))]
    numbered = ({"text": f"{titles[i % len(titles)]} {i}"} for i in range(count))
    write_table(path, ["text"], numbered, writer="benchmark")


def reworded(taxonomy):
    records = taxonomy.to_records()
    records[-1]["name"] += " and accessories"
    return Taxonomy.load(records)


def labels(args, folder):
    classify = pipeline(TASK, model=MODEL)
    small, large = Corpus(args.data, "wos").taxonomy, Taxonomy.load(args.data / "taxonomies" / "google-with-ids.txt")
    heading("milliseconds a text, warm", f"{len(small)} labels", f"{len(large):,} labels", "ratio")
    contenders = {len(taxonomy): partial(classify, taxonomy=taxonomy) for taxonomy in (small, large)}
    raced(contenders, ["warm up"], 1)
    wos, amazon = (texts_of(Corpus(args.data, name).rows("test")) for name in ("wos", "amazon"))
    titles = [text.splitlines()[0] for text in amazon]
    for title, texts in {"wos texts": wos[:240], "amazon texts": amazon[:800], "amazon titles": titles}.items():
        few, many = (seconds / len(texts) * 1000 for seconds in raced(contenders, texts, 4)[1].values())
        row(title, f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}")
    changed = reworded(large)
    print(f"\nFirst result after one of its labels changed: {timed(lambda: classify('kettle', changed))[1]:.2f} s")


def imports(args, folder):
    """Commands that need no model, beside the import of Transformers' pipelines. Each is the best of three runs."""
    taxonomy = Path(__file__).parents[1] / "data" / "categories.csv"
    heading("a new process", "seconds")
    for title, arguments in {
        "from transformers import pipeline": ["-c", "from transformers import pipeline"],
        "hierzs taxonomy categories.csv": ["-m", "hf_hierzs", "taxonomy", taxonomy],
        "hierzs --help": ["-m", "hf_hierzs", "--help"],
    }.items():
        run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
        row(title, f"{min(timed(run)[1] for _ in range(3)):.2f}")


def start(args, folder):
    google = args.data / "taxonomies" / "google-with-ids.txt"
    words, rng = sorted({word for name in Taxonomy.load(google).names for word in name.split()}), random.Random(0)
    names = [" ".join(rng.sample(words, 2)) for _ in range(50_000)]
    records = [{"id": str(i), "name": n, "parents": [str(i // 40 - 1)] * (i >= 40)} for i, n in enumerate(names)]
    Taxonomy.load(records).save(folder / "large.json")
    reworded(Taxonomy.load(google)).save(folder / "reworded.json")
    write_titles(args, folder / "rows.csv", 1000)
    heading("a new process", "seconds", "peak GB")
    for title, arguments in {
        "one text, 141 labels": ("--text", "kettle", "--taxonomy", Corpus(args.data, "wos").folder / "taxonomy.json"),
        "one text, Google's 5,595 labels": ("--text", "kettle", "--taxonomy", google),
        "the same again": ("--text", "kettle", "--taxonomy", google),
        "with one label reworded": ("--text", "kettle", "--taxonomy", folder / "reworded.json"),
        "1,000 rows, 50,000 made-up labels": (folder / "rows.csv", "--taxonomy", folder / "large.json"),
        "those again": (folder / "rows.csv", "--taxonomy", folder / "large.json"),
    }.items():
        row(title, *(f"{value:.2f}" for value in command(*arguments, cache=folder)))


def rows(args, folder):
    heading("short rows, 385 labels", "seconds", "peak GB")
    for count in (10_000, 100_000):
        write_titles(args, folder / "rows.csv", count)
        taxonomy = Corpus(args.data, "amazon").folder / "taxonomy.json"
        measured = command(folder / "rows.csv", "--taxonomy", taxonomy, "--output", folder / f"{count}.csv")
        row(f"{count:,}", *(f"{value:.2f}" for value in measured))


def rerun(args, folder):
    """A weekly job of short rows, then the same with 5% of them new. Times include starting the process."""
    corpus = Corpus(args.data, "clinc")
    texts = texts_of(corpus.rows("train"))
    job = (folder / "rows.csv", "--taxonomy", corpus.folder / "taxonomy.json", "--output", folder / "out.csv")
    heading(f"{args.rows:,} rows of clinc", "seconds", "CPU seconds", "peak GB")
    again = ("--previous", job[-1], "--key", "id")
    for title, first, flags in (("first run", 0, ()), ("5% new", args.rows // 20, again)):
        numbered = ({"id": i, "text": f"{texts[i % len(texts)]} {i}"} for i in range(first, first + args.rows))
        write_table(job[0], ["id", "text"], numbered, writer="benchmark")
        before = sum(os.times()[2:4])
        seconds, peak = command(*job, *flags)
        row(title, f"{seconds:.0f}", f"{sum(os.times()[2:4]) - before:.0f}", f"{peak:.2f}")


def previous(args, folder):
    """The memory that a million unchanged rows add. Their earlier output is made by repeating that of a thousand."""
    taxonomy = ("--taxonomy", Corpus(args.data, "amazon").folder / "taxonomy.json")
    write_titles(args, folder / "few.csv", 1000)
    heading("short rows, 385 labels", "seconds", "peak GB")
    measured = command(folder / "few.csv", *taxonomy, "--output", folder / "few.out.csv")
    row("1,000, no --previous", *(f"{value:.2f}" for value in measured))
    few = read_table(folder / "few.out.csv")
    labelled = list(few)
    for name, columns in {"many.csv": ["text"], "many.out.csv": few.columns}.items():
        write_table(folder / name, ["id", *columns], (labelled[i % 1000] | {"id": i} for i in range(1_000_000)))
    again = ("--previous", folder / "many.out.csv", "--key", "id", "--output", folder / "again.parquet")
    row("1,000,000, all kept", *(f"{value:.2f}" for value in command(folder / "many.csv", *taxonomy, *again)))


def cooccurrence(args, folder):
    rng, layer = random.Random(0), torch.nn.Linear(5000, 5000)
    label_sets = [rng.sample(range(5000), 3) for _ in range(100_000)]
    _, seconds = timed(lambda: init_from_cooccurrence(layer, label_sets))
    print(f"\nCo-occurrence initialisation of 5,000 labels from 100,000 texts: {seconds:.0f} s")


PARTS = {part.__name__: part for part in (labels, imports, start, rows, rerun, previous, cooccurrence)}

if __name__ == "__main__":
    arguments = parser(__doc__, PARTS)
    arguments.add_argument("--rows", type=int, default=100_000, help="how many rows the part rerun labels")
    args = arguments.parse_args()
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        for part in args.parts:
            PARTS[part](args, Path(folder))
