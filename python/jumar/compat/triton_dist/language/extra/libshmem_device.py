"""The SHMEM functions of this platform."""

from jumar.compat.missing import refuse_other_names

from .ascend.libaclshmem_device import *  # noqa: F403

__getattr__ = refuse_other_names(__name__)
