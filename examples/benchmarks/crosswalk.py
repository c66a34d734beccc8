"""How often a crosswalk's first match, or one of its first five, is right.

python examples/benchmarks/crosswalk.py DATA

`onet` maps O*NET's occupations to ESCO's in `jobs`, against the published exact and close matches. The method was
chosen on every other source label, so the rest is shown apart. `offers` maps the shops' own categories to `gpc`, by
their paths and by their training rows; a match is right if it is the commonest label of the category's test rows.
The baselines classify each source label's name, and compare names by character TF-IDF.
"""

import json
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from common import MODEL, Corpus, describe_machine, heading, parser, row
from sklearn.feature_extraction.text import TfidfVectorizer

from hf_hierzs import Taxonomy, crosswalk
from hf_hierzs.classifier import Classifier
from hf_hierzs.taxonomy import Label


def matches(source, classifier, **rows):
    return crosswalk(source, classifier, **rows).groupby("source_id")["target_id"].agg(list).to_dict()


def baselines(source, classifier):
    target = classifier.taxonomy
    wordings = [" ".join([label.name, *label.synonyms]) for label in target.labels]
    tfidf = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True).fit(wordings)
    by_characters = (tfidf.transform(source.names) @ tfidf.transform(wordings).T).toarray()
    by_name = np.nan_to_num(classifier.score(source.names).probabilities)
    for title, scores in {"character TF-IDF": by_characters, "classify the name": by_name}.items():
        best = np.argsort(np.where(target.is_leaf, -scores, 1), axis=1)[:, :5]
        yield title, dict(zip(source.ids, np.array(target.ids)[best], strict=True))


def report(pair, contenders, gold):
    for title, found in contenders.items():
        hits = np.array([np.isin(found[label], right) for label, right in gold.items()])
        row(pair, len(gold), title, hits[:, 0].mean(), hits.any(axis=1).mean())


def onet(data):
    source = Corpus(data, "onet")
    classifier = Classifier.load(MODEL, taxonomy=Corpus(data, "jobs").taxonomy)
    gold = sorted(json.loads((source.folder / "to_jobs.json").read_text()).items())
    contenders = dict(baselines(source.taxonomy, classifier)) | {"crosswalk": matches(source.taxonomy, classifier)}
    report("onet, held out", contenders, dict(gold[1::2]))
    report("onet, all", contenders, dict(gold))


def offers(data):
    corpus = Corpus(data, "offers")
    train, test = (pd.read_json(corpus.folder / f"{split}.jsonl.gz", lines=True) for split in ("train", "test"))
    counts = defaultdict(Counter)
    for category, labels in zip(test["shop_category"], test["labels"], strict=True):
        counts[category][labels[-1]] += 1
    train = train[train["shop_category"].isin(counts.keys() - {""})]
    source = Taxonomy(Label(category, category) for category in train["shop_category"].unique())
    classifier = Classifier.load(MODEL, taxonomy=corpus.taxonomy)
    rows = {"text": train["name"], "labels": [[category] for category in train["shop_category"]]}
    contenders = dict(baselines(source, classifier)) | {"crosswalk, rows": matches(source, classifier, texts=rows)}
    report("offers", contenders, {label: [counts[label].most_common(1)[0][0]] for label in source})


def main():
    parts = {"onet": onet, "offers": offers}
    args = parser(__doc__, parts).parse_args()
    describe_machine()
    heading("pair", "labels", "method", "first", "among five")
    for name in args.parts:
        parts[name](args.data)


if __name__ == "__main__":
    main()
