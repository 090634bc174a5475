"""The two places where torch's Python code would fail obscurely because of the `npu` device."""

from typing import Any

import torch

from ..errors import JumarError


def apply() -> None:
    _run_compiled_graphs_eagerly()
    torch.cuda._lazy_call(_explain_cuda_backward)


def _run_compiled_graphs_eagerly() -> None:
    """Inductor has no code generator for npu, so torch.compile runs such graphs operator by operator."""
    compile_graph = torch._TorchCompileInductorWrapper.__call__

    def compile_unless_npu(self: Any, graph: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        values = [*inputs, *(node.meta.get("example_value") for node in graph.graph.nodes)]
        if any(isinstance(value, torch.Tensor) and value.device.type == "npu" for value in values):
            return graph.forward
        return compile_graph(self, graph, inputs, *args, **kwargs)

    torch._TorchCompileInductorWrapper.__call__ = compile_unless_npu


def _explain_cuda_backward() -> None:
    """Autograd tracks the streams of one accelerator, the outside one first, and fails an assertion on any other."""
    run_backward = torch.autograd._engine_run_backward

    def explained(*args: Any, **kwargs: Any) -> Any:
        try:
            return run_backward(*args, **kwargs)
        except RuntimeError as error:
            if "_stream" not in str(error) or "INTERNAL ASSERT" not in str(error):
                raise
            raise JumarError(
                "torch cannot run backward through CUDA tensors in a process that has the npu device. "
                "Take the CUDA gradients in a process without Jumar, or compare with the CPU"
            ) from error

    torch.autograd._engine_run_backward = explained
