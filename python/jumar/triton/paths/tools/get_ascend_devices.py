"""Which generation of chip is the target."""

from jumar import config

is_compile_on_910_95 = config.soc().lower().startswith(("ascend910_95", "ascend950"))
