"""`label` on a real local Ray and a real local Spark. In each, a worker dies part way."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from hf_hierzs.classifier import Classifier
from hf_hierzs.clusters import BatchLabeler
from hf_hierzs.files import Table

# Ray reads these when it is imported. The second keeps it on loopback, on any system.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

FATAL = "the worker dies on this"
TEXTS = ["pizza and wine", "a novel", None, "the model fails on this", "sushi", FATAL, "bread", "painting"]
ROWS = pd.DataFrame({"n": range(8), "body": TEXTS, "reason": "own"})


class Fragile(Classifier):
    """It notes each process that loads it, and the first to meet `FATAL` is killed."""

    def __setstate__(self, state):
        vars(self).update(state)
        with open(Path(os.environ["NOTES"], "loads"), "a") as loads:
            print(os.getpid(), file=loads)

    def __call__(self, texts, **arguments):
        killed = Path(os.environ["NOTES"], "killed")
        if FATAL in texts and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if "the model fails on this" in texts:
            raise RuntimeError("out of memory")
        return super().__call__(texts, **arguments)


@pytest.fixture
def fragile(tiny_embedding, shops, tmp_path, monkeypatch):
    monkeypatch.setenv("NOTES", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parent), *sys.path]))
    return Fragile.load(tiny_embedding, taxonomy=shops, threshold=0.0, return_all_scores=True, dtype="float32")


def check(labeled, fragile, notes):
    plain = Classifier.load(fragile.matcher, taxonomy=fragile.taxonomy, threshold=0.0, dtype="float32")
    expected = plain.label(ROWS, "body")
    assert labeled["n"].tolist() == list(range(8))
    assert set(labeled["reason"]) == {"own"}
    assert labeled["predicted_error"].notna().tolist() == [n == 3 for n in range(8)]
    assert labeled["predicted_reason"][2] == "empty"
    good = [0, 1, 4, 5, 6, 7]
    assert labeled["predicted_id"][good].tolist() == expected["predicted_id"][good].tolist()
    assert labeled["predicted_score"][good].tolist() == pytest.approx(expected["predicted_score"][good], abs=1e-4)
    assert dict(labeled["all_scores"][0]).keys() == set(fragile.taxonomy)
    # Four batches, and two loads: by the worker that was killed and by the next.
    assert (notes / "killed").exists()
    loads = (notes / "loads").read_text().split()
    assert len(loads) == len(set(loads)) == 2


@pytest.mark.slow
def test_ray_labels_every_row_although_a_worker_is_killed(fragile, tmp_path, monkeypatch):
    # Without this file Ray asks the clouds' metadata servers where it runs, even with usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_worker_niceness", "0")  # Ray's default starves its workers beside other tests
    monkeypatch.setattr("hf_hierzs.clusters.BATCH_ROWS", 2)
    ray = pytest.importorskip("ray")
    assert ray.util.get_node_ip_address() == "127.0.0.1"
    with ray.init("local", num_cpus=1, include_dashboard=False, object_store_memory=10**8):
        labeled = fragile.label(ray.data.from_pandas([ROWS[i : i + 2] for i in range(0, 8, 2)]))
        assert isinstance(labeled, ray.data.Dataset)
        assert not (tmp_path / "loads").exists()
        check(pd.DataFrame(labeled.take_all()), fragile, tmp_path)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java")
def test_spark_labels_every_row_although_a_worker_is_killed(fragile, tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    sql = pytest.importorskip("pyspark.sql")
    options = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.local.dir": str(tmp_path)}
    # One core, and two attempts at each task.
    with sql.SparkSession.builder.master("local[1,2]").config(map=options).getOrCreate() as spark:
        labeled = fragile.label(spark.createDataFrame(pa.Table.from_pandas(ROWS)).repartitionByRange(4, "n"))
        assert isinstance(labeled, sql.DataFrame)
        assert not (tmp_path / "loads").exists()
        check(pd.DataFrame(row.asDict() for row in labeled.collect()), fragile, tmp_path)


def test_a_bad_byte_or_an_unknown_within_label_costs_no_other_row(tiny_embedding, shops):
    classifier = Classifier.load(tiny_embedding, taxonomy=shops, threshold=0.0)
    texts = pa.array([b"pizza \xff wine", b"sushi", b"bread"]).view(pa.string())
    batch = pa.record_batch({"text": texts, "aisle": ["Arts", "Toys", None], "predicted_id": ["a", "b", "c"]})
    with pytest.warns(UserWarning, match="already has the columns predicted_id"):
        labeler = BatchLabeler(classifier, Table("data", "memory", batch.schema.names, list), ["text"], "aisle", shops)
    labeled = labeler(batch).drop_columns("text").to_pydict()
    assert labeled["previous_predicted_id"] == ["a", "b", "c"]
    within_arts, failed, unrestricted = map(set, labeled["predicted_labels"])
    assert (within_arts, failed, unrestricted) == ({"Arts", "Museums", "Wineries"}, set(), set(shops))
    assert "'Toys' is not in the taxonomy" in labeled["predicted_error"][1]
    assert labeler(batch[:0]).schema == labeler(batch).schema
