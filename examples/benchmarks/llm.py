"""What an LLM adds, as Example-F1: its descriptions, its answers as a teacher, and its verdicts as a judge.

    python examples/benchmarks/llm.py DATA
    python examples/benchmarks/llm.py DATA --parts live --llm MODEL --llm-url URL

The first form replays a large model's recorded replies from DATA/llm/: NAME-descriptions.jsonl holds `id`,
`description` and `examples`, and NAME-answers.jsonl holds `row` (of the training split, from 0) and `labels`.
The second sends the package's own prompts to a server, and shows the recorded replies beside the new ones.
"""

import json
from dataclasses import replace

import numpy as np
from common import MODEL, Corpus, describe_machine, heading, parser, row, texts_of

from hf_hierzs import LLM, Taxonomy, describe, fit
from hf_hierzs.classifier import Classifier

DESCRIBED = ("amazon", "wos", "debtags", "banking", "gpc")
ANSWERED = ("amazon", "wos", "debtags")
# The recorded answers for amazon were given for the first so many words of a text.
RECORDED_WORDS = 45


class Recording(Corpus):
    def __init__(self, args, name):
        super().__init__(args.data, name)
        self.dtype = args.dtype
        self.data, self.train, self.test = args.data, self.rows("train"), self.rows("test")[: args.size]
        self.vectors = {}

    def replies(self, kind):
        with open(self.data / "llm" / f"{self.name}-{kind}.jsonl", encoding="utf-8") as file:
            return [json.loads(line) for line in file]

    def described(self):
        """Return the taxonomy as `describe` would leave it: a description of the publisher's own is kept."""
        labels = {label.id: label for label in self.taxonomy.labels}
        for reply in self.replies("descriptions"):
            label = labels[reply["id"]]
            description = label.description or reply["description"]
            labels[label.id] = replace(label, description=description, examples=tuple(reply["examples"]))
        return Taxonomy(labels.values())

    def answered(self):
        """Return the rows that have a recorded answer, and a chooser that gives it."""
        replies = self.replies("answers")
        answers = {self.train[reply["row"]][0]: reply["labels"] for reply in replies}
        return [self.train[reply["row"]] for reply in replies], lambda text, suggestions: answers[text]

    def load(self, taxonomy):
        return Classifier.load(MODEL, taxonomy=taxonomy, dtype=self.dtype).keeping_vectors(self.vectors)

    def measure(self, classify, rows, **arguments):
        return self.f1(classify(texts_of(rows), **arguments), rows)


def descriptions(corpus):
    models = [corpus.load(corpus.taxonomy), corpus.load(corpus.described())]
    row(corpus.name, *(corpus.measure(classify, corpus.test) for classify in models))


def teacher_and_judge(corpus):
    """The teacher may answer five sixths of the first half of the recorded texts. The judge sees the other half."""
    rows, chooser = corpus.answered()
    taught, judged = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    budget = len(taught) * 5 // 6
    for start, taxonomy in (("names", corpus.taxonomy), ("descriptions", corpus.described())):
        classify = corpus.load(taxonomy)
        student = fit(classify, unlabeled=texts_of(taught), teacher=chooser, budget=budget)
        results = student(texts_of(judged), top_k=1)
        best = [result["suggestions"][0]["score"] if result["suggestions"] else 0 for result in results]
        bounds = [0, *np.quantile(best, [0.1, 0.25, 0.5]).tolist(), 1]
        with_judge = [corpus.measure(student, judged, judge=chooser, judge_below=bound) for bound in bounds]
        on_test = [corpus.measure(model, corpus.test) for model in (classify, student)]
        row(corpus.name, start, budget, *on_test, *with_judge)


def live(args, llm):
    heading("corpus", "measured", "without an LLM", "recorded replies", "our prompts")
    banking = Recording(args, "banking")
    own = describe(banking.taxonomy, llm, texts=texts_of(banking.train))
    taxonomies = (banking.taxonomy, banking.described(), own)
    scores = [banking.measure(banking.load(taxonomy), banking.test) for taxonomy in taxonomies]
    row("banking", "descriptions, on the test split", *scores)

    amazon = Recording(args, "amazon")
    classify = amazon.load(amazon.taxonomy)
    rows, recorded = amazon.answered()
    rows = rows[:100]
    cut = [(" ".join(text.split()[:RECORDED_WORDS]), gold) for text, gold in rows]
    scores = [amazon.measure(classify, rows, judge=judge, judge_below=1) for judge in (False, recorded)]
    row("amazon", "a judge of 100 texts", *scores, amazon.measure(classify, cut, judge=llm, judge_below=1))

    jobs = Recording(args, "jobs")
    classify, rows = jobs.load(jobs.taxonomy), jobs.test[:50]
    scores = [jobs.measure(classify, rows, judge=judge, judge_below=1) for judge in (False, llm)]
    row("jobs", "a judge of 50 texts, by search", scores[0], "", scores[1])
    print(f"\n{llm.name}: {llm.usage}")


def main():
    arguments = parser(__doc__, ("descriptions", "teacher", "live"))
    arguments.add_argument("--corpora", nargs="+", choices=DESCRIBED, default=DESCRIBED)
    arguments.add_argument("--size", type=int, default=500, help="the first so many test texts")
    arguments.add_argument("--llm", metavar="MODEL")
    arguments.add_argument("--llm-url", metavar="URL")
    arguments.add_argument("--dtype", default="auto")
    args = arguments.parse_args()
    describe_machine()
    corpora = [Recording(args, name) for name in args.corpora]
    if "descriptions" in args.parts:
        heading("corpus", "names", "descriptions")
        for corpus in corpora:
            descriptions(corpus)
    if "teacher" in args.parts:
        shares = (f"judge decides {share}%" for share in (0, 10, 25, 50, 100))
        heading("corpus", "starting from", "budget", "test, before", "test, taught", *shares)
        for corpus in corpora:
            if corpus.name in ANSWERED:
                teacher_and_judge(corpus)
    if "live" in args.parts and args.llm:
        live(args, LLM(args.llm, args.llm_url))


if __name__ == "__main__":
    main()
