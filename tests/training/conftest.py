import gc

import pytest
from store.test_pushing import hub  # noqa: F401

from hf_hierzs.models import load_matcher
from hf_hierzs.training import HierarchyConfig, HierarchyTrainer, RLHRConfig, RLHRTrainer

TOPICS = {
    "bread": ["Bakeries"],
    "wine": ["Wineries"],
    "cheese": ["Pizza"],
    "painting": ["Museums"],
    "novel": ["Books"],
    "fish": ["Sushi"],
}


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """Each run of a Trainer starts with a full collection, which takes longer than a tiny model's training."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def texts():
    """Eighteen rows in which one word gives the label away. Three are about Sushi."""
    frames = ["{}", "good {}", "this is about {}"]
    return [{"text": frame.format(word), "labels": labels} for frame in frames for word, labels in TOPICS.items()]


@pytest.fixture(scope="session")
def sigmoid_embedding(tiny_embedding, shops, tmp_path_factory):
    """An embedding matcher whose sigmoid scores are high enough for RLHR to sample paths."""
    matcher = load_matcher(tiny_embedding)
    matcher.update(link="sigmoid")
    matcher.logit_head["log_gain"].data.fill_(-1)
    matcher.logit_head["bias"].data.fill_(2)
    folder = tmp_path_factory.mktemp("sigmoid")
    matcher.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def build(tmp_path, shops, texts):
    """Make a quiet trainer for a stage. Keywords go to the trainer if it takes them, else to its config."""

    def build(stage, model, **options):
        trainer, config = (RLHRTrainer, RLHRConfig) if stage == "rlhr" else (HierarchyTrainer, HierarchyConfig)
        own = {"taxonomy": shops, "train_dataset": texts}
        names = ("taxonomy", "unseen", "train_dataset", "eval_dataset", "callbacks", "compute_metrics", "model_init")
        own |= {name: options.pop(name) for name in names if name in options}
        defaults = {
            "output_dir": str(tmp_path / "run"),
            "use_cpu": True,
            "save_strategy": "no",
            "disable_tqdm": True,
            "per_device_train_batch_size": 6,
            "num_train_epochs": 1,
            "learning_rate": 1e-3,
            "warmup_steps": 0,
            "frozen_layers": 0.5,
        }
        return trainer(model=model, args=config(**defaults | options), **own)

    return build
