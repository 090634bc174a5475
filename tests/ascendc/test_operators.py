"""Operator projects: definitions, inference and tiling."""

import pytest
import torch
from cli.commands import write

import jumar.ascendc
from jumar.errors import CompileError, KernelError

HOST = """#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"
namespace optiling {
BEGIN_TILING_DATA_DEF(Inner)
TILING_DATA_FIELD_DEF(uint8_t, flag);
TILING_DATA_FIELD_DEF(int64_t, length);
END_TILING_DATA_DEF;
BEGIN_TILING_DATA_DEF(Data)
TILING_DATA_FIELD_DEF(bool, hasBias);
TILING_DATA_FIELD_DEF_STRUCT(Inner, inner);
TILING_DATA_FIELD_DEF_ARR(int16_t, 3, extras);
TILING_DATA_FIELD_DEF(float, scale);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(ScaleIt, Data)
static ge::graphStatus Tile(gert::TilingContext* context) {
  const int64_t length = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
  if (length == 13) return ge::GRAPH_FAILED;
  if (length == 14) context->SetBlockDim(context->GetInputShape(5)->GetStorageShape().GetDim(0));
  Data data;
  const auto* list = context->GetAttrs()->GetListInt(1);
  int16_t extras[3] = {int16_t(list->GetSize()), int16_t(list->GetData()[0]),
                       int16_t(platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCoreNumAiv())};
  data.set_extras(extras);
  data.set_hasBias(context->GetOptionalInputTensor(1) != nullptr);
  data.inner.set_length(length);
  data.set_scale(*context->GetAttrs()->GetFloat(0));
  data.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(data.GetDataSize());
  context->GetWorkspaceSizes(1)[0] = (16 << 20) + 4096;
  context->SetTilingKey(*context->GetAttrs()->GetStr(2) == 'n');
  return context->SetBlockDim(1);
}
}
namespace ops {
struct ScaleIt : OpDef {
  explicit ScaleIt(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
    Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
    Output("y").DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
    Output("facts").DataType({ge::DT_INT32, ge::DT_INT32});
    Attr("scale").Float();
    Attr("list").AttrType(OPTIONAL).ListInt({8, 9});
    Attr("mode").AttrType(OPTIONAL).String("plain");
    SetInferShape([](gert::InferShapeContext* context) {
      *context->GetOutputShape(0) = *context->GetInputShape(0);
      *context->GetOutputShape(1) = {3};
      return ge::GRAPH_SUCCESS;
    });
    AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
  }
};
OP_ADD(ScaleIt);
}
"""
KERNEL = """#include "kernel_operator.h"
extern "C" __global__ __aicore__ void scale_it(GM_ADDR x, GM_ADDR bias, GM_ADDR y, GM_ADDR facts,
                                               GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  auto* spare = (__gm__ float*)AscendC::GetUserWorkspace(workspace);
  for (int k = 0; k < data.inner.length; ++k) {
    spare[k] = float(((__gm__ DTYPE_X*)x)[k]) * data.scale + (data.hasBias ? float(*(__gm__ DTYPE_BIAS*)bias) : 0);
    ((__gm__ DTYPE_Y*)y)[k] = TILING_KEY_IS(1) ? -spare[k] : spare[k];
  }
  for (int k = 0; k < 3; ++k) ((__gm__ DTYPE_FACTS*)facts)[k] = data.extras[k];
}
"""


def project(folder, host=HOST, kernel=KERNEL):
    return jumar.ascendc.load_operator(write(folder, {"op_host/scale_it.cpp": host, "op_kernel/scale_it.cpp": kernel}))


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    return project(tmp_path_factory.mktemp("project"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_defaults_and_inference(scale, dtype):
    x = torch.arange(12, dtype=dtype).view(3, 4).npu().T
    y, facts = scale(x, scale=2)
    torch.testing.assert_close(y, 2 * x)
    assert (facts.dtype, facts.tolist()) == (torch.int32, [2, 8, 48])


def test_everything_given(scale, monkeypatch):
    monkeypatch.setenv("JUMAR_SOC", "Ascend910B4")
    x, out = torch.arange(4.0).npu(), torch.zeros(4, 2).npu()
    _, facts = scale(x, torch.ones(1).npu(), 3, [5], mode="negated", out=(out[:, 1], None))
    assert (out.tolist(), facts.tolist()) == ([[0, -1], [0, -4], [0, -7], [0, -10]], [1, 5, 40])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda op, x: op(x), "`scale` is missing"),
        (lambda op, x: op(x, scale="2"), "must be a float"),
        (lambda op, x: op(x.cpu(), scale=1), "must be an npu tensor"),
        (lambda op, x: op(x.int(), scale=1), r"takes \(x: float32\) or \(x: float16\), and got \(x: int32\)"),
        (lambda op, x: op(x, factor=1), "it takes x, bias, scale, list, mode"),
        (lambda op, x: op(x[:13], scale=1), "the tiling function of ScaleIt refused"),
        (
            lambda op, x: op(x[:14], scale=1),
            "op_host/scale_it.cpp:18: in the tiling function of ScaleIt: a wild address",
        ),
    ],
)
def test_bad_calls(scale, call, cause):
    with pytest.raises(KernelError, match=cause):
        call(scale, torch.ones(20).npu())


def test_errors_in_either_half(tmp_path):
    with pytest.raises(CompileError, match=r"op_host/scale_it.cpp:16: .*has no member named 'GetShapeSize'"):
        project(tmp_path, host=HOST.replace("GetStorageShape().GetShapeSize()", "GetShapeSize()"))
    with pytest.raises(CompileError, match="has op_host"):
        jumar.ascendc.load_operator(tmp_path / "op_host")
