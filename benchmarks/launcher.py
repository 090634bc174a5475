"""Turns a kernel and its arguments into the `launch` of a yardstick case."""

from yardstick import dev


def launcher(kernel, grid, inputs, out, *rest):
    """Launches `kernel(*inputs, out, *rest)` on device copies and returns the output."""
    inputs, out = [dev(t) for t in inputs], dev(out)

    def launch():
        kernel[grid](*inputs, out, *rest)
        return out

    return launch
