"""Storage formats. Every tensor is stored as ND, as on the chip with `allow_internal_format` off."""

import enum

import torch


class Format(enum.IntEnum):
    UNDEFINED = -1
    NCHW = 0
    NHWC = 1
    ND = 2
    NC1HWC0 = 3
    FRACTAL_Z = 4
    NDHWC = 27
    FRACTAL_NZ = 29
    NCDHW = 30
    NDC1HWC0 = 32
    FRACTAL_Z_3D = 33


def get_npu_format(input: torch.Tensor) -> Format:
    return Format.ND


def npu_format_cast(input: torch.Tensor, acl_format: object, customize_dtype: object = None) -> torch.Tensor:
    return input


npu_format_cast_ = npu_format_cast
