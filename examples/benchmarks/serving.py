"""Measure `hierzs serve` on one short text a request, with a fitted model and with its student.

    python examples/benchmarks/serving.py DATA

The teacher is `fit` on five examples a label, and the student sees the training texts. Each server is a process of its
own, and they take turns. Their CPU time is given beside the clients' wait, as a busy machine changes it less. Each text
is sent only once, and the replies are compared with the classifier's own results.
"""

import asyncio
import json
import tempfile
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import numpy as np
import psutil
from common import Corpus, describe_machine, heading, parser, row, serving_command, texts_of

from hf_hierzs import distill, fit
from hf_hierzs.classifier import Classifier

TURNS = 5


async def client(address, texts, replies):
    """Send texts from the shared iterator on one connection. A library's client would take much of the two cores."""
    url = urlsplit(address)
    reader, writer = await asyncio.open_connection(url.hostname, url.port)
    for text in texts:
        body = json.dumps({"inputs": text}).encode()
        start = time.perf_counter()
        writer.write(b"POST /classify HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        reply = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        if not head.startswith(b"http/1.1 200"):
            raise RuntimeError(reply.decode())
        replies.append((json.loads(reply), time.perf_counter() - start))
    writer.close()


async def load(address, texts, clients):
    """Return each request's reply and seconds."""
    waiting, replies = iter(texts), []
    await asyncio.gather(*(client(address, waiting, replies) for _ in range(clients)))
    return replies


def main():
    arguments = parser(__doc__, ("1", "16"))
    arguments.add_argument("--corpus", default="clinc")
    arguments.add_argument("--requests", type=int, default=300, help="for each server and number of clients (--parts)")
    args = arguments.parse_args()
    describe_machine()
    corpus = Corpus(args.data, args.corpus)
    texts = iter(texts_of(corpus.rows("test", 4500)))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        teacher = fit(Classifier.load(taxonomy=corpus.taxonomy), train=corpus.rows("shots5"))
        student = distill(teacher, texts_of(corpus.rows("train")))
        models = {"teacher": teacher, "student, --defer 0": student.with_arguments(defer=0), "student": student}
        servers = {}
        for number, (name, model) in enumerate(models.items()):
            model.save_pretrained(f"{folder}/{number}")
            servers[name] = stack.enter_context(serving_command("serve", "--model", f"{folder}/{number}"))
            asyncio.run(load(servers[name][0], [next(texts) for _ in range(50)], 1))

        heading("model", "clients", "server's CPU, ms", "against the teacher", "median wait, ms", "same labels")
        for clients in map(int, args.parts):
            replies, seconds = {name: [] for name in models}, dict.fromkeys(models, 0.0)
            for _ in range(TURNS):
                part = [next(texts) for _ in range(args.requests // TURNS)]
                for name, (address, process) in servers.items():
                    before = sum(psutil.Process(process.pid).cpu_times()[:2])
                    replies[name] += asyncio.run(load(address, part, clients))
                    seconds[name] += sum(psutil.Process(process.pid).cpu_times()[:2]) - before
            for name, model in models.items():
                served, waits = zip(*replies[name], strict=True)
                own = model([reply["sequence"] for reply in served])
                same = np.mean([set(a["labels"]) == set(b["labels"]) for a, b in zip(served, own, strict=True)])
                cpu, share = 1000 * seconds[name] / len(served), seconds[name] / seconds["teacher"]
                row(name, clients, f"{cpu:.1f}", share, f"{1000 * np.median(waits):.1f}", same)


if __name__ == "__main__":
    main()
