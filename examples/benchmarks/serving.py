"""Measure `hierzs serve`: one client against sixteen, each sending one text at a time.

    python examples/benchmarks/serving.py DATA

The server is a process of its own, and the clients share the machine with it. Every fifth reply is compared with the
pipeline's own result. Each text is sent with a number that no other has, so that no cache can serve it or stop growing.
"""

import argparse
import asyncio
import json
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from common import MODEL, TASK, Corpus, describe_machine, heading, row, serving_command, texts_of
from transformers import pipeline

CLIENTS = 16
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
        replies.append((text, reply, time.perf_counter() - start))
    writer.close()


async def load(address, texts, clients):
    """Return each request's text, reply and seconds, and the seconds in all."""
    waiting, replies, start = iter(texts), [], time.perf_counter()
    await asyncio.gather(*(client(address, waiting, replies) for _ in range(clients)))
    return replies, time.perf_counter() - start


def compare(replies, classify):
    served = [json.loads(reply) for _, reply, _ in replies]
    own = classify([text for text, _, _ in replies])
    same = [(a, b) for a, b in zip(served, own, strict=True) if set(a["labels"]) == set(b["labels"])]
    gap = max(abs(x - y) for a, b in same for x, y in zip(sorted(a["scores"]), sorted(b["scores"]), strict=True))
    echoed = sum(a["sequence"] == b["sequence"] for a, b in zip(served, own, strict=True))
    print(
        f"\nOf {len(served):,} replies, {echoed:,} hold their own text and {len(same):,} the labels of the pipeline "
        f"called on the whole list. Their scores differ from its by at most {gap:.2g}, in {classify.precision}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with corpora/NAME/{taxonomy.json,SPLIT.jsonl.gz}")
    parser.add_argument("--corpus", default="clinc")
    parser.add_argument("--requests", type=int, default=50_000, help="from the sixteen clients; one sends a twentieth")
    parser.add_argument("--dtype", default="auto")
    args = parser.parse_args()
    describe_machine()
    corpus = Corpus(args.data, args.corpus)
    pile = texts_of(corpus.rows("train"))
    texts = (f"{pile[n % len(pile)]} #{n}" for n in range(2 * args.requests + 1000))
    sizes = {1: args.requests // 20 // TURNS, CLIENTS: args.requests // TURNS}
    replies, seconds, memory = {clients: [] for clients in sizes}, dict.fromkeys(sizes, 0.0), []

    flags = ["--taxonomy", corpus.folder / "taxonomy.json", "--model", MODEL, "--dtype", args.dtype]
    with serving_command("serve", *flags) as (address, server):
        asyncio.run(load(address, [next(texts) for _ in range(1000)], CLIENTS))
        memory.append(psutil.Process(server.pid).memory_info().rss)
        for _ in range(TURNS):  # the two loads take turns, as a machine's pace drifts
            for clients, size in sizes.items():
                found, took = asyncio.run(load(address, [next(texts) for _ in range(size)], clients))
                replies[clients] += found
                seconds[clients] += took
            memory.append(psutil.Process(server.pid).memory_info().rss)

    heading("clients", "requests", "a second", "against one client", "p50, ms", "p99, ms")
    rates = {clients: len(replies[clients]) / seconds[clients] for clients in sizes}
    for clients, rate in rates.items():
        p50, p99 = 1000 * np.percentile([took for _, _, took in replies[clients]], [50, 99])
        row(clients, f"{len(replies[clients]):,}", f"{rate:.0f}", f"{rate / rates[1]:.2f}", f"{p50:.1f}", f"{p99:.1f}")
    print("\nResident MB after warming up and after each fifth:", ", ".join(f"{size / 2**20:.0f}" for size in memory))
    compare(replies[CLIENTS][::5], pipeline(TASK, model=MODEL, taxonomy=corpus.taxonomy, dtype=args.dtype))


if __name__ == "__main__":
    main()
