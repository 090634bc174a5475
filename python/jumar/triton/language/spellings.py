"""The names that Triton-Ascend, in this or an earlier release, has in Triton's own modules."""

from typing import Any

from . import arithmetic, buffers, cores, indexed, libdevice, memory, tiles

# triton.language.extra.cann.extension
EXTENSION: dict[str, Any] = {
    name: getattr(module, name)
    for module, names in (
        (arithmetic, "cast"),
        (buffers, "ascend_address_space"),
        (cores, "CORE MODE PIPE SYNC_IN_VF compile_hint debug_barrier multibuffer parallel scope"),
        (cores, "sub_vec_id sub_vec_num sync_block_all sync_block_set sync_block_wait"),
        (indexed, "gather_out_to_ub index_put index_select_simd scatter_ub_to_out"),
        (libdevice, "atan2 finitef isfinited"),
        (tiles, "extract_slice flip get_element insert_slice sort"),
    )
    for name in names.split()
}

# triton.language.math
MATH: dict[str, Any] = {
    "cdiv": arithmetic.cdiv,
    **{name: getattr(libdevice, name) for name in ("atan2", "finitef", "isfinited", "rint", "tanh")},
}

# triton.language. A name that stock Triton has keeps its value.
LANGUAGE: dict[str, Any] = {**EXTENSION, **MATH, "advance": memory.advance}

# These manage on-chip buffers by hand or call into the vendor's compiler, and have no meaning on the host.
UNSUPPORTED = ("copy", "copy_from_ub_to_l1", "custom", "fixpipe", "register_custom_op")


def extension_attribute(name: str) -> Any:
    if name in UNSUPPORTED:
        raise AttributeError(f"Jumar does not support `{name}`: it acts on the on-chip buffers of a real NPU")
    if name not in EXTENSION:
        raise AttributeError(f"the Ascend extension has no `{name}` in Jumar")
    return EXTENSION[name]
