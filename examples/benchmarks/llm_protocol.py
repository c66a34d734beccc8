"""Run `describe`, a teacher and a judge against a real server: `transformers serve` with a tiny chat model.

    python examples/benchmarks/llm_protocol.py

This tests the protocol only. A model of this size gives few valid answers, and its labels are no good.
"""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from common import MODEL, TASK
from transformers import pipeline

from hf_hierzs import LLM, describe, fit

TAXONOMY = ["Refund", "Delivery"]
TEXTS = ["I want my money back", "My parcel has not arrived"]


@contextmanager
def serving(model):
    """Yield the address of a server on the loopback interface, and stop it afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while not is_listening(port):
                if server.poll() is not None:
                    sys.exit('The server did not start. It needs: pip install "transformers[serving]"')
                time.sleep(1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()
    classify = pipeline(TASK, model=MODEL, taxonomy=TAXONOMY, multi_label=False)

    with serving(args.llm) as url, tempfile.TemporaryDirectory() as cache:
        llm = LLM(
            args.llm, url, batch_size=1, concurrency=2, cache=cache, progress=False, parameters={"max_tokens": 60}
        )

        def judge():
            results = classify(TEXTS, judge=llm, judge_below=1)
            return [(result["labels"], result["judged"], result.get("judge_error")) for result in results]

        def teach():
            return fit(classify, unlabeled=TEXTS, teacher=llm, budget=1)(TEXTS[0])

        features = {"describe": lambda: describe(TAXONOMY, llm, texts=TEXTS).labels, "teacher": teach, "judge": judge}
        for name, run in features.items():
            try:
                print(f"{name}: {run()}")
            except OSError as error:
                print(f"{name} stopped: {error}")
            print(f"  so far: {llm.usage}", flush=True)
    if not llm.usage.completion_tokens:
        sys.exit("The server completed no request.")


if __name__ == "__main__":
    main()
