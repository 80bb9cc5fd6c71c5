"""How much grain a radiograph of an ordinary dose keeps, so that it looks even.

Bone keeps its texture and whatever grain hides in it. Beside it, tissue with no grain at all would
look waxy, and read as lost trabeculation.
"""

from torch import Tensor
from torch.nn import functional

from ..filters import box_mean, upsample
from ..networks.panoramic import CELL
from ..runtime.tiles import pad_to

_LEAST_DETAIL = 1 / 3  # sigmas, so at most a ninth of the grain's power comes back
_ORDINARY_DOSE = (0.01, 0.05)  # the `Grain.kept` of heavy noise, and of the finest everyday grain


def share_left(result: Tensor, found: Tensor, in_use: Tensor, kept: float) -> Tensor:
    """The share of what was removed that goes back, for (rows, columns) images.

    It is the `kept` of the image's `Grain`, or as much more as fills up the result's fine detail.
    A level `in_use` above the one `found` asks for a smoother result, and gets less.
    """
    low, high = _ORDINARY_DOSE
    least = _LEAST_DETAIL * min((kept - low) / (high - low), 1)
    if least <= 0:
        return result.new_tensor(kept)
    half, found, in_use = (pad_to(image[::2, ::2], CELL // 2) for image in (result, found, in_use))
    detail = (half - box_mean(half, 5)).div_(found)
    missing = (least * found / in_use).square_().sub_(detail.square_())
    missing = functional.avg_pool2d(missing[None, None], CELL // 2).clamp_(min=-1)
    share = box_mean(box_mean(missing, 3), 3).clamp_(min=kept**2).sqrt_()
    return upsample(share, CELL)[0, 0, : result.shape[0], : result.shape[1]]
