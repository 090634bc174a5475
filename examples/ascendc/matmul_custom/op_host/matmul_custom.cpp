// The host half of an operator project: the operator's definition, its output's shape, and its tiling.
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/tiling_api.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MatmulTilingData)
TILING_DATA_FIELD_DEF_STRUCT(TCubeTiling, cube)
END_TILING_DATA_DEF
REGISTER_TILING_DATA_CLASS(MatmulCustom, MatmulTilingData)

static ge::graphStatus Tile(gert::TilingContext* context) {
  using namespace matmul_tiling;
  const gert::Shape& a = context->GetInputShape(0)->GetStorageShape();
  const gert::Shape& b = context->GetInputShape(1)->GetStorageShape();
  if (a.GetDimNum() != 2 || b.GetDimNum() != 2 || a[1] != b[0]) return ge::GRAPH_FAILED;
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  const DataType type =
      context->GetInputDesc(0)->GetDataType() == ge::DT_FLOAT ? DataType::DT_FLOAT : DataType::DT_FLOAT16;

  MultiCoreMatmulTiling planner(platform);
  planner.SetDim(platform.GetCoreNumAiv());
  planner.SetAType(TPosition::GM, CubeFormat::ND, type);
  planner.SetBType(TPosition::GM, CubeFormat::ND, type);
  planner.SetCType(TPosition::GM, CubeFormat::ND, type);
  planner.SetOrgShape(a[0], b[1], a[1]);
  planner.SetShape(a[0], b[1], a[1]);
  MatmulTilingData tiling;
  if (planner.GetTiling(tiling.cube) == -1) return ge::GRAPH_FAILED;

  context->SetBlockDim((tiling.cube.get_usedCoreNum() + 1) / 2);
  context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize();
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
  *context->GetOutputShape(0) = {context->GetInputShape(0)->GetDim(0), context->GetInputShape(1)->GetDim(1)};
  return ge::GRAPH_SUCCESS;
}

class MatmulCustom : public OpDef {
 public:
  explicit MatmulCustom(const char* type) : OpDef(type) {
    for (OpParamDef* tensor : {&Input("a"), &Input("b"), &Output("c")}) {
      tensor->ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
    }
    SetInferShape(InferShape);
    AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
  }
};

OP_ADD(MatmulCustom);

}  // namespace ops
