"""The functions of the Ascend language, and those of Triton's own that are built differently for the NPU."""
