#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "ascendc/host/op_def.h"
#include "bindings/machine/library.h"
#include "support/error.h"

namespace jumar::bindings {
namespace {

namespace nb = nanobind;
using ascendc::OperatorCall;

// A type, a shape, and the address of the values if host code may read them.
using PlainTensor = std::tuple<int, std::vector<int64_t>, uintptr_t>;
// A count and the bytes.
using PlainAttribute = std::pair<size_t, nb::bytes>;

std::vector<gert::Tensor> from_plain(const std::vector<PlainTensor>& plain) {
  std::vector<gert::Tensor> tensors;
  for (const auto& [type, shape, values] : plain) {
    gert::Tensor& tensor = tensors.emplace_back();
    tensor.type = static_cast<ge::DataType>(type);
    tensor.values = reinterpret_cast<const void*>(values);  // NOLINT(performance-no-int-to-ptr)
    for (const int64_t size : shape) tensor.shape.MutableOriginShape().AppendDim(size);
  }
  return tensors;
}

// Host code runs as a launch of one core, so that its crash is an exception too.
template <class Context>
void call_host(ge::graphStatus (*function)(Context*), OperatorCall& call, const std::string& what) {
  if (function == nullptr) return;
  const std::string name = "the " + what + " function of " + call.name;
  Context context(call);
  ge::graphStatus status = ge::GRAPH_FAILED;
  const auto run = [&] { status = function(&context); };
  run_from_python({.kernel = name.c_str(),
                   .entry = [](const void* closure) { (*static_cast<decltype(&run)>(closure))(); },
                   .arguments = &run,
                   .host_code = reinterpret_cast<const void*>(function)});
  if (status != ge::GRAPH_SUCCESS) throw KernelError(name + " refused these arguments");
}

struct Operator {
  ops::OpDef definition;
  const ascendc::TilingRegistration* tilings;

  [[nodiscard]] OperatorCall call(const std::vector<PlainTensor>& inputs, const std::vector<PlainTensor>& outputs,
                                  const std::vector<PlainAttribute>& attributes) const {
    OperatorCall call{definition.name, from_plain(inputs), from_plain(outputs)};
    for (const auto& [count, bytes] : attributes) {
      gert::ContinuousVector& value =
          call.attributes.values.emplace_back(count, std::vector(bytes.c_str(), bytes.c_str() + bytes.size()));
      value.bytes.resize(std::max<size_t>(value.bytes.size(), 8));  // host code often reads the wrong width
    }
    return call;
  }

  // The kernel's declarations of its tiling structures.
  [[nodiscard]] std::string tiling_declarations() const {
    std::string text, alias;
    for (const auto* tiling = tilings; tiling != nullptr; tiling = tiling->next) {
      const std::string_view owner = tiling->operator_name;
      if (owner != definition.name && !owner.starts_with(definition.name + "_")) continue;
      tiling->example().declare(text);
      if (owner == definition.name)
        alias = std::string("using RegisteredTilingData = ") + tiling->example().name() + ";\n";
    }
    return text + alias;
  }
};

nb::list describe(const std::deque<ops::OpParamDef>& parameters) {
  nb::list described;
  for (const ops::OpParamDef& it : parameters) {
    described.append(nb::make_tuple(it.name, static_cast<int>(it.presence),
                                    std::vector<int>(it.types.begin(), it.types.end()), it.any_type, it.follows,
                                    it.host_reads_values, it.is_cleared));
  }
  return described;
}

}  // namespace

void define_operators(nb::module_& module) {
  using Tensors = const std::vector<PlainTensor>&;
  using Attributes = const std::vector<PlainAttribute>&;
  nb::class_<Operator>(module, "Operator")
      .def_prop_ro("name", [](const Operator& op) { return op.definition.name; })
      .def_prop_ro("inputs", [](const Operator& op) { return describe(op.definition.inputs); })
      .def_prop_ro("outputs", [](const Operator& op) { return describe(op.definition.outputs); })
      .def_prop_ro("attributes",
                   [](const Operator& op) {
                     nb::list described;
                     for (const ops::OpAttrDef& it : op.definition.attributes) {
                       const PlainAttribute fallback{it.fallback.count,
                                                     nb::bytes(it.fallback.bytes.data(), it.fallback.bytes.size())};
                       described.append(
                           nb::make_tuple(it.name, it.presence == ops::REQUIRED, static_cast<int>(it.kind), fallback));
                     }
                     return described;
                   })
      .def_prop_ro("chips",
                   [](const Operator& op) {
                     std::map<std::string, std::map<std::string, std::string>> settings;
                     for (const auto& [chip, config] : op.definition.core.chips) settings[chip] = config.settings;
                     return settings;
                   })
      .def_prop_ro("tiling_declarations", &Operator::tiling_declarations)
      .def("infer",
           [](const Operator& op, Tensors inputs, Tensors outputs, Attributes attributes) {
             OperatorCall call = op.call(inputs, outputs, attributes);
             if (op.definition.infer_shape != nullptr) {
               for (gert::Tensor& output : call.outputs) output.shape = {};
             }
             call_host(op.definition.infer_shape, call, "InferShape");
             call_host(op.definition.infer_type, call, "InferDataType");
             std::vector<std::pair<int, std::vector<int64_t>>> inferred;
             for (const gert::Tensor& output : call.outputs) {
               const gert::Shape& shape = output.GetOriginShape();
               inferred.emplace_back(output.type, std::vector(&shape[0], &shape[0] + shape.GetDimNum()));
             }
             return inferred;
           })
      .def("tile", [](const Operator& op, Tensors inputs, Tensors outputs, Attributes attributes) {
        OperatorCall call = op.call(inputs, outputs, attributes);
        call_host(op.definition.core.tiling, call, "tiling");
        const nb::bytes data(call.tiling.GetData(), std::min(call.tiling.GetDataSize(), call.tiling.GetCapacity()));
        return nb::make_tuple(call.blocks, call.tiling_key, call.workspaces[0], data, call.clears_outputs);
      });
  module.def("operators", [](const nb::bytes& path) {
    std::vector<Operator> operators;
    const auto list = reinterpret_cast<ascendc::Registrations (*)()>(symbol_of(path.c_str(), "jumar_registrations"));
    const ascendc::Registrations found = list != nullptr ? list() : ascendc::Registrations{};
    for (const auto* op = found.operators; op != nullptr; op = op->next) {
      ops::OpDef definition = op->define();
      if (const auto apart = found.inferences->find(definition.name); apart != found.inferences->end()) {
        if (apart->second.shape != nullptr) definition.infer_shape = apart->second.shape;
        if (apart->second.type != nullptr) definition.infer_type = apart->second.type;
      }
      operators.insert(operators.begin(), {std::move(definition), found.tilings});
    }
    return operators;
  });
}

}  // namespace jumar::bindings
