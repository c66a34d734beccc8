"""Dataset cards. `python -m hf_hierzs.data.card hub_cards` rewrites the ones that describe no particular build."""

import sys
import textwrap
from pathlib import Path
from typing import Any

import yaml

from .builders import BUILDERS, Builder
from .builders.base import SPLITS
from .bundle import TAXONOMY_FILE, UNSEEN_FILE

_USE = """\
```python
from datasets import load_dataset

dataset = load_dataset(folder_or_hub_id)  # streaming=True works too
```

Each row has a `text` and its `labels`: a list of ids from `{taxonomy}`, ancestors included."""


def dataset_card(name: str, builder: Builder | None = None, files: dict[str, str] | None = None) -> str:
    """Return the card of the dataset `name`; with a `builder` and its Parquet `files`, the card of that build.

    Nothing from the source is quoted: no text, label or path.
    """
    about = BUILDERS[name].about
    metadata: dict[str, Any] = {
        "pretty_name": about.title,
        "license": about.license,
        "task_categories": ["text-classification", "zero-shot-classification"],
        "task_ids": ["multi-label-classification"],
        "tags": ["hf_hierzs"],
    }
    rows: dict[str, tuple[int, ...]] = {"In the paper": about.published_rows} if about.published_rows else {}
    if builder is None or files is None:
        flags = {"table": " --source PATH --taxonomy FILE"}.get(name, "" if about.url else " --source PATH")
        use = f"```sh\nhierzs dataset {name}{flags} --output DIR\n```\n\nThe source (`--source`) is {about.needs}.\n\n"
        size = []
    else:
        data_files = [{"split": split, "path": path} for split, path in files.items()]
        metadata["configs"] = [{"config_name": "default", "data_files": data_files}]
        use, size = "", [_describe(builder)]
        rows["In this build"] = builder.sizes
    if rows:
        table = [["Texts", *SPLITS], ["---", *["---:"] * 3], *([k, *(f"{n:,}" for n in v)] for k, v in rows.items())]
        size.insert(0, "\n".join(f"| {' | '.join(cells)} |" for cells in table))
    terms = about.terms + ("" if about.may_share else " `hierzs dataset` will not push it to a public repository.")
    sections = {
        "Use": use + _USE.format(taxonomy=TAXONOMY_FILE),
        "Size": "\n\n".join(size),
        "Source": _wrap(about.source) + (f"\n\nDownloaded from <{about.url}>." if about.url else ""),
        "Recipe": _wrap(about.recipe),
        "What was checked": _wrap(about.checked),
        "Licence": _wrap(terms),
        "Credit": _wrap(about.credit),
    }
    body = "".join(f"\n## {heading}\n\n{text}\n" for heading, text in sections.items() if text)
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False)}---\n\n# {about.title}\n\n{_wrap(about.summary)}\n{body}"


def _describe(builder: Builder) -> str:
    taxonomy = builder.taxonomy
    unseen = f" The {len(builder.unseen):,} unseen labels are listed in `{UNSEEN_FILE}`." if builder.unseen else ""
    return f"The taxonomy has {len(taxonomy):,} labels and depth {taxonomy.depth}.{unseen} Seed: {builder.seed}."


def _wrap(text: str) -> str:
    return textwrap.fill(text, 120, break_long_words=False, break_on_hyphens=False)


if __name__ == "__main__":
    for dataset in BUILDERS:
        Path(sys.argv[1], dataset).mkdir(parents=True, exist_ok=True)
        Path(sys.argv[1], dataset, "README.md").write_text(dataset_card(dataset), encoding="utf-8")
