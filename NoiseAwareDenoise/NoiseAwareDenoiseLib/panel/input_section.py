"""Input: the image, its kind, the other volumes of its series, and their b-values."""

import qt
import slicer

from noise_aware_denoise import DenoiseError
from noise_aware_denoise.limits import KINDS

from .. import install
from ..logic import HAS_REREAD
from ..nodes import origin, volumes
from ..nodes.input_image import InputImage, companions, fingerprint, has_image, inspect
from ..nodes.loading import load_samples, reader_warnings
from ..nodes.volumes import Node
from ..settings import parse_bvals
from .file_dialogs import ask_what_to_load
from .section import PanelContext, Section, show_row, show_text

_WILL_REREAD = "Slicer's import lost this series' structure. Denoise will read its files again."


class InputSection(Section):
    """Chooses what is denoised.

    Attributes:
        image: What the chosen nodes hold; None if they cannot be read as one image.
    """

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.image: InputImage | None = None
        self._problem = self._bad_bvals = ""
        self._inspected: object = None
        self._reread: InputImage | None = None  # the last that was tried, so as to try it once
        self._listed: list[Node] = []
        self._typed_for: list[Node] = []  # the inputs for which the user has typed b-values
        ui = self.ui
        ui.inputSelector.setMRMLScene(slicer.mrmlScene)
        context.connect(ui.inputSelector, "currentNodeChanged(vtkMRMLNode*)", self._select)
        context.connect(ui.kindBox, "currentIndexChanged(int)", self._choose_kind)
        context.connect(ui.seriesList, "itemChanged(QListWidgetItem*)", self._choose_series)
        context.connect(ui.bvalsEdit, "textEdited(QString)", self._type_bvals)
        context.connect(ui.loadButton, "clicked()", self._load)
        context.connect(ui.sampleButton, "clicked()", self._load_samples)

    @property
    def obstacle(self) -> str:
        """Why the input cannot be denoised as it is; empty if it can."""
        return self._bad_bvals or self._problem

    def choose(self, node: Node) -> None:
        if [node] != self.choices.inputs[:1]:
            self.choices.choose_image(node)
            self.context.show_status("")

    def take_reread(self, node: Node) -> None:
        """Go on with the node that was read from the chosen image's files."""
        self.choices.replace_image(node)
        volumes.show_in_slice_views(node)
        self.context.show_status(HAS_REREAD)

    def _choose_and_show(self, node: Node) -> None:
        self.choose(node)
        if node and has_image(node):
            volumes.show_in_slice_views(node)

    def _select(self) -> None:
        self._choose_and_show(self.ui.inputSelector.currentNode())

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
        if path := ask_what_to_load(self.context.form):
            with self.context.locked():
                self.logic.start_load(path, self.context.on_success(self._loaded))

    def _loaded(self, node: Node) -> None:
        self._choose_and_show(node)
        # The reader's notes suppose that the scan suits the models, and would belie a refusal.
        notes = [] if inspect([node]).obstacle else reader_warnings(node)
        self.context.show_status("\n".join(notes))

    def _load_samples(self) -> None:
        with slicer.util.WaitCursor():
            self._choose_and_show(load_samples()[0])

    def refresh(self) -> None:
        ui, nodes, settings = self.ui, self.choices.inputs, self.choices.settings
        if self._typed_for != nodes:
            self._typed_for, self._bad_bvals = [], ""
        key = fingerprint(nodes), settings.kind, settings.bvals
        if key != self._inspected:
            self._inspected = key
            self._inspect(nodes)
        image = self.image
        if image and image.needs_rereading:
            self._start_rereading(image)
        ui.inputSelector.setCurrentNode(nodes[0] if nodes else None)
        ui.kindBox.setItemText(0, _detected(image) if image else "Detected from the image")
        ui.kindBox.currentIndex = (None, *KINDS).index(settings.kind)
        ui.kindBox.enabled = bool(nodes)

        may_be_series = image is not None and image.kind != "panoramic"
        self._list(companions(nodes[0]) if may_be_series or len(nodes) > 1 else [], nodes[1:])
        show_row(bool(self._listed), ui.seriesCaption, ui.seriesList)
        show_row(image is not None and image.kind == "dwi", ui.bvalsCaption, ui.bvalsEdit)
        bvals = settings.bvals or (image.bvals if image else None) or []
        text = ", ".join(f"{round(b, 1):g}" for b in bvals)
        if not self._typed_for and ui.bvalsEdit.text != text:
            ui.bvalsEdit.text = text
            ui.bvalsEdit.cursorPosition = 0
        show_text(ui.inputNote, _note(image) if image else "")

    def _inspect(self, nodes: list[Node]) -> None:
        self.image, self._problem = None, ""
        try:
            if not nodes:
                raise DenoiseError("Choose an image, or click Load or Samples.")
            self.image = inspect(nodes, self.choices.settings.kind, self.choices.settings.bvals)
            self.image.require_usable()
        except DenoiseError as error:
            self._problem = str(error)

    def _start_rereading(self, image: InputImage) -> None:
        """Unasked, if nothing has to be installed for it."""
        if image is self._reread or not self.context.entered or self.logic.runner.busy:
            return
        self._reread = image
        if install.ready(install.for_reading(origin.main_file(image.nodes[0]))):
            on_end = self.context.on_success(self.take_reread)
            self.logic.start_reread(image, self.choices.settings.kind, on_end)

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


def _detected(image: InputImage) -> str:
    grid = volumes.frames(image.nodes[0])[0].GetImageData().GetDimensions()
    size = " \N{MULTIPLICATION SIGN} ".join(str(n) for n in (*grid, image.count) if n > 1)
    return f"{image.detected.capitalize() or 'Not detected'}, {size}"


def _note(image: InputImage) -> str:
    if image.needs_rereading:
        return _WILL_REREAD
    names = ", ".join(node.GetName() for node in image.nodes)
    return f"The b-values are for, in order: {names}" if len(image.nodes) > 1 else ""
