"""Other languages with no model named, beside character TF-IDF; the choice of encoder; and what English pays.

python examples/benchmarks/languages.py DATA
"""

import time

import numpy as np
from calibration import measured
from common import Corpus, describe_machine, heading, parser, row, texts_of
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from hf_hierzs import Classifier, fit
from hf_hierzs.encoders.profiles import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, PROFILES
from hf_hierzs.scoring.languages import MultilingualDefault, route

FOREIGN = ("spanish", "german", "polish", "chinese")
ENGLISH = ("clinc", "banking", "amazon", "gpc", "jobs")
ENCODERS = (
    ENGLISH_ENCODER,
    MULTILINGUAL_ENCODER,
    "ibm-granite/granite-embedding-97m-multilingual-r2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)


def tf_idf(corpus, train, rows):
    """Return the accuracy of the nearest name or synonym, or of a linear SVM on those and the `train` rows."""
    leaves = set(corpus.leaves()[0])
    labels = [label for label in corpus.taxonomy.labels if label.id in leaves]
    pairs = [(phrase, label.id) for label in labels for phrase in (label.name, *label.synonyms)]
    pairs += [(text, label) for text, gold in train for label in gold if label in leaves]
    lengths = (1, 3) if corpus.name == "chinese" else (3, 5)
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=lengths, sublinear_tf=True)
    known, targets = vectorizer.fit_transform(texts_of(pairs)), np.array([label for _, label in pairs])
    texts = vectorizer.transform(texts_of(rows))
    # With thousands of labels an SVM is too slow.
    if train and len(leaves) < 1000:
        found = LinearSVC().fit(known, targets).predict(texts)
    else:
        found = targets[(texts @ known.T).argmax(axis=1)]
    return float(np.mean([label in gold for label, (_, gold) in zip(found, rows, strict=True)]))


def no_label(classifier, texts, **arguments):
    return float(np.mean([not result["labels"] for result in classifier(texts, **arguments)]))


def accuracy(args):
    heading("corpus", "texts", "TF-IDF", "from names", "no label", "TF-IDF, 300 rows", "300 rows", "calibration error")
    for name in args.corpora or FOREIGN:
        corpus = Corpus(args.data, name)
        rows, train = corpus.rows(args.split)[: args.sample], corpus.rows("train")[:300]
        classifier = Classifier.load(taxonomy=corpus.taxonomy)
        from_names = measured(classifier, rows)[0], no_label(classifier, texts_of(rows))
        fitted, _, error = measured(fit(classifier, train=train), rows)
        row(name, len(rows), tf_idf(corpus, [], rows), *from_names, tf_idf(corpus, train, rows), fitted, error)


def encoders(args):
    """Leaf accuracy on 300 validation texts, from names and after 300 rows. The English encoder is made to guess."""
    names = args.corpora or FOREIGN
    heading("encoder", *names)
    for model in args.models or ENCODERS:
        base, cells = Classifier.load(model).with_settings(languages=None), []
        for corpus in (Corpus(args.data, name) for name in names):
            classifier = base.with_arguments(taxonomy=corpus.taxonomy).keeping_vectors({})
            rows, fitted = corpus.rows("validation")[:300], fit(classifier, train=corpus.rows("train")[:300])
            cells.append(f"{measured(classifier, rows)[0]:.3f} / {measured(fitted, rows)[0]:.3f}")
        row(model, *cells)


def rejection(args):
    """The share of texts with no label. A profile's level is right when its encoder rejects as the default does."""
    classifier, texts = Classifier.load(), texts_of(Corpus(args.data, "spanish").rows(args.split)[: args.sample])
    names = ("spanish", "amazon", "gpc", "wos", "banking")
    heading("spanish texts against the taxonomy of", *names)
    row("no label", *(no_label(classifier, texts, taxonomy=Corpus(args.data, name).taxonomy) for name in names))
    clinc, banking = Corpus(args.data, "clinc"), Corpus(args.data, "banking")
    requests, out_of_scope = (texts_of(clinc.rows(split, 300)) for split in (args.split, f"none_{args.split}"))
    heading("encoder", "clinc", "clinc's out-of-scope texts", "clinc against banking")
    for model in args.models or [name for name, profile in PROFILES.items() if profile.scale]:
        classifier = Classifier.load(model, taxonomy=clinc.taxonomy)
        elsewhere = no_label(classifier, requests, taxonomy=banking.taxonomy)
        row(model, no_label(classifier, requests), no_label(classifier, out_of_scope), elsewhere)


def english(args):
    """English corpora with routing and without, and the share of a call's time that finding the languages takes."""
    heading("corpus", "leaf accuracy, MiniLM alone", "with routing", "texts routed", "share of the time")
    for name in args.corpora or ENGLISH:
        corpus = Corpus(args.data, name)
        rows, classifier = corpus.rows(args.split)[: args.sample], Classifier.load(taxonomy=corpus.taxonomy)
        alone, second = classifier.with_settings(languages=None), MultilingualDefault()
        arguments = classifier.matcher, second, texts_of(rows), corpus.taxonomy, classifier.settings
        routed = float(np.mean([language != "en" for language in route(*arguments).languages]))
        routing = cpu_seconds(route, *arguments)
        accuracies = measured(alone, rows)[0], measured(classifier, rows)[0]
        row(name, *accuracies, routed, routing / cpu_seconds(classifier, texts_of(rows)))


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


PARTS = {part.__name__: part for part in (accuracy, encoders, rejection, english)}

if __name__ == "__main__":
    arguments = parser(__doc__, PARTS)
    arguments.add_argument("--corpora", nargs="+")
    arguments.add_argument("--models", nargs="+")
    arguments.add_argument("--split", default="test")
    arguments.add_argument("--sample", type=int, help="only the first so many texts of a split")
    args = arguments.parse_args()
    describe_machine()
    for part in args.parts:
        PARTS[part](args)
