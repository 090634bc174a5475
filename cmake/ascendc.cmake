# Installs what builds users' Ascend C: the headers, under the vendor's names too, and the CMake package.
function(alias_headers target)
  foreach(name ${ARGN})
    file(CONFIGURE OUTPUT aliases/${name} CONTENT "#pragma once\n#include <${target}>\n")
  endforeach()
endfunction()

alias_headers(kernel_operator.h
  kernel_common.h kernel_log.h kernel_operator_intf.h kernel_tensor.h kernel_tpipe.h kernel_tpipe_impl.h kernel_type.h
  kernel_utils.h basic_api/kernel_operator.h)
alias_headers(ascendc/tiling.h kernel_tiling/kernel_tiling.h)
alias_headers(ascendc/matmul.h lib/matmul_intf.h lib/matmul/matmul.h lib/matrix/matmul/matmul.h adv_api/matmul_intf.h)
alias_headers(ascendc/host.h
  exe_graph/runtime/infer_shape_context.h exe_graph/runtime/runtime_attrs.h exe_graph/runtime/shape.h
  exe_graph/runtime/tiling_context.h graph/ge_error_codes.h graph/types.h graph/utils/type_utils.h register/op_def.h
  register/op_def_registry.h register/op_impl_registry.h register/tilingdata_base.h securec.h tiling/tiling_api.h)
alias_headers(ascendc/host/platform.h platform/platform_ascendc.h tiling/platform/platform_ascendc.h)
alias_headers(acl/acl.h acl/acl_base.h acl/acl_rt.h)

install(DIRECTORY include/ ${CMAKE_CURRENT_BINARY_DIR}/aliases/ DESTINATION jumar/native/include COMPONENT runtime)
install(FILES cmake/JumarConfig.cmake DESTINATION jumar/native/cmake COMPONENT runtime)
