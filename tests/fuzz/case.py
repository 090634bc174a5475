"""A kernel with its arguments, and its comparison with the model."""

import dataclasses

import numpy as np
import torch
from kit import dev, jit

from . import model


@dataclasses.dataclass(frozen=True)
class View:
    """A pointer argument. Several may share an allocation."""

    name: str
    allocation: int
    dtype: str
    start: int


@dataclasses.dataclass(frozen=True)
class Case:
    lines: list[str]
    allocations: list[np.ndarray]
    views: list[View]
    scalars: list[int]
    programs: int

    @property
    def scalar_names(self):
        return [f"n{i}" for i in range(len(self.scalars))]

    @property
    def source(self):
        parameters = ", ".join([view.name for view in self.views] + self.scalar_names)
        return f"def kernel({parameters}):\n" + "".join(f"    {line}\n" for line in self.lines)

    def __str__(self):
        views = [f"#   {v.name} = allocation {v.allocation} as {v.dtype} + {v.start}" for v in self.views]
        return "\n".join([f"# grid ({self.programs},), n0... = {self.scalars}", *views, self.source])

    def launch(self):
        allocations = [dev(torch.from_numpy(data.view(np.uint8))) for data in self.allocations]
        types = [torch.bool if v.dtype == "int1" else getattr(torch, v.dtype) for v in self.views]
        pointers = [allocations[v.allocation].view(t)[v.start :] for v, t in zip(self.views, types, strict=True)]
        jit(self.source, do_not_specialize=self.scalar_names)[(self.programs,)](*pointers, *self.scalars)
        return [t.cpu().numpy().view(data.dtype) for t, data in zip(allocations, self.allocations, strict=True)]

    def fault(self):
        """How the compiled kernel departs from the model, or None."""
        wanted = model.run(self)
        try:
            results = self.launch()
        except Exception as error:
            while error.__cause__:
                error = error.__cause__
            return f"{type(error).__name__}: {error}"
        for i, (got, want) in enumerate(zip(results, wanted, strict=True)):
            (bad,) = np.nonzero((got != want) & ((got == got) | (want == want)))
            if len(bad):
                at = bad[:4]
                return f"Wrong values: {len(bad)} in allocation {i}, at {at}: got {got[at]}, want {want[at]}"
        return None
