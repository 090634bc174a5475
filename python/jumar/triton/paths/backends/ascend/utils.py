"""Small helpers that projects borrow."""

import logging
import os

from triton.tools.get_ascend_devices import is_compile_on_910_95

__all__ = ["get_ascend_arch_from_env", "get_logger", "is_compile_on_910_95"]


def get_ascend_arch_from_env() -> str:
    return os.environ.get("TRITON_ASCEND_ARCH", "")


def get_logger(logger_name: str, logger_level_str: str) -> logging.Logger:
    logger = logging.getLogger(logger_name)
    logger.setLevel(logger_level_str.upper())
    return logger
