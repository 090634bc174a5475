"""torch.npu."""

from jumar.compat.missing import refuse_other_names

from . import amp, memory, mstx, random, streams, utils  # noqa: F401
from .amp import get_amp_supported_dtype  # noqa: F401
from .graphs import *  # noqa: F403
from .memory import *  # noqa: F403
from .options import *  # noqa: F403
from .random import *  # noqa: F403
from .random import default_generators as _default_generators
from .streams import *  # noqa: F403
from .utils import *  # noqa: F403

# torch.utils.checkpoint replays random numbers only on a device that sets this.
_initialized = True
_refuse = refuse_other_names("torch.npu")


def __getattr__(name: str) -> object:
    # The generators exist only once the device is registered, which needs this module.
    return _default_generators() if name == "default_generators" else _refuse(name)
