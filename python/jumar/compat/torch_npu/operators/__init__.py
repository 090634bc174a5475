"""The vendor's fused operators, written from their documented formulas."""

from . import activations, attention, grouped, inference_attention, norms, quantisation, rotary, routing, tensors  # noqa: F401
from .registry import OPERATORS

__all__ = ["OPERATORS"]
