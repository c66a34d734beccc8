"""Engines that the package does not offer, for `speed.py --parts engines`. Each has the signature of `build_engine`."""

import os
import tempfile
from functools import partial
from pathlib import Path

import torch

from hf_hierzs.models.encoders.engines import build_engine, inference_copy, stock_engine

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Positional(torch.nn.Module):
    """Takes the inputs in order, as tracing needs."""

    def __init__(self, model, names, output):
        super().__init__()
        self.model, self.names, self.output = model, names, output

    def forward(self, *inputs):
        return getattr(self.model(**dict(zip(self.names, inputs, strict=True))), self.output)


def stock(backbone, output, tokens, dtype):
    return stock_engine(inference_copy(backbone, dtype), output)


def compiled(backbone, output, tokens, dtype):
    return stock_engine(torch.compile(inference_copy(backbone, dtype), dynamic=True), output)


def int8(backbone, output, tokens, dtype):
    model = torch.ao.quantization.quantize_dynamic(inference_copy(backbone, torch.float32), {torch.nn.Linear})
    return stock_engine(model, output)


def onnx(backbone, output, tokens, dtype, quantized=False):
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    sample = tokens.pad([tokens.frame(ids) for ids in tokens.ids(["a history of bread", "wine"], 8)], backbone.device)
    names, options = list(sample), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each core runs batches of its own
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        model = Positional(inference_copy(backbone, torch.float32), names, output).eval()
        axes = {name: [0, 1] for name in names}
        torch.onnx.export(model, tuple(sample.values()), file, input_names=names, dynamic_axes=axes, dynamo=False)
        if quantized:
            quantize_dynamic(file, file, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
        session = onnxruntime.InferenceSession(file, options)
    return lambda inputs: torch.from_numpy(session.run(None, {name: inputs[name].numpy() for name in names})[0])


ENGINES = {
    "the default": build_engine,
    "stock PyTorch": stock,
    "PyTorch, dynamic int8": int8,
    "ONNX Runtime": onnx,
    "ONNX Runtime, dynamic int8": partial(onnx, quantized=True),
    "torch.compile": compiled,
}
