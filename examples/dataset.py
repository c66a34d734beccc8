"""Turn a table and a taxonomy into a dataset with a seen/unseen split, and load it with plain `load_dataset`."""

import tempfile
from pathlib import Path

from datasets import load_dataset

from hf_hierzs import prepare_dataset

TAXONOMY = {"Billing": ["Refund", "Invoice"], "Shipping": ["Late delivery", "Lost parcel"]}
TABLE = """\
text,category
Please send my money back,Refund
I need a receipt with VAT,Invoice
It is a week overdue,Late delivery
The box never came,Lost parcel
Tracking says delivered but I have nothing,Lost parcel
"""

with tempfile.TemporaryDirectory() as scratch:
    source = Path(scratch, "tickets.csv")
    source.write_text(TABLE)
    folder = prepare_dataset("table", Path(scratch, "tickets"), source, taxonomy=TAXONOMY, unseen=["Lost parcel"])
    for split, rows in load_dataset(folder, streaming=True).items():
        for row in rows:
            print(f"{split:12}{row['text']:45}{row['labels']}")
