"""One node of an input: what it, its attributes and its files say about it."""

from pathlib import Path
from typing import Any

from noise_aware_denoise.files.record import find_record
from noise_aware_denoise.files.sidecars import find_table
from noise_aware_denoise.suitability import RADIOGRAPHY, HeaderInfo, Verdict, assess, is_colour

from ..settings import from_stored
from . import origin, volumes
from .gradients import bvals_in_headers, bvals_in_name, table_of
from .loading import VERDICT, reader_warnings
from .placement import CONTENT, DENOISED
from .volumes import Node

_PICTURE_FORMATS = ("png", "tiff", "jpeg", "bmp")
_NOT_SCALARS = "Its voxels are tensors or vectors. Choose the scan that it came from."
_STACKED_PICTURES = (
    "Slicer has stacked several pictures into one volume, as it does with numbered names or one "
    "DICOM series. Click Load and choose the one that you want."
)


class NodeInfo:
    """A node's `count` of volumes, its `bvals` and `bvecs` if any, and the `verdict` on it.

    Attributes:
        warnings: What this module's reader said of its files.
        is_scrambled: Whether Slicer's importer left slices tiled, or volumes in one stack.
        may_lack_table: Whether its files may have a gradient table that Slicer's importer dropped.
    """

    def __init__(self, node: Node) -> None:
        self.node, self._path = node, origin.main_file(node)
        frames, header = volumes.frames(node), origin.dicom_header(self._path)
        self.count = sum(map(volumes.volume_count, frames))
        self.bvals, self.bvecs = table_of(node, self.count)
        if self.bvals is None and self.count == len(frames):
            self.bvals = bvals_in_headers(frames)
        self.verdict = self._judge(frames, header)
        self.warnings = reader_warnings(node)

        by_slicer = not node.GetAttribute(origin.LOADED_FROM) and not self.verdict.final
        grid = frames[0].GetImageData().GetDimensions()
        # Another grid means that the node was cropped or resampled, and is no longer its files'.
        mr_grid = header.get("Modality"), header.get("Columns"), header.get("Rows")
        imported_mr = by_slicer and mr_grid == ("MR", *grid[:2])
        is_tiled = len(origin.first_slices(self._path)) > 1  # a mosaic, a grid or enhanced MR
        self.is_scrambled = imported_mr and (is_tiled or self._repeats_slices(header))
        if imported_mr:  # its b-values, if it has any, are raw tags that may mislead
            self.may_lack_table = self.count > 1 and self.bvecs is None
        else:
            self.may_lack_table = by_slicer and self.bvals is None and self._has_bval_file()
        if self.bvals is None and self.count == 1:  # too weak a sign to judge the kind by
            self.bvals = bvals_in_name(node)

        # This program signs its files, and Slicer keeps a NRRD's keys as attributes.
        attributes = map(node.GetAttribute, node.GetAttributeNames())
        signed = any(map(find_record, (header.get("DerivationDescription"), *attributes)))
        self.was_denoised = signed or node.GetAttribute(CONTENT) == DENOISED

    def _judge(self, frames: list[Node], header: Any) -> Verdict:
        first, content = frames[0], self.node.GetAttribute(CONTENT)
        if stored := self.node.GetAttribute(VERDICT):
            return from_stored(Verdict, stored)
        if first.IsA("vtkMRMLDiffusionTensorVolumeNode"):
            return Verdict(None, _NOT_SCALARS, refused=True, final=True)
        block, grid = volumes.voxels(first), first.GetImageData().GetDimensions()
        if len(frames) > 1 and block.shape[3] > 1:
            return Verdict(None, _NOT_SCALARS, refused=True, final=True)
        if content and content != DENOISED:
            return Verdict(None, f"This is a computed map ({content}).", refused=True)
        modality = str(header.get("Modality") or "")
        from_pictures = (
            modality in RADIOGRAPHY or origin.file_format(self._path) in _PICTURE_FORMATS
        )
        if from_pictures and grid[2] > 1 and len(origin.recorded_files(self.node, 2)) > 1:
            return Verdict(None, _STACKED_PICTURES, refused=True)
        stated = header.get("ImageType") or ()
        info = HeaderInfo(
            (*grid, self.count) if self.count > 1 else grid,
            modality=modality,
            image_type=(stated,) if isinstance(stated, str) else tuple(stated),
            name=self.node.GetName() or "",
            has_bvals=any(self.bvals or ()),
            spacing=first.GetSpacing(),
            is_label=bool(first.IsA("vtkMRMLLabelMapVolumeNode")),
            is_colour=volumes.is_picture(first) and is_colour(block),
        )
        return assess(info, block[..., 0].T)

    def _repeats_slices(self, header: Any) -> bool:
        """Whether one volume was made of several. The importer sorts slices by position."""
        files = origin.recorded_files(self.node, 2)
        if self.count > 1 or len(files) < 2:
            return False
        position = header.get("ImagePositionPatient")
        return position == origin.dicom_header(Path(files[1])).get("ImagePositionPatient")

    def _has_bval_file(self) -> bool:
        if origin.file_format(self._path) != "nifti" or self.node.GetModifiedSinceRead():
            return False
        return self._path is not None and find_table(self._path, "bval") is not None
