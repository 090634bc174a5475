"""Jumar's torch_npu. Importing it gives torch the `npu` device."""


def _autoload() -> None:
    """An installed vendor package has `import torch` call this, so it must exist before torch is imported below."""


import torch  # noqa: E402
from jumar.compat.missing import refuse_other_names  # noqa: E402
from jumar.torch import device as _device  # noqa: E402

from . import npu  # noqa: E402

_device.register(npu)

__version__ = torch.__version__.partition("+")[0]
__getattr__ = refuse_other_names(__name__)
