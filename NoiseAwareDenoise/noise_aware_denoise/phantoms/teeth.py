"""The teeth of the dental phantom. Lengths are in millimetres, densities in grey levels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Tooth:
    width: float
    root_length: float
    roots: int


# From the midline backwards: incisors, canine, premolars, molars.
QUADRANT = (
    Tooth(7.5, 15.0, 1),
    Tooth(7.0, 15.0, 1),
    Tooth(8.5, 19.5, 1),
    Tooth(8.5, 16.5, 1),
    Tooth(9.0, 16.0, 1),
    Tooth(13.5, 15.5, 2),
    Tooth(13.0, 14.5, 2),
    Tooth(12.0, 12.0, 2),
)
CROWN_HEIGHT = 8.5
_EDGE = 0.12


def inside(depth: NDArray, softness: float = _EDGE) -> NDArray:
    """1 where `depth` is positive and 0 where negative, with a soft edge."""
    return 0.5 + 0.5 * np.tanh(depth / softness)


def draw_tooth(
    tooth: Tooth, across: NDArray, along: NDArray, bend: float, filled: bool
) -> tuple[NDArray, NDArray]:
    """Return the density that a tooth adds, and how much of the bone's texture it hides.

    `along` runs from the biting surface to the root's tip. `bend` moves that tip sideways.
    """
    half = tooth.width / 2
    cusps = 0.45 * (tooth.roots - 0.6) * np.cos(1.6 * np.pi * across / half) + 0.6
    roundness = np.abs(across / half) ** 3.2 + np.abs((along - 4.4) / 4.9) ** 3.2
    crown = np.minimum((1 - roundness ** (1 / 3.2)) * min(half, 4.9), along - cusps)

    way_down = np.clip((along - CROWN_HEIGHT) / tooth.root_length, 0, 1)
    past_tip = along - CROWN_HEIGHT - tooth.root_length
    off_axis = np.abs(across - bend * way_down**2)
    radius = 0.74 * half * np.sqrt(1 - 0.93 * way_down**1.3)
    if tooth.roots == 2:
        off_axis = np.abs(off_axis - half * (0.33 + 0.2 * np.sin(2.2 * way_down)))
        radius = 0.58 * radius
    root = np.minimum(radius - np.hypot(off_axis, np.maximum(past_tip + 0.8, 0)), along - 4)

    depth = np.maximum(crown, root)
    body = inside(depth)
    dentine = body * (26 + 30 * np.tanh(np.maximum(depth, 0) / 1.6))
    enamel = inside(crown) * inside(1.45 * (1 - (along / CROWN_HEIGHT) ** 3) - crown, 0.2)
    chamber = inside(1 - np.hypot(across / (0.36 * half), (along - 8) / (4.0 / tooth.roots)), 0.2)
    canal = inside(0.2 * radius - off_axis, 0.2) * inside(along - 8, 0.5) * body
    in_bone = inside(along - CROWN_HEIGHT - 1.5, 0.6)
    ligament = in_bone * np.exp(-(((root + 0.15) / 0.2) ** 2))
    lamina_dura = in_bone * np.exp(-(((root + 0.6) / 0.28) ** 2))
    density = dentine + 46 * enamel - 32 * np.maximum(chamber, canal)
    density += 13 * lamina_dura - 24 * ligament
    if filled:
        cavity = 1 - np.hypot((across - 0.8) / (0.55 * half), (along - 1.6) / 2.9)
        density += 255 * inside(cavity, 0.04) * inside(crown - 0.1)
    return density, body
