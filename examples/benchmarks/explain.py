"""Whether deleting an explanation's three strongest words lowers the label's score more than deleting three at random.

python examples/benchmarks/explain.py DATA

Texts are a seeded sample of the test split: those that get a label and have more than three distinct words. A tie, as
when the same three words are drawn, counts against the explanation. The baseline deletes the three longest words.
"""

import random
import time

import numpy as np
from common import MODEL, Corpus, describe_machine, heading, parser, row, texts_of

from hf_hierzs import fit
from hf_hierzs.classifier import Classifier
from hf_hierzs.scoring.explain import without_words
from hf_hierzs.text.words import folded, words


def measure(classifier, texts):
    classifier(texts[:2])
    start = time.process_time()
    classifier(texts)
    middle = time.process_time()
    results = classifier(texts, explain=True)
    cost = (time.process_time() - middle) / (middle - start)
    draw, scores = random.Random(0), []
    for text, result in zip(texts, results, strict=True):
        distinct = list(dict.fromkeys(map(folded, words(text))))
        if result["paths"] and len(distinct) > 3:
            strongest = [folded(word) for word, _ in result["why"]["words"][:3]]
            choices = (strongest, sorted(distinct, key=len)[-3:], draw.sample(distinct, 3))
            label = classifier.taxonomy.index[result["paths"][0]["ids"][-1]]
            shortened = [without_words(text, set(chosen)) for chosen in choices]
            scores.append(np.nan_to_num(classifier.score(shortened).probabilities[:, label]))
    strongest, longest, at_random = np.array(scores).T
    return len(scores), (strongest < at_random).mean(), (longest < at_random).mean(), f"{cost:.0f}"


def main():
    arguments = parser(__doc__, ["clinc", "banking", "gpc", "amazon"])
    arguments.add_argument("--texts", type=int, default=200)
    args = arguments.parse_args()
    describe_machine()
    heading("corpus", "model", "texts", "strongest words", "longest words", "times the cost of a label")
    for name in args.parts:
        corpus = Corpus(args.data, name)
        names = Classifier.load(MODEL, taxonomy=corpus.taxonomy)
        for title, classifier in {"names": names, "300 rows": fit(names, corpus.rows("train")[:300])}.items():
            row(name, title, *measure(classifier, texts_of(corpus.rows("test", args.texts))))


if __name__ == "__main__":
    main()
