"""The host side of the symmetric heap, by the names of the vendor's package."""

from jumar.compat.missing import refuse_other_names

from . import core
from ._memory import (
    aclshmem_align,
    aclshmem_calloc,
    aclshmem_create_tensor,
    aclshmem_free,
    aclshmem_free_tensor,
    aclshmem_getmem,
    aclshmem_malloc,
    aclshmem_ptr,
    aclshmem_putmem,
    aclshmem_quiet,
    aclshmem_signal_wait_until,
    aclshmemx_putmem_signal,
    aclshmemx_signal_op,
)
from ._settings import ComparisonType, InitAttr, InitStatus, OpEngineType, OptionalAttr, SignalOp
from ._setup import (
    aclshmem_finalize,
    aclshmem_get_unique_id,
    aclshmem_init,
    aclshmem_init_using_unique_id,
    aclshmemx_init_status,
    set_conf_store_tls,
)
from ._teams import (
    ACLSHMEM_TEAM_INVALID,
    ACLSHMEM_TEAM_WORLD,
    aclshmem_barrier,
    aclshmem_barrier_all,
    my_pe,
    pe_count,
    team_destroy,
    team_my_pe,
    team_n_pes,
    team_split_2d,
    team_split_strided,
    team_translate_pe,
)

aclshmem_finialize = aclshmem_finalize  # the vendor's spelling, which programs use too
aclshmem_putmem_nbi = aclshmem_putmem
aclshmem_getmem_nbi = aclshmem_getmem
aclshmemx_putmem_signal_nbi = aclshmemx_putmem_signal

__all__ = [
    "ACLSHMEM_TEAM_INVALID",
    "ACLSHMEM_TEAM_WORLD",
    "ComparisonType",
    "InitAttr",
    "InitStatus",
    "OpEngineType",
    "OptionalAttr",
    "SignalOp",
    "aclshmem_align",
    "aclshmem_barrier",
    "aclshmem_barrier_all",
    "aclshmem_calloc",
    "aclshmem_create_tensor",
    "aclshmem_finalize",
    "aclshmem_finialize",
    "aclshmem_free",
    "aclshmem_free_tensor",
    "aclshmem_get_unique_id",
    "aclshmem_getmem",
    "aclshmem_getmem_nbi",
    "aclshmem_init",
    "aclshmem_init_using_unique_id",
    "aclshmem_malloc",
    "aclshmem_ptr",
    "aclshmem_putmem",
    "aclshmem_putmem_nbi",
    "aclshmem_quiet",
    "aclshmem_signal_wait_until",
    "aclshmemx_init_status",
    "aclshmemx_putmem_signal",
    "aclshmemx_putmem_signal_nbi",
    "aclshmemx_signal_op",
    "core",
    "my_pe",
    "pe_count",
    "set_conf_store_tls",
    "team_destroy",
    "team_my_pe",
    "team_n_pes",
    "team_split_2d",
    "team_split_strided",
    "team_translate_pe",
]
__getattr__ = refuse_other_names(__name__)
