"""Jumar: a kernel toolchain for Huawei Ascend NPUs that needs no NPU."""
