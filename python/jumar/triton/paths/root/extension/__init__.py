"""Languages that Triton-Ascend adds beside `triton.language`."""
