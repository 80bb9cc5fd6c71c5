"""The anatomy of the diffusion phantom. Positions are in millimetres from the head's centre."""

import numpy as np
from numpy.typing import NDArray

_WAVES = 24


class Brain:
    """A folded cortex, ventricles and deep nuclei within an ellipsoid of the given half-axes."""

    def __init__(self, half_axes: NDArray, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.half_axes = half_axes
        directions = random.standard_normal((2, _WAVES, 3))
        directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
        # Radians a millimetre: of the folds, then of the finer variation within a tissue.
        frequencies = random.uniform(0.7, 1.3, (2, _WAVES, 1)) * [[[25.0]], [[24.0]]]
        self._waves = directions * frequencies / half_axes[1]
        self._phases = np.exp(2j * np.pi * random.random((2, _WAVES)))

    def tissues(self, x: NDArray, y: NDArray, z: NDArray, edge: float) -> NDArray[np.float32]:
        """Shares of fluid, grey and white matter, (3, x, y, z), with edges `edge` mm wide."""
        u, v, w = self._unit(np.ix_(x, y, z))
        size = float(self.half_axes[0])

        def within(depth: NDArray) -> NDArray:
            return np.clip(0.5 + depth * (size / edge), 0, 1)

        def blob(du: NDArray, dv: NDArray, axes: tuple[float, float, float]) -> NDArray:
            radius = np.sqrt((du / axes[0]) ** 2 + (dv / axes[1]) ** 2 + (w / axes[2]) ** 2)
            return within((1 - radius) * axes[0])

        depth = 1 - np.sqrt((u * (1 + 0.08 * v)) ** 2 + v**2 + w**2)
        sulcus = np.hypot(0.065 * self._field(0, x, y, z), np.maximum(depth - 0.26, 0))
        fissure = np.hypot(u, np.maximum(0.5 - np.hypot(v, 1.4 * w), 0))
        below_surface = np.minimum(np.minimum(sulcus, fissure) - 0.012, depth - 0.035)
        side = np.abs(u) * (1 + 0.12 * np.sign(u))
        solid = 1 - blob(side - 0.1 - 0.9 * v**2, v, (0.075, 0.38, 0.35))
        nuclei = blob(side - 0.36, v - 0.08, (0.1, 0.17, 0.3))
        tissue = within(below_surface) * solid
        white = within(below_surface - 0.05) * solid * (1 - nuclei)
        return np.stack([within(depth) - tissue, tissue - white, white]).astype(np.float32)

    def variation(self, x: NDArray, y: NDArray, z: NDArray) -> NDArray[np.float32]:
        """A smooth (x, y, z) field of unit variance, which keeps tissue from being uniform."""
        return self._field(1, x, y, z)

    def fibres(self, points: tuple[NDArray, ...]) -> list[tuple[NDArray, NDArray]]:
        """Three crossing bundles at the points, each as (its share, its (point, 3) direction)."""
        u, v, w = self._unit(points)
        out, one = np.abs(u), np.ones_like(u)
        bundles = (
            (np.exp(-((out / 0.42) ** 2)), (one, 3 * u * v, 1.5 * u)),
            (np.exp(-(((out - 0.36) / 0.17) ** 2) - (v / 0.5) ** 2), (0.7 * u, 0.9 * v, one)),
            (np.exp(-(((out - 0.66) / 0.24) ** 2)), (-1.6 * u * v, one, 0.5 * np.sin(4 * v + w))),
        )
        total = sum(weight for weight, _ in bundles)
        return [
            (weight / total, np.stack(axis, -1) / np.linalg.norm(axis, axis=0)[:, None])
            for weight, axis in bundles
        ]

    def _unit(self, points: tuple[NDArray, ...]) -> list[NDArray]:
        return [(p / a).astype(np.float32) for p, a in zip(points, self.half_axes, strict=True)]

    def _field(self, which: int, x: NDArray, y: NDArray, z: NDArray) -> NDArray[np.float32]:
        # A sum of plane waves separates by axis, so it costs one matrix product.
        along_x, along_y, along_z = (
            np.exp(1j * np.outer(axis, wave)).astype(np.complex64)
            for axis, wave in zip((x, y, z), self._waves[which].T, strict=True)
        )
        plane = along_x[:, None] * (along_y * self._phases[which].astype(np.complex64))
        return (plane @ along_z.T).real * (2 / _WAVES) ** 0.5
