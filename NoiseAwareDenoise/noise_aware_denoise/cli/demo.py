"""The `demo` command: two generated scans, denoised and drawn."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from .. import phantoms
from ..engine import denoise
from ..files.outputs import Output, check_outputs
from ..files.publishing import publish
from ..report.layers import comparison

_PANEL, _GAP, _CAPTION = 560, 12, 36
_MARK = "NoiseAwareDenoise demo"


def main(options: Namespace) -> int:
    output = Output(options.folder / "demo.png")
    check_outputs([output], [], options.force or _is_earlier_demo(output.place))

    clean, noisy = phantoms.dental_phantom(), phantoms.noisy_dental_phantom()
    image = denoise(noisy, "panoramic", device=options.device).image
    rows = [_row("Dental panoramic phantom", noisy, image, _psnr(clean, noisy, image, 255))]

    truth, series = phantoms.diffusion_phantom(), phantoms.noisy_diffusion_phantom()
    image = denoise(
        series.signal, "dwi", bvals=series.bvals, spacing=series.spacing, device=options.device
    ).image
    weighted = truth.bvals > 0
    head = [array[truth.brain][:, weighted] for array in (truth.signal, series.signal, image)]
    place = np.s_[:, ::-1, image.shape[2] // 2, int(series.bvals.argmax())]
    scores = _psnr(head[0], head[1], head[2], float(head[0].max()))
    rows.append(_row("Diffusion MRI phantom", series.signal[place].T, image[place].T, scores))

    picture, info = Image.fromarray(np.concatenate(rows)), PngImagePlugin.PngInfo()
    info.add_text("Title", _MARK)
    force = options.force or _is_earlier_demo(output.place)
    publish([(output, lambda path: picture.save(path, pnginfo=info))], force=force)
    print(f"Wrote {output.path}: before, after, and the noise that was removed.")
    return 0


def _is_earlier_demo(path: Path) -> bool:
    try:
        with Image.open(path) as picture:
            return picture.info.get("Title") == _MARK
    except OSError:
        return False


def _psnr(clean: NDArray, noisy: NDArray, denoised: NDArray, peak: float) -> list[float]:
    return [10 * np.log10(peak**2 / np.mean((image - clean) ** 2)) for image in (noisy, denoised)]


def _row(name: str, before: NDArray, after: NDArray, scores: list[float]) -> NDArray:
    print(f"{name}: PSNR {scores[0]:.1f} dB before, {scores[1]:.1f} dB after")
    captions = [f"{name}: PSNR {scores[0]:.1f} dB", f"Denoised: PSNR {scores[1]:.1f} dB", "Removed"]
    # Shrinking a radiograph would average its noise away, so its middle is shown at full size.
    top, left = (max(0, (size - _PANEL) // 2) for size in before.shape)
    crop = np.s_[top : top + _PANEL, left : left + _PANEL]
    height = round(_PANEL * before[crop].shape[0] / before[crop].shape[1])
    row = Image.new("L", (3 * (_PANEL + _GAP) + _GAP, height + _CAPTION + _GAP), 24)
    for index, layer in enumerate(comparison(before[crop], after[crop])):
        x = _GAP + index * (_PANEL + _GAP)
        panel = Image.fromarray(layer.pixels).resize((_PANEL, height), Image.Resampling.NEAREST)
        row.paste(panel, (x, _CAPTION))
        ImageDraw.Draw(row).text((x, 8), captions[index], 240, ImageFont.load_default(20))
    return np.asarray(row)
