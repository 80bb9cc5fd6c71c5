"""Someone at the application, with mouse and keys. After each step the labels are checked."""

import time

import numpy as np
import qt
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

NAME = "NoiseAwareDenoise"
SCREEN = (1366, 768 - 40 - 30)  # less a task bar and a title bar
# A view's label: what its volume must hold. None is an image that this module did not make.
CONTENTS = {
    "Original": None,
    "Denoised": "denoised",
    "Removed": "map of removed noise",
    "Noise map": "noise map",
    "Original ADC": "ADC map",
    "Denoised ADC": "ADC map",
}


def pause(seconds=0.15):
    loop = qt.QEventLoop()
    qt.QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec_()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the module never got there"
        pause(0.02)


def labelled_views():
    """The slice widgets on screen, by the label in their title bar."""
    manager = slicer.app.layoutManager()
    widgets = [w for w in map(manager.sliceWidget, manager.sliceViewNames()) if w and w.visible]
    return {widget.sliceController().viewLabel().text: widget for widget in widgets}


def whole(volume):
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(volume)
    return browser.GetSequenceNode(volume) if browser else volume


def check_labels():
    """A view labelled Original, Denoised or Removed shows just that, and all are of one scan."""
    scans, components = set(), set()
    for title, widget in labelled_views().items():
        logic, labels = widget.sliceLogic(), title.split(" | ")
        layers = logic.GetBackgroundLayer(), logic.GetForegroundLayer()
        volumes = [layer.GetVolumeNode() for layer in layers]
        if labels[0] not in CONTENTS:
            continue
        assert not any(volumes[len(labels) :]), f"something lies over {title}"
        for label, volume in zip(labels, volumes, strict=False):
            assert volume, f"{label} is empty"
            node = whole(volume)
            content = node.GetAttribute(f"{NAME}.Content")
            assert content == CONTENTS[label], f"{label} shows {volume.GetName()}"
            if "ADC" in label:
                assert label.split()[0].lower() in node.GetName()
            scans.add(node.GetNodeReference(f"{NAME}.Input") if content else node)
            for getter in ("GetDiffusionComponent", "GetFrameComponent"):
                if hasattr(volume.GetDisplayNode(), getter):
                    components.add(getattr(volume.GetDisplayNode(), getter)())
    assert len(scans) <= 1, [scan.GetName() for scan in scans]
    assert len(components) <= 1, "the views show different volumes of the series"


def pixels(widget):
    """What a slice view has drawn, as (rows, columns) of grey with the top row first."""
    widget.sliceView().forceRender()
    grab = vtk.vtkWindowToImageFilter()
    grab.SetInput(widget.sliceView().renderWindow())
    grab.Update()
    width, height, _ = grab.GetOutput().GetDimensions()
    colours = vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars())
    # Views that share a width may differ by a pixel.
    return np.array(colours.reshape(height, width, -1)[::-1, : width // 8 * 8, 2], int)


class User:
    def __init__(self):
        qt.QCoreApplication.setAttribute(qt.Qt.AA_DontUseNativeDialogs)
        slicer.util.selectModule(NAME)
        pause()  # in which a window that was too small for the panel grows
        slicer.util.mainWindow().resize(*SCREEN)
        self.settle()

    @property
    def panel(self):
        return slicer.util.getModuleWidget(NAME).panel

    @property
    def ui(self):
        return self.panel.ui

    def settle(self):
        """Wait for all that the last step set off, but for the noise estimate."""
        pause()
        wait_until(self._rests)
        check_labels()
        width = slicer.util.mainWindow().width
        assert width <= SCREEN[0], f"the window has outgrown the screen: {width}"

    def _rests(self):
        """A run that has only just ended has yet to lay out its views."""
        was_busy = self.panel.logic.runner.busy
        pause(0.05)
        return not (was_busy or self.panel.logic.runner.busy)

    def labels(self):
        return sorted(labelled_views(), key=lambda label: sum(self._corner(label)))

    def _corner(self, label):
        corner = labelled_views()[label].mapToGlobal(qt.QPoint(0, 0))
        return corner.x(), corner.y()

    def open_module(self, name):
        slicer.util.selectModule(name)
        self.settle()

    def drag(self, widget, start, end, button=qt.Qt.LeftButton):
        """`start` and `end` are (x, y) in the widget."""
        assert widget.visible
        assert widget.enabled
        if widget.inherits("qMRMLSliceView"):
            widget = widget.findChild("QOpenGLWidget")
        steps = [(qt.QEvent.MouseButtonPress, start, button, button)]
        if start != end:
            steps.append((qt.QEvent.MouseMove, end, qt.Qt.NoButton, button))
        steps.append((qt.QEvent.MouseButtonRelease, end, button, qt.Qt.NoButton))
        for kind, place, changed, held in steps:
            event = qt.QMouseEvent(kind, qt.QPointF(*place), changed, held, qt.Qt.NoModifier)
            slicer.app.sendEvent(widget, event)
        self.settle()

    def click(self, widget):
        place = (8, widget.height // 2)
        self.drag(widget, place, place)

    def type(self, widget, text):
        """Replace the text of a box, a key at a time."""
        edit = widget if widget.inherits("QLineEdit") else widget.findChild("QLineEdit")
        receiver = edit if edit is widget else edit.parent()
        receiver.setFocus()
        edit.selectAll()
        for character in text:
            event = qt.QKeyEvent(qt.QEvent.KeyPress, ord(character), qt.Qt.NoModifier, character)
            slicer.app.sendEvent(receiver, event)
            self.settle()

    def press(self, key):
        """A shortcut. Qt looks these up only for keys that come from the window system."""
        shortcuts = slicer.util.findChildren(className="QShortcut")
        (shortcut,) = [s for s in shortcuts if s.enabled and s.key.toString() == key]
        slicer.app.sendEvent(shortcut, qt.QShortcutEvent(shortcut.key, shortcut.id()))
        self.settle()

    def slide(self, slider, value):
        assert slider.visible
        slider.value = value
        self.settle()

    def choose(self, node):
        self.ui.inputSelector.setCurrentNode(node)
        self.settle()

    def view(self, start):
        """Choose the View whose name starts so."""
        box = self.ui.viewBox
        box.currentIndex = next(n for n in range(box.count) if box.itemText(n).startswith(start))
        self.settle()

    def denoise(self, node=None):
        if node:
            self.choose(node)
        self.click(self.ui.denoiseButton)
        assert not self.panel.context.failed, self.ui.statusLabel.text
        return self.panel.result.outcome

    def load(self, path):
        self._answer(self.ui.loadButton, lambda dialog: _enter(dialog, path))
        return self.ui.inputSelector.currentNode()

    def save(self, folder, name=None, file_type=""):
        """Returns the name that the dialog held when it was accepted."""
        names = []

        def fill(dialog):
            if file_type:
                types = dialog.findChild("QComboBox", "fileTypeCombo")
                types.setFocus()
                for _ in range(types.findText(file_type, qt.Qt.MatchStartsWith)):
                    down = qt.QKeyEvent(qt.QEvent.KeyPress, qt.Qt.Key_Down, qt.Qt.NoModifier)
                    slicer.app.sendEvent(types, down)
            names.append(name or dialog.findChild("QLineEdit", "fileNameEdit").text)
            _enter(dialog, folder / names[0])

        self._answer(self.ui.saveButton, fill)
        return names[0]

    def _answer(self, button, fill):
        def look():
            dialog = slicer.app.activeModalWidget()
            if dialog and dialog.inherits("QFileDialog"):
                timer.stop()
                try:
                    fill(dialog)
                finally:
                    dialog.close()

        timer = qt.QTimer()
        timer.connect("timeout()", look)
        timer.start(50)
        self.click(button)

    def load_from_dicom_module(self, folder):
        """Import a folder of one series, and load it in the DICOM browser."""
        from DICOMLib import DICOMUtils

        database = slicer.dicomDatabase
        DICOMUtils.importDicom(str(folder), database)
        series = database.seriesForFile(str(min(f for f in folder.rglob("*") if f.is_file())))
        self.open_module("DICOM")
        browser = slicer.util.getModuleWidget("DICOM").browserWidget
        browser.warnUserIfLoadableWarningsAndProceed = lambda: True
        browser.onSeriesSelected([series])
        browser.loadCheckedLoadables()
        self.settle()
        self.open_module(NAME)
        return self.ui.inputSelector.currentNode()

    def sees(self, widget):
        """Whether all of a widget is on screen."""
        seen = widget.visibleRegion().boundingRect()
        return widget.visible and (seen.width(), seen.height()) == (widget.width, widget.height)


def _enter(dialog, path):
    dialog.findChild("QLineEdit", "fileNameEdit").text = str(path)
    dialog.accept()
