"""The b-values that a node carries, wherever Slicer's loaders have put them."""

import re
from contextlib import suppress
from typing import Any

from vtk.util.numpy_support import vtk_to_numpy

from noise_aware_denoise import DenoiseError

from ..settings import parse_bvals
from .volumes import DWI, Node

_B_IN_NAME = re.compile(r"(?<![a-z\d])b[ _=-]?(\d{1,5})(?![\d.])", re.IGNORECASE)


def table_of(node: Node, count: int) -> tuple[list[float] | None, list[list[float]] | None]:
    """The b-values and directions of a node's `count` volumes, each None if it has none."""
    if node.GetClassName() == DWI and node.GetNumberOfGradients() == count:
        directions = vtk_to_numpy(node.GetDiffusionGradients())
        return vtk_to_numpy(node.GetBValues()).ravel().tolist(), directions.tolist()
    attributes = {name: node.GetAttribute(name) for name in node.GetAttributeNames()}
    with suppress(DenoiseError, ValueError):  # a table that does not fit is no table
        if "DWMRI_b-value" in attributes:  # a diffusion NRRD that was loaded as a sequence
            from noise_aware_denoise.files.nrrd_table import read_table

            if table := read_table(attributes, count):
                return table[0].tolist(), table[1].tolist()
        if attributes.get("MultiVolume.FrameIdentifyingDICOMTagName", "").endswith(".B-value"):
            labels = parse_bvals(attributes.get("MultiVolume.FrameLabels", ""))
            if labels and len(labels) == count:
                return labels, None
    return None, None


def b_value_of(volume: Node, header: Any) -> float | None:
    """A lone volume's b-value, from its DICOM header or a name such as "trace b1000"."""
    if (stated := header.get("DiffusionBValue")) is not None:
        return float(stated)
    named = _B_IN_NAME.findall(volume.GetName() or "")
    return float(named[0]) if len(named) == 1 else None
