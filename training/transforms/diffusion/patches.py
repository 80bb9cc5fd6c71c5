"""Clean patches of diffusion series, on any protocol."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from noise_aware_denoise.diffusion.tensor import tensor_terms
from noise_aware_denoise.errors import DenoiseError
from training.data.scans import PreparedScan
from training.transforms.base import Batch, RandBatchSource, Sampler

from .anatomy import Anatomy, Form, PlacedAnatomy, anatomies_of
from .protocol import PROTOCOL, Protocol
from .tensors import ISOTROPIC, even_directions, made_up_head

_MADE_UP_HEADS = 96
_THERMAL_SHARE = 0.7  # of a level measured with no network, which takes in anatomy and motion too


class RandSeriesPatchd(RandBatchSource):
    """Cuts (N, V, slices, rows, columns) patches on the batch's "protocol".

    Also adds, for each example, a mask of the "body", the "reference_sigma" of the noise that the
    patch already has, the "unfiltered_sigma" of the part that still looks like noise, the "zoom" of
    its slices, and whether it "is_synthetic": made from tensors.

    Args:
        size: The slices, rows and columns of a patch.
        real_share: The share cut from the real series, where the protocol allows.
        made_up_share: The share cut from made-up heads. Tensors of real scans give the rest.
        cleaned_share: The share of the real ones that were cleaned of their own noise first. It is
            halved for several directions, since cleaning also takes some of their differences.
    """

    spatial_dims = 3

    def __init__(
        self,
        key: str,
        scans: Sequence[PreparedScan],
        device: torch.device,
        size: tuple[int, int, int],
        real_share: float,
        made_up_share: float,
        cleaned_share: float,
    ) -> None:
        super().__init__(key, device)
        self.size, self.real_share, self.made_up_share = size, real_share, made_up_share
        self.cleaned_share = cleaned_share
        real = [anatomy for scan in scans for anatomy in anatomies_of(scan)]
        if not real:
            raise DenoiseError(
                "No series can serve as a reference. Give series with unweighted volumes "
                "and a shell of 6 or more directions."
            )
        rng = np.random.default_rng(len(scans))
        made_up = [Anatomy(made_up_head(rng), Form.TENSOR) for _ in range(_MADE_UP_HEADS)]
        self.anatomies, self.made_up = (
            [each.on(device) for each in some] for some in (real, made_up)
        )

    def generate(self, batch: Batch, random: Sampler) -> Batch:
        protocol, rng = batch[PROTOCOL], random.host
        slices, *plane = (1, *self.size[1:]) if protocol.is_flat else self.size
        patches, unweighted, rows = [], [], []
        for anatomy in self._choose(random.size, protocol, rng):
            # Scanners enlarge their slices by zero-filling, above all in short clinical exams.
            is_zoomed = rng.random() < (0.2 if protocol.volumes <= 4 else 0.1)
            zoom = rng.uniform(1.2, 2.2) if is_zoomed else 1
            maps = anatomy.crop((slices, *(round(side / zoom) for side in plane)), rng)
            is_tensor = anatomy.form is Form.TENSOR
            volumes = (self._synthesise if is_tensor else self._pick_volumes)(maps, protocol, rng)
            patches.append(_enlarged(volumes, plane))
            unweighted.append(_enlarged(maps[:1], plane))
            unfiltered = _THERMAL_SHARE * anatomy.noise * (anatomy.form is Form.ACQUIRED)
            rows.append([anatomy.noise, unfiltered, zoom, anatomy.brightness, is_tensor])
        columns = self._tensor(np.array(rows)).T[..., None, None, None, None]
        sigma, unfiltered_sigma, zoom, brightness, is_synthetic = columns
        return {
            self.keys[0]: torch.stack(patches),
            "body": torch.stack(unweighted) > 0.25 * brightness,
            "reference_sigma": sigma,
            "unfiltered_sigma": unfiltered_sigma,
            "zoom": zoom,
            "is_synthetic": is_synthetic > 0,
        }

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32)).to(self.device, non_blocking=True)

    def _choose(
        self, count: int, protocol: Protocol, rng: np.random.Generator
    ) -> list[PlacedAnatomy]:
        """Where a form has no anatomy that suits the protocol, fitted tensors take its share."""
        deep = [each for each in self.anatomies if protocol.is_flat or each.maps.shape[1] > 1]
        pool = self.made_up + deep
        is_one_shell = protocol.unweighted <= 1 and len(protocol.shells) == 1
        cleaned = self.cleaned_share if protocol.shells == (1,) else self.cleaned_share / 2
        totals = {
            Form.ACQUIRED: self.real_share * (1 - cleaned),
            Form.CLEANED: self.real_share * cleaned,
        }
        shares = np.zeros(len(pool))
        for form in Form:
            own = [
                each.share
                * (each.form is form)
                * (form is Form.TENSOR or (is_one_shell and len(each.maps) > protocol.shells[0]))
                for each in deep
            ]
            total = totals.get(form, max(0, 1 - self.made_up_share - shares.sum()))
            shares[len(self.made_up) :] += total * np.array(own) / (sum(own) or 1)
        shares[: len(self.made_up)] = max(0, 1 - shares.sum()) / len(self.made_up)
        return [pool[index] for index in rng.choice(len(pool), count, p=shares / shares.sum())]

    def _pick_volumes(self, maps: Tensor, protocol: Protocol, rng: np.random.Generator) -> Tensor:
        chosen = 1 + rng.permutation(len(maps) - 1)[: protocol.shells[0]]
        if protocol.volumes == 1 and rng.random() < 0.3:
            return maps[:1]
        weighted = maps[self._tensor(chosen).long()]
        if protocol.shells == (1,) and rng.random() < 0.3:  # a trace image
            weighted = maps[1:].mean(0, keepdim=True)
        elif rng.random() < 0.5:  # more or less contrast between directions, as at another b
            mean = maps[1:].mean(0) + 1e-6
            weighted = mean * (weighted / mean) ** rng.uniform(0.7, 1.35)
        return torch.cat([maps[: protocol.unweighted] * rng.uniform(0.6, 1.6), weighted])

    def _synthesise(self, maps: Tensor, protocol: Protocol, rng: np.random.Generator) -> Tensor:
        """Two crossing populations, each with a gamma distribution of diffusivities."""
        bvals = _bvalues(protocol, rng)
        directions = np.concatenate(
            [even_directions(n, rng) for n in (protocol.unweighted, *protocol.shells)]
        )
        turned = directions @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
        is_trace = rng.random() < (0.9 if protocol.is_ivim else 0.6 * (protocol.shells[0] == 1))
        anisotropy = 0 if is_trace else rng.uniform(0.5, 1.4)
        terms = np.stack([tensor_terms(directions), tensor_terms(turned)])
        terms = ISOTROPIC / 3 + anisotropy * (terms - ISOTROPIC / 3)
        weights = self._tensor(terms * bvals[:, None])
        decay = (weights @ maps[1:].flatten(1)).unflatten(2, maps.shape[1:]).clamp_(min=0)
        spread = 10 ** rng.uniform(0.3, 1.7)
        first, second = (1 + decay / spread) ** -spread
        share = torch.sin(maps[1] * rng.uniform(1, 6) + rng.uniform(0, 6)).clamp_(min=0)
        if protocol.is_ivim:  # the second population is blood (Le Bihan et al., Radiology 1988)
            second = torch.exp(-rng.uniform(10, 80) * decay[1])
        return maps[0] * torch.lerp(first, second, share * rng.uniform(0, 0.5))


def _enlarged(volumes: Tensor, plane: list[int]) -> Tensor:
    if list(volumes.shape[2:]) == plane:
        return volumes
    return functional.interpolate(volumes, plane, mode="bicubic").clamp_(min=0)


def _bvalues(protocol: Protocol, rng: np.random.Generator) -> np.ndarray:
    """In ms/um^2, for each volume."""
    count = len(protocol.shells)
    highest = rng.uniform(0.6, 3.2) if count == 1 else rng.uniform(1.5, 4)
    if protocol.is_ivim or (protocol.volumes <= 4 and rng.random() < 0.6):
        highest = rng.uniform(0 if protocol.volumes == 1 else 0.6, 1.2)
    steps = (np.arange(count + 1) / count) ** (2.5 if protocol.is_ivim else 1)
    return np.repeat(highest * steps, [protocol.unweighted, *protocol.shells])
