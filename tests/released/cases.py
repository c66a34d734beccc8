"""The inputs of the fixtures, shared by the script that wrote them and the tests that read them."""

from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"
TASK = "zero-shot-hierarchical-classification"
EXACT = {"dtype": "float32", "device": "cpu", "return_all_scores": True}

FILLER = "this is about the example of a day. "
MIXED = "pots galaxy brake voters oven tooth. striker loan query flight violin rain. " * 2
TEXTS = {
    "one sentence": "good bread and cake",
    "two topics": "the painting in the gallery is good art. fish and rice with salmon and fish",
    "a mention": "we like the Pizza and two museums",
    "two clauses": "bread cake flour bread and i like wine grapes vineyard wine",
    "a synonym": "a vineyard",
    "filler": "cheese dough tomato cheese dough. " + FILLER,
    "longer than a window": "fish rice salmon " * 15,
    "a key sentence": MIXED + "novel author novel chapter. " + MIXED * 2,
    "blank-like": "ok",
    "unrelated": "xyz 123 ?",
    "spaces": " \n",
    "empty": "",
}
# Every call but the plain one reads only the first few texts.
NUM_SHORT = 3
CHANGED_TAXONOMY = [
    {"id": "meals", "name": "Meals"},
    {"id": "bake", "name": "Bakeries", "parents": ["meals"]},
    {"id": "fish", "name": "Fish", "parents": ["meals"]},
    {"id": "cheese", "name": "Cheese", "parents": ["meals"]},
    {"id": "arts", "name": "Arts"},
    {"id": "museum", "name": "Museums", "parents": ["arts"]},
]
CALLS = {
    "plain": {},
    "changed taxonomy": {"taxonomy": CHANGED_TAXONOMY, "rename": {"food": "meals", "sushi": "fish"}},
    "within and exclude": {"within": "food", "exclude": ["sushi"]},
    "top-down": {"decoding": "top-down", "threshold": 0.4},
    "one path": {"multi_label": False, "hypothesis_template": "about {}", "max_length": 6},
}

EXAMPLE_WORDS = {
    "bake": "bread cake flour",
    "pizza": "cheese dough tomato",
    "sushi": "fish rice salmon",
    "wine": "wine grapes vineyard",
    "museum": "painting gallery art",
}
EXAMPLES = [
    {"text": frame.format(word), "labels": [label]}
    for frame in ("good {}", "we like the {}")
    for label, words in EXAMPLE_WORDS.items()
    for word in words.split()
]

TRAINING = {
    "use_cpu": True,
    "bf16": False,
    "disable_tqdm": True,
    "logging_strategy": "no",
    "report_to": "none",
    "max_steps": 4,
    "warmup_steps": 0,
    "learning_rate": 3e-3,
    "head_learning_rate": 1e-2,
    "per_device_train_batch_size": 6,
    "frozen_layers": 0.5,
    "disable_dropout": True,
}
FLAT_TRAINING = TRAINING | {"objective": "softmax", "negatives": "all"}


def texts_of(call):
    texts = list(TEXTS.values())
    return texts if call == "plain" else texts[:NUM_SHORT]
