"""The `npu` device for PyTorch: building, loading and registering src/torch."""
