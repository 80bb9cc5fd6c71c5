"""What the command line asks of the engine, in a form that can travel to another process."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..result import Result
from ..runtime.threads import set_threads

Progress = Callable[[float], object]


@dataclass(frozen=True)
class EngineCall:
    """`runs` holds each scan's own keywords of `denoise`, and `shared` the rest."""

    kind: str
    runs: list[dict[str, Any]]
    shared: dict[str, Any]
    threads: int | None
    keeps_residual: bool

    @property
    def voxels(self) -> int:
        return sum(run["array"].size for run in self.runs)

    def __call__(self, progress: Progress) -> list[Result]:
        from ..engine import denoise
        from ..joint import Acquisition, denoise_together

        if self.threads:
            set_threads(self.threads)
        if len(self.runs) == 1:
            results = [denoise(kind=self.kind, progress=progress, **self.runs[0], **self.shared)]
        else:
            runs = [Acquisition(**run) for run in self.runs]
            results = denoise_together(runs, progress=progress, **self.shared)
        if self.keeps_residual:  # which is as large as the series
            return results
        return [replace(result, residual=np.empty(0, np.float32)) for result in results]
