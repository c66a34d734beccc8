"""The optional OpenVINO back end: the model as it is in memory, traced and compiled for this CPU."""

import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch
from transformers import PreTrainedModel

from ..files.extras import require

TELEMETRY = "openvino_telemetry"
_importing = threading.Lock()


def import_openvino() -> Any:
    """Import OpenVINO with its telemetry package hidden, as the import alone would send an event."""
    with _importing:
        hide = TELEMETRY not in sys.modules
        if hide:
            sys.modules[TELEMETRY] = None  # type: ignore[assignment]
        try:
            return require("openvino", extra="openvino")
        finally:
            if hide:
                del sys.modules[TELEMETRY]


class _Positional(torch.nn.Module):
    def __init__(self, model: PreTrainedModel, names: list[str], output: str) -> None:
        super().__init__()
        self.model, self.names, self.output = model, names, output
        model.loss_type = "ForCausalLM"  # never used; without one, tracing reads a property that logs a warning

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return getattr(self.model(**dict(zip(self.names, inputs, strict=True))), self.output)


def compile_model(
    model: PreTrainedModel, output: str, sample: dict[str, torch.Tensor], dtype: torch.dtype, streams: int
) -> Callable[[dict[str, torch.Tensor]], torch.Tensor]:
    """Return an engine that `streams` threads can use at once. `sample` must have padding, or masking is traced out."""
    openvino = import_openvino()
    # The front end is used directly because `openvino.convert_model` reports each use.
    from openvino.frontend import FrontEndManager
    from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder

    names = list(sample)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(_Positional(model, names, output).eval(), tuple(sample.values()), check_trace=False)
        frontend = FrontEndManager().load_by_framework("pytorch")
        decoder = TorchScriptPythonDecoder(traced, shared_memory=False)  # must outlive the conversion
        graph = frontend.convert(frontend.load(decoder))
    for parameter in graph.get_parameters():
        parameter.set_partial_shape(openvino.PartialShape([-1, -1]))
        parameter.set_element_type(openvino.Type.i64)
    graph.validate_nodes_and_infer_types()
    config = {
        "INFERENCE_PRECISION_HINT": {torch.bfloat16: "bf16", torch.float16: "f16"}.get(dtype, "f32"),
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "NUM_STREAMS": str(streams),
        "ENABLE_CPU_PINNING": False,
    }
    compiled, local = openvino.Core().compile_model(graph, "CPU", config), threading.local()

    def engine(inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        if not hasattr(local, "request"):
            local.request = compiled.create_infer_request()
        # Only a request that is started, rather than run in place, gets a stream of its own.
        local.request.start_async([inputs[name].numpy() for name in names])
        local.request.wait()
        return torch.from_numpy(local.request.get_output_tensor(0).data.copy())

    return engine
