"""The vendor's import names."""

import importlib
import importlib.metadata
import importlib.util
import json
import subprocess
import sys

import pytest
import torch
import torch_npu

from jumar import chips


def test_torch_npu_is_an_ordinary_installed_package():
    assert importlib.util.find_spec("torch_npu").origin == torch_npu.__file__
    assert importlib.metadata.version("torch-npu") == torch_npu.__version__ == torch.__version__.partition("+")[0]
    assert torch_npu.npu is torch.npu is importlib.import_module("torch.npu")
    assert torch_npu.npu.utils.set_device is torch.npu.set_device


def test_a_missing_name_says_so():
    assert not hasattr(torch_npu, "npu_no_such_operator")
    with pytest.raises(AttributeError, match=r"Jumar does not provide torch\.npu\.no_such_name"):
        torch.npu.no_such_name()
    with pytest.raises(ImportError, match=r"Jumar does not provide torch_npu\.npu_no_such_operator"):
        from torch_npu import npu_no_such_operator  # noqa: F401
    with pytest.raises(ImportError, match=r"Jumar does not provide tbe\.dsl"):
        import tbe.dsl  # noqa: F401


def test_graph_capture_can_be_named_but_not_used():
    assert isinstance(None, torch.npu.NPUGraph | torch.npu.ExternalEvent | torch_npu._C._NPUTaskGroupHandle | None)
    with pytest.raises(NotImplementedError, match="Jumar does not provide NPUGraph"):
        torch.npu.NPUGraph()


def test_tbe_describes_the_chip():
    from tbe.common.platform import get_soc_spec, set_current_compile_soc_info

    set_current_compile_soc_info("Ascend910B4")
    assert get_soc_spec("CORE_NUM") == 20
    set_current_compile_soc_info(torch.npu.get_device_name())
    assert (get_soc_spec("UB_SIZE"), get_soc_spec("CORE_NUM")) == (192 * 1024, chips.current().cube_cores)
    with pytest.raises(ValueError, match="UB_SIZE"):
        get_soc_spec("NO_SUCH_KEY")


def test_format_casts_keep_values():
    x = torch.arange(4, device="npu")
    cast = torch_npu.npu_format_cast(x, torch_npu.Format.FRACTAL_NZ)
    assert (cast.tolist(), torch_npu.get_npu_format(cast)) == ([0, 1, 2, 3], 2)


def test_the_profiler_writes_a_trace_of_the_active_steps(tmp_path):
    profiler, x = torch_npu.profiler, torch.ones(2, device="npu")
    with profiler.profile(
        activities=[profiler.ProfilerActivity.NPU],
        schedule=profiler.schedule(wait=0, warmup=1, active=2, repeat=1, skip_first=1),
        on_trace_ready=profiler.tensorboard_trace_handler(tmp_path / "my traces"),
        experimental_config=profiler._ExperimentalConfig(aic_metrics=profiler.AiCMetrics.PipeUtilization),
    ) as session:
        for _ in range(5):
            x.sin()
            session.step()
    (trace,) = (tmp_path / "my traces").iterdir()
    assert [event["name"] for event in json.loads(trace.read_text())["traceEvents"]].count("aten::sin") == 2


CUDA_PROGRAM = """
import torch
from torch_npu.contrib import transfer_to_npu

assert torch.cuda.is_available() and torch.cuda.device_count() == 8 and torch.cuda.get_device_capability() < (7, 0)
generator = torch.Generator(device="cuda").manual_seed(0)
assert isinstance(generator, torch.Generator)
x = torch.randn(2, 3, device="cuda", generator=generator)
model = torch.nn.Linear(3, 3).cuda()
with torch.cuda.stream(torch.cuda.Stream("cuda:0")), torch.autocast("cuda"):
    y = model(x)
y.sum().backward()
with torch.cuda.device("cuda:4"):
    here = torch.ones(1).cuda()
torch.cuda.synchronize()
tensors = [y, torch.ones(1).to(torch.device("cuda:1")), x.new_zeros(1, device="cuda:2"), model.to("cuda:3").bias, here]
print(y.dtype, y.is_cuda, torch.zeros_like(x, device="cpu").is_cuda, *(tensor.device for tensor in tensors))
"""


def test_transfer_to_npu_runs_cuda_code():
    output = subprocess.check_output([sys.executable, "-c", CUDA_PROGRAM], text=True)
    assert output == "torch.float16 True False npu:0 npu:1 npu:2 npu:3 npu:4\n"
