"""What programs did with the first release's pipeline, besides calling it."""

import pickle
import shutil

from hf_hierzs import ZeroShotHierarchicalPipeline


def test_a_subclass_overrides_the_steps_of_a_call(tiny_embedding, shops):
    class OnlyBooks(ZeroShotHierarchicalPipeline):
        def preprocess(self, values, **options):
            inputs = super().preprocess(values, **options)
            return inputs | {"texts": [text.lower() for text in inputs["texts"]]}

        def postprocess(self, outputs, **options):
            outputs = outputs | {"scores": 0 * outputs["scores"] + shops.mask(["Books"])}
            return [(result["sequence"], result["labels"]) for result in super().postprocess(outputs, **options)]

    assert OnlyBooks(tiny_embedding, taxonomy=shops, dtype="float32")(["Wine"]) == [("Wine", ["Books"])]


def test_a_pickled_pipeline_brings_its_reranker(tiny_embedding, tiny_nli, shops, tmp_path):
    reranker = shutil.copytree(tiny_nli, tmp_path / "reranker")
    classify = ZeroShotHierarchicalPipeline(tiny_embedding, taxonomy=shops, reranker=reranker, dtype="float32")
    pickled = pickle.dumps(classify)
    shutil.rmtree(reranker)
    assert pickle.loads(pickled)("wine", threshold=0) == classify("wine", threshold=0)
