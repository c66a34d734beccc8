"""The page of `hierzs app` as a Space. Set the variable `HIERZS_MODEL` to serve another model than the default."""

import os
import threading

from transformers import pipeline

from hf_hierzs.app import Limits, serving

classify = pipeline("zero-shot-hierarchical-classification", model=os.environ.get("HIERZS_MODEL") or None)
# Visitors share one small machine and wait their turn.
limits = Limits(megabytes=2, rows=1_000, labels=6_000, characters=10_000)
host = os.environ.get("GRADIO_SERVER_NAME", "0.0.0.0" if "SPACE_ID" in os.environ else "127.0.0.1")

with serving(classify, host=host, limits=limits) as address:
    print(f"Serving on {address}", flush=True)
    threading.Event().wait()
