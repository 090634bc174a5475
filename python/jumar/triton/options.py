"""Launch options. Only `debug` and `sanitize_overflow` change the code that the host runs."""

import dataclasses
import hashlib
from typing import Any

# Triton itself reads these, or adds them to launches.
STOCK: dict[str, Any] = {
    "debug": False,
    "sanitize_overflow": False,
    "arch": "",
    "num_warps": 32,
    "num_ctas": 1,
    "num_stages": 1,
    "warp_size": 32,
    "cluster_dims": (1, 1, 1),
    "maxnreg": None,
    "ir_override": None,
    "extern_libs": None,
    "enable_fp_fusion": True,
    "launch_cooperative_grid": False,
    "launch_pdl": False,
    "instrumentation_mode": "",
    "fpsan_homomorphic_casts": False,
    "supported_fp8_dtypes": ("fp8e5", "fp8e4nv"),
    "deprecated_fp8_dot_operand_dtypes": (),
    "default_dot_input_precision": "ieee",
    "allowed_dot_input_precisions": ("ieee",),
    "max_num_imprecise_acc_default": 0,
}

# Switches of the vendor's compiler. They decide how a chip schedules a kernel, never what it computes.
VENDOR = frozenset(
    """
    add_auto_scheduling allow_fp8e4nv auto_blockify_size auto_tile_and_bind_subblock
    auto_vectorize_v2_max_fused_ops_num bisheng_options compile_mode compile_on_910_95 deprecated_fp8_dtypes
    disable_auto_inject_block_sync disable_fma disable_size_align_for_cast disable_tightly_coupled_buffer_reuse
    enable_auto_bind_sub_block enable_auto_blockify enable_auto_vectorize_v2 enable_bishengir_simt_optimization
    enable_cce_vf_auto_sync enable_cce_vf_remove_membar enable_drop_unit_dims enable_flatten
    enable_hivm_auto_cv_balance enable_linearize enable_mask_fallback_conversion enable_mixed_cv
    enable_nd2nz_on_vector enable_persistent enable_select_analysis enable_simt_reorder_instruction
    enable_sync_block_lock enable_ubuf_saving enable_vf_fusion enable_warp_specialization force_simt_only
    force_simt_template hfusion_enable_multiple_consumer_fusion inject_barrier_all inject_block_all kernel_name
    limit_auto_multi_buffer_of_local_buffer limit_auto_multi_buffer_only_for_local_buffer llvm_version mix_mode
    multibuffer num_buffers_warp_spec num_consumer_groups optimize_dynamic_offset optimize_epilogue parallel_mode
    prevec_max_fused_ops_num reg_dec_producer reg_inc_consumer set_workspace_multibuffer shared_mem_dynamic_size
    simt_stack_limit sync_solver tile_mix_cube_loop tile_mix_vector_loop unit_flag use_bytecode vf_merge_level
    """.split()  # noqa: SIM905
)

DEFAULTS = {**STOCK, **dict.fromkeys(sorted(VENDOR))}


def _digest(options: object) -> str:
    return hashlib.sha256(str(vars(options)).encode()).hexdigest()


NPUOptions = dataclasses.make_dataclass(
    "NPUOptions",
    [(name, object, default) for name, default in DEFAULTS.items()],
    namespace={"hash": _digest, "__module__": __name__},
    eq=False,
    repr=False,
)


def parse(given: dict[str, Any]) -> Any:
    """Picks the options out of a launch's keywords. Triton reports those that are neither options nor arguments."""
    return NPUOptions(**{name: value for name, value in given.items() if name in DEFAULTS})
