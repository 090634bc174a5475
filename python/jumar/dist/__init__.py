"""Kernels and collectives across ranks."""
