"""The original and the result in linked, labelled views."""

from collections.abc import Callable
from typing import Any

import slicer
import vtk

from noise_aware_denoise import DenoiseError
from noise_aware_denoise.limits import B0_THRESHOLD

from ..nodes import volumes
from ..nodes.volumes import Node
from ..outcome import Outcome
from ..timers import single_shot
from . import framing
from .layouts import LAYOUTS, register_layouts, view_tag

PAIR, WITH_REMOVED, FADE = MODES = (
    ("Original", "Denoised"),
    ("Original", "Denoised", "Removed"),
    ("Fade",),
)
# Display node class: what it calls the volume of a series that it shows.
_COMPONENTS = {
    "vtkMRMLDiffusionWeightedVolumeDisplayNode": "DiffusionComponent",
    "vtkMRMLMultiVolumeDisplayNode": "FrameComponent",
}


class Comparison(slicer.util.VTKObservationMixin):
    """Slicer's own links keep pan, zoom and slice in step; this adds the window and the volume.

    Attributes:
        outcome: What is being compared; None while the comparison is closed.
        volume: Which volume of a series is shown.
        fade: In the single view, 0 is the original and 1 the result.
    """

    def __init__(self, on_change: Callable[[], None]) -> None:
        super().__init__()
        self.outcome: Outcome | None = None
        self.mode: tuple[str, ...] = PAIR
        self.adc = False
        self.volume = 0
        self.fade = 0.5
        self._on_change = on_change
        self._previous_layout = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
        self._shown: dict[str, Node] = {}
        self._copying = False
        self._pose: framing.Pose | None = None
        # A view gets its size from the event loop, and can be fitted only then.
        self._fit_later = single_shot(50, self._fit)
        self._check_later = single_shot(0, self._check)

    def open(self, outcome: Outcome, mode: tuple[str, ...] | None = None) -> None:
        """Show an outcome. Another result on the same image keeps the user's zoom and slice."""
        manager = slicer.app.layoutManager()
        if not manager:
            raise DenoiseError("Slicer has no main window to compare the images in.")
        mode = mode or self.mode
        radiograph = outcome.settings.kind == "panoramic"
        layout = LAYOUTS[mode, radiograph and framing.is_wide(volumes.shown(outcome.inputs[0]))]
        same_image = self.outcome is not None and self.outcome.inputs == outcome.inputs
        refit = manager.layout != layout or not same_image
        self.removeObservers()
        if not same_image:
            weighted = [b >= B0_THRESHOLD for b in outcome.settings.bvals or ()]
            self.volume = weighted.index(True) if any(weighted) else 0
            self._pose = None
        elif refit and not self._fit_later.active:
            self._pose = framing.Pose.lift(self._logics()[0])
        self.outcome, self.mode = outcome, mode
        self.adc = self.adc and bool(outcome.adc) and mode != WITH_REMOVED
        if mode == WITH_REMOVED:
            outcome.add_removed()

        register_layouts()
        if manager.layout not in LAYOUTS.values():
            self._previous_layout = manager.layout
        manager.setLayout(layout)
        self.select_volume(self.volume)
        if refit:
            self._fit()
            self._fit_later.start()

    def resume(self, outcome: Outcome | None) -> None:
        """Take up a comparison that a scene was saved in."""
        manager = slicer.app.layoutManager()
        for (mode, _), layout in LAYOUTS.items():
            if outcome and not self.outcome and manager and manager.layout == layout:
                self.open(outcome, mode)

    def close(self) -> None:
        """Return to the layout from before, unless the user has chosen another."""
        self.removeObservers()
        self._fit_later.stop()
        self.outcome, self._shown = None, {}
        manager = slicer.app.layoutManager()
        if manager and manager.layout in LAYOUTS.values():
            manager.setLayout(self._previous_layout)

    def select_volume(self, volume: int) -> None:
        assert self.outcome
        self.removeObservers()
        self.volume = volume
        index, component = self._places()[volume]
        nodes = [self.outcome.inputs[index], self.outcome.results[index]]
        if self.adc:
            nodes = self.outcome.adc
        elif self.mode == WITH_REMOVED:
            nodes.append(self.outcome.removed[index])
        self._shown = dict(zip(WITH_REMOVED, map(volumes.shown, nodes), strict=False))
        self._fill_views()

        displays = self._displays()
        if name := _COMPONENTS.get(displays[0].GetClassName()):
            getattr(displays[0], f"Set{name}")(component)
        elif nodes[0].IsA(volumes.SEQUENCE):
            browser = volumes.browser_of(nodes[0])
            browser.SetSelectedItemNumber(component)
            self.addObserver(browser, vtk.vtkCommand.ModifiedEvent, self._follow_browser)
        self._copy_display(displays[0])
        for display in displays:
            self.addObserver(display, vtk.vtkCommand.ModifiedEvent, self._copy_display)
        layout = slicer.app.layoutManager().layoutLogic().GetLayoutNode()
        for node in (layout, *(logic.GetSliceCompositeNode() for logic in self._logics())):
            self.addObserver(node, vtk.vtkCommand.ModifiedEvent, self._check_soon)

    def set_fade(self, fade: float) -> None:
        self.fade = fade
        if self.outcome and self.mode == FADE:
            self._logics()[0].GetSliceCompositeNode().SetForegroundOpacity(fade)

    @property
    def volume_count(self) -> int:
        return len(self._places()) if self.outcome and self.outcome.intact else 0

    def _places(self) -> list[tuple[int, int]]:
        """For each volume of the series: which node holds it, and where in that node."""
        assert self.outcome
        return [
            (index, component)
            for index, node in enumerate(self.outcome.results)
            for component in range(sum(block.shape[3] for block in volumes.blocks([node])))
        ]

    def _logics(self) -> list[Any]:
        manager = slicer.app.layoutManager()
        return [manager.sliceWidget(view_tag(view)).sliceLogic() for view in self.mode]

    def _displays(self) -> list[Node]:
        return [node.GetDisplayNode() for node in self._shown.values()]

    def _layers(self, view: str) -> tuple[str, str | None]:
        if view == "Fade":
            return self._shown["Original"].GetID(), self._shown["Denoised"].GetID()
        return self._shown[view].GetID(), None

    def _fill_views(self) -> None:
        for view, logic in zip(self.mode, self._logics(), strict=True):
            layers = logic.GetSliceCompositeNode()
            background, foreground = self._layers(view)
            layers.SetBackgroundVolumeID(background)
            layers.SetForegroundVolumeID(foreground)
            layers.SetLabelVolumeID(None)
            layers.SetForegroundOpacity(self.fade if foreground else 0)
            layers.SetLinkedControl(True)
            layers.SetHotLinkedControl(True)

    def _fit(self) -> None:
        assert self.outcome
        if not self.outcome.intact:
            return
        radiograph = self.outcome.settings.kind == "panoramic"
        face = framing.face_radiograph if radiograph else framing.face_slices
        for logic in self._logics():
            if self._pose:
                self._pose.apply(logic)
            else:
                face(logic.GetSliceNode(), self._shown["Original"])
                logic.FitSliceToAll()
                logic.SnapSliceOffsetToIJK()

    def _copy_display(self, source: Node, _event: str = "") -> None:
        displays = self._displays()
        if self._copying or not all(displays):
            return
        self._copying = True
        try:
            if name := _COMPONENTS.get(source.GetClassName()):
                component = getattr(source, f"Get{name}")()
                for display in displays:
                    getattr(display, f"Set{name}")(component)
                self._note_volume(component)
            # What was removed is far fainter than the image, and keeps a window of its own.
            if source in displays[:2] and all(map(_has_window, displays[:2])):
                window = source.GetWindow(), source.GetLevel()
                for display in displays[:2]:
                    if (display.GetWindow(), display.GetLevel()) != window:
                        display.AutoWindowLevelOff()
                        display.SetWindowLevel(*window)
        finally:
            self._copying = False

    def _follow_browser(self, browser: Node, _event: str) -> None:
        self._note_volume(browser.GetSelectedItemNumber())

    def _note_volume(self, volume: int) -> None:
        if volume != self.volume:
            self.volume = volume
            self._on_change()

    def _check_soon(self, _node: Node, _event: str) -> None:
        self._check_later.start()

    def _check(self) -> None:
        """Close when a view no longer shows what its label says, or the layout has changed."""
        if not self.outcome:
            return
        layers = [logic.GetSliceCompositeNode() for logic in self._logics()]
        shown = [(each.GetBackgroundVolumeID(), each.GetForegroundVolumeID()) for each in layers]
        ours = slicer.app.layoutManager().layout in LAYOUTS.values()
        if not ours or shown != [self._layers(view) for view in self.mode]:
            self.close()
            self._on_change()


def _has_window(display: Node) -> bool:
    return bool(display.IsA("vtkMRMLScalarVolumeDisplayNode"))
