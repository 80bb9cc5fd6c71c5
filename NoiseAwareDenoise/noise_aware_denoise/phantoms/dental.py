"""A panoramic radiograph of nobody, drawn from formulas.

Positions are in millimetres on a 280 x 130 mm film: x from the midline, y down from the top.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .teeth import CROWN_HEIGHT, QUADRANT, draw_tooth, inside

_WIDTH, _HEIGHT = 280.0, 130.0
_SHAPE = (640, 1380)
# (side of the image, jaw, place in the quadrant); jaw 1 is the lower.
_FILLED = {(-1, 1, 5), (1, -1, 4)}
_MISSING = {(1, 1, 7), (-1, -1, 7)}
# The letter's strokes, as (x, y) corners.
_LETTER_R = ((0, 8), (0, 0), (3.4, 0), (4.6, 1), (4.6, 3), (3.4, 4), (0, 4), (2, 4), (4.8, 8))


def dental_phantom(shape: tuple[int, int] = _SHAPE, seed: int = 0) -> NDArray[np.float32]:
    """A clean (rows, columns) radiograph in grey levels 0..255, marked "R" at its lower left."""
    random = np.random.default_rng(seed)
    x = (np.arange(shape[1], dtype=np.float32) + 0.5) * (_WIDTH / shape[1]) - _WIDTH / 2
    y = (np.arange(shape[0], dtype=np.float32) + 0.5) * (_HEIGHT / shape[0])
    image, bone = _skull(x[None], y[:, None])
    image += 5 * _texture(shape, 9.0, random)
    _add_teeth(image, bone, x, y, random)
    struts = np.abs(_texture(shape, 0.9, random))
    image += bone * (4.5 - 5.5 * struts + 3 * _texture(shape, 2.2, random))
    _add_marker(image, x, y)
    return np.clip(ndimage.gaussian_filter(image, 0.6), 0, 255)


def noisy_dental_phantom(
    shape: tuple[int, int] = _SHAPE, seed: int = 0, sigma: float = 8.0
) -> NDArray[np.float32]:
    """`dental_phantom` at a low dose, in whole grey levels.

    The grain is a little wider than a pixel, and is `sigma` grey levels at mid-grey. It is
    stronger behind dense tissue, where fewer photons arrive.
    """
    clean = dental_phantom(shape, seed)
    white = np.random.default_rng([seed, 1]).standard_normal(shape, dtype=np.float32)
    grain = ndimage.gaussian_filter(white, 0.5)
    grain *= sigma / grain.std() * (0.7 + 0.6 * clean / 255)
    return np.clip(np.rint(clean + grain), 0, 255)


def _bite_line(x: NDArray | float) -> NDArray:
    return np.asarray(77 - 13 * np.square(x / 80) + 0.012 * x)


def _texture(shape: tuple[int, int], grain: float, random: np.random.Generator) -> NDArray:
    """A random field of about unit variance, with blobs `grain` millimetres wide."""
    cells = (round(2 * _HEIGHT / grain), round(2 * _WIDTH / grain))
    field = ndimage.gaussian_filter(random.standard_normal(cells, dtype=np.float32), 0.8)
    field /= field.std()
    for axis, length in enumerate(shape):
        place = np.linspace(0, cells[axis] - 1, length, endpoint=False, dtype=np.float32)
        before = place.astype(int)
        share = np.expand_dims(place % 1, 1 - axis)
        field = field.take(before, axis) * (1 - share) + field.take(before + 1, axis) * share
    return field


def _skull(x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
    """The jaws and their surroundings, and how much trabecular bone lies at each pixel."""
    side = np.abs(x) * (1 + 0.015 * np.sign(x))
    below_bite = y - _bite_line(x)

    def oval(x0: float, y0: float, width: float, height: float) -> NDArray:
        return (1 - np.hypot((side - x0) / width, (y - y0) / height)) * min(width, height)

    def line(distance: NDArray, width: float) -> NDArray:
        return 1 / (1 + np.square(np.square(distance / width)))

    lower_border = (119 - 19 * (side / 100) ** 2 - 9 * (side / 108) ** 12 - y) * 0.9
    outline = np.minimum(lower_border, 121 - 0.11 * y - side)
    ramus_top = 24 + 9 * np.cos(np.clip(side - 103, -16, 16) / 4)
    ramus = np.minimum(side - 87 + 14 * np.exp(-np.abs(below_bite - 9) / 9), y - ramus_top)
    mandible = np.minimum(outline, np.maximum(below_bite - CROWN_HEIGHT - 1.5, ramus))
    maxilla = np.minimum(-below_bite - CROWN_HEIGHT - 1.5, 82 - side)
    sinus, nose, orbit = oval(50, 29, 25, 16), oval(9, 22, 8, 16), oval(48, -2, 22, 13)
    air = inside(np.maximum(np.maximum(sinus, nose), orbit), 0.9)
    jaw = inside(mandible, 0.35)
    bone = np.maximum(jaw, inside(maxilla, 0.8) * (1 - 0.8 * air))

    image = 22 + 42 * inside(oval(0, 45, 140, 88), 9.0) + 46 * bone - 14 * air
    image += 30 * jaw * line(outline - 1.2, 1.8) + 10 * jaw * line(ramus, 1.5)
    image += 16 * (line(sinus, 0.6) + line(nose, 0.7) + line(orbit, 0.8))
    image += 26 * line(y - 39 + 5 * (side / 70) ** 2, 1.2) * inside(74 - side, 6.0)  # hard palate
    nerve = np.abs(y - 108 + 19 * (side / 90) ** 2 + 22 * (side / 98) ** 8)
    image += jaw * inside(side - 32, 1.5) * (7 * line(nerve - 2.2, 0.6) - 13 * line(nerve, 1.8))
    image += 16 * line(side, 17) * inside(y - 60, 25.0)  # the spine's blurred shadow
    image += 34 * inside(side - 129, 2.0) * inside(np.cos(y / 2.9) + 0.8, 0.3) * inside(y - 35, 9.0)
    return image.astype(np.float32), bone.astype(np.float32)


def _add_teeth(
    image: NDArray, bone: NDArray, x: NDArray, y: NDArray, random: np.random.Generator
) -> None:
    for side, jaw in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        edge = 0.0
        for place, tooth in enumerate(QUADRANT):
            centre = side * (edge + tooth.width / 2) * (1 - 0.02 * jaw)
            edge += tooth.width
            tilt = jaw * centre / 330 + random.normal(0, 0.035)
            bend = side * random.normal(1.0, 0.9)
            if (side, jaw, place) in _MISSING:
                continue
            top = float(_bite_line(centre)) + 0.5 * jaw
            window = (
                slice(*np.searchsorted(y, sorted((top - 3 * jaw, top + 32 * jaw)))),
                slice(*np.searchsorted(x, (centre - 17, centre + 17))),
            )
            right, down = x[None, window[1]] - centre, (y[window[0], None] - top) * jaw
            density, body = draw_tooth(
                tooth, right - tilt * down, down + tilt * right, bend, (side, jaw, place) in _FILLED
            )
            # A crown stands clear of the bone, and would otherwise look darker than its root.
            image[window] += density + 30 * body * (1 - bone[window])
            bone[window] *= 1 - 0.75 * body


def _add_marker(image: NDArray, x: NDArray, y: NDArray) -> None:
    window = slice(*np.searchsorted(y, (114, 128))), slice(*np.searchsorted(x, (-124, -112)))
    points = (x[None, window[1]] + 121) + 1j * (y[window[0], None] - 117)
    corners = [complex(*corner) for corner in _LETTER_R]
    for start, end in pairwise(corners):
        way = np.clip(((points - start) / (end - start)).real, 0, 1)
        stroke = inside(0.6 - np.abs(points - start - way * (end - start)), 0.05)
        image[window] = np.maximum(image[window], 255 * stroke)
