"""Input: the image, its kind, the other volumes of its series, and their b-values."""

from typing import TYPE_CHECKING

import qt
import slicer

from noise_aware_denoise import DenoiseError
from noise_aware_denoise.limits import KINDS

from ..jobs import Job
from ..nodes import volumes
from ..nodes.loading import load_samples
from ..nodes.source import Source, companions, fingerprint, inspect
from ..nodes.volumes import Node
from ..settings import parse_bvals
from .section import Section, show_row, show_text

if TYPE_CHECKING:
    from .panel import Panel

_KIND_NAMES = {"panoramic": "Panoramic radiograph", "dwi": "Diffusion MRI"}
_FILTERS = "Diffusion scans (*.nii *.nii.gz *.nrrd *.nhdr);;DICOM, any one file of the series (*)"


class InputSection(Section):
    """Chooses what is denoised.

    Attributes:
        source: What the chosen nodes hold; None if they cannot be read as one image.
        problem: Why the input cannot be denoised as it is; empty if it can.
    """

    def __init__(self, panel: "Panel") -> None:
        super().__init__(panel)
        self.source: Source | None = None
        self.problem = ""
        self._inspected: object = None
        self._image: Node = None
        self._listed: list[Node] = []
        self._bad_bvals = ""
        self._typed_for: list[Node] = []  # the inputs for which the user has typed b-values
        ui = self.ui
        ui.inputSelector.setMRMLScene(slicer.mrmlScene)
        panel.on(ui.inputSelector, "currentNodeChanged(vtkMRMLNode*)", self._select)
        panel.on(ui.kindBox, "currentIndexChanged(int)", self._choose_kind)
        panel.on(ui.seriesList, "itemChanged(QListWidgetItem*)", self._choose_series)
        panel.on(ui.bvalsEdit, "textEdited(QString)", self._type_bvals)
        panel.on(ui.loadButton, "clicked()", self._load)
        panel.on(ui.sampleButton, "clicked()", self._load_samples)

    def choose(self, node: Node) -> None:
        if [node] != self.choices.inputs[:1]:
            self.choices.choose_image(node)
            self.panel.forget_status()

    def _select(self) -> None:
        # When the image is deleted, the selector moves to a neighbour that nobody chose.
        if self._image is None or volumes.in_scene(self._image):
            self.choose(self.ui.inputSelector.currentNode())

    def _choose_kind(self) -> None:
        kind = (None, *KINDS)[self.ui.kindBox.currentIndex]
        self.choices.change(kind=kind)
        if kind == "panoramic":
            self.choices.choose_series([])

    def _choose_series(self) -> None:
        ticks = [self.ui.seriesList.item(row).checkState() for row in range(len(self._listed))]
        ticked = zip(self._listed, ticks, strict=True)
        self.choices.choose_series([node for node, tick in ticked if tick == qt.Qt.Checked])

    def _type_bvals(self) -> None:
        self._typed_for, self._bad_bvals = self.choices.inputs, ""
        try:
            self.choices.change(bvals=parse_bvals(self.ui.bvalsEdit.text))
        except DenoiseError as error:
            self._bad_bvals = str(error)

    def _load(self) -> None:
        path = qt.QFileDialog.getOpenFileName(self.panel.form, "Load diffusion", "", _FILTERS)
        if path:
            with self.panel.locked():
                self.panel.logic.start_load(path, self.panel.follower(self._loaded))

    def _loaded(self, job: Job) -> None:
        self.choose(job.value)

    def _load_samples(self) -> None:
        with slicer.util.WaitCursor():
            self.choose(load_samples()[0])

    def refresh(self) -> None:
        ui, nodes, settings = self.ui, self.choices.inputs, self.choices.settings
        if self._typed_for != nodes:
            self._typed_for, self._bad_bvals = [], ""
        key = fingerprint(nodes), settings.kind, settings.bvals
        if key != self._inspected:
            self._inspected = key
            self._inspect(nodes)
        source = self.source
        self._image = nodes[0] if nodes else None
        ui.inputSelector.setCurrentNode(self._image)
        detected = _KIND_NAMES.get(source.detected or "") if source else None
        undetected = "Not detected" if nodes else "Detected from the image"
        ui.kindBox.setItemText(0, f"Detected: {detected}" if detected else undetected)
        ui.kindBox.currentIndex = (None, *KINDS).index(settings.kind)
        ui.kindBox.enabled = bool(nodes)

        may_be_series = source is not None and source.kind != "panoramic"
        self._list(companions(nodes[0]) if may_be_series or len(nodes) > 1 else [], nodes[1:])
        show_row(bool(self._listed), ui.seriesCaption, ui.seriesList)
        show_row(source is not None and source.kind == "dwi", ui.bvalsCaption, ui.bvalsEdit)
        bvals = settings.bvals or (source.bvals if source else None) or []
        text = ", ".join(f"{round(b, 1):g}" for b in bvals)
        if not self._typed_for and ui.bvalsEdit.text != text:
            ui.bvalsEdit.text = text
            ui.bvalsEdit.cursorPosition = 0
        note = _describe(source) if source else ""
        if self._listed and len(nodes) == 1:
            note += " Tick any others of the same exam."
        show_text(ui.inputNote, note)

    @property
    def obstacle(self) -> str:
        return self._bad_bvals or self.problem

    def _inspect(self, nodes: list[Node]) -> None:
        self.source, self.problem = None, ""
        try:
            if not nodes:
                raise DenoiseError("Choose an image, or click Load samples.")
            self.source = inspect(nodes, self.choices.settings.kind, self.choices.settings.bvals)
            self.source.require_usable()
        except DenoiseError as error:
            self.problem = str(error)

    def _list(self, nodes: list[Node], ticked: list[Node]) -> None:
        widget = self.ui.seriesList
        if nodes != self._listed:
            self._listed = nodes
            widget.clear()
            for _ in nodes:
                widget.addItem("")
        for row, node in enumerate(nodes):
            widget.item(row).setText(node.GetName())
            widget.item(row).setCheckState(qt.Qt.Checked if node in ticked else qt.Qt.Unchecked)


def _describe(source: Source) -> str:
    size = volumes.frames(source.nodes[0])[0].GetImageData().GetDimensions()
    text = " \N{MULTIPLICATION SIGN} ".join(str(length) for length in size if length > 1)
    if source.kind == "panoramic":
        return f"{text} pixels."
    if len(source.nodes) > 1:
        names = "\n".join(node.GetName() for node in source.nodes)
        return f"{text} voxels. The b-values are for, in order:\n{names}"
    if source.count == 1:
        return f"{text} voxels, one volume."
    directions = "with" if source.bvecs else "without"
    return f"{text} voxels, {source.count} volumes, {directions} directions."
