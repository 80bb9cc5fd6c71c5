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
from .display_link import DisplayLink
from .layouts import LAYOUTS, register_layouts, view_tag

PAIR, WITH_REMOVED, FADE = MODES = (
    ("Original", "Denoised"),
    ("Original", "Denoised", "Removed"),
    ("Fade",),
)


class Comparison(slicer.util.VTKObservationMixin):
    """Slicer's own links keep pan, zoom and slice in step, and a DisplayLink the rest.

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
        self._link: DisplayLink | None = None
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
        self._release()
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
        modes = {layout: mode for (mode, _), layout in LAYOUTS.items()}
        if self.outcome or not manager or manager.layout not in modes:
            return
        if outcome:
            self.open(outcome, modes[manager.layout])
        else:
            self.close()

    def close(self) -> None:
        """Return to the layout from before, unless the user has chosen another."""
        self._release()
        self._fit_later.stop()
        self.outcome, self._shown = None, {}
        manager = slicer.app.layoutManager()
        if manager and manager.layout in LAYOUTS.values():
            manager.setLayout(self._previous_layout)

    def select_volume(self, volume: int) -> None:
        assert self.outcome
        self._release()
        self.volume = volume
        index, component = self._places()[volume]
        nodes = [self.outcome.inputs[index], self.outcome.results[index]]
        if self.adc:
            nodes = self.outcome.adc
        elif self.mode == WITH_REMOVED:
            nodes.append(self.outcome.removed[index])
        self._shown = dict(zip(WITH_REMOVED, map(volumes.shown, nodes), strict=False))
        self._fill_views()

        link = self._link = DisplayLink(nodes, self._note_volume)
        if not self.adc and link.component != component:
            # An unweighted volume is several times brighter than a weighted one.
            bvals, before = self.outcome.settings.bvals, volume - component + link.component
            same_shell = bvals and abs(bvals[before] - bvals[volume]) < B0_THRESHOLD
            link.show_component(component, new_window=not same_shell)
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

    def _release(self) -> None:
        self.removeObservers()
        if self._link:
            self._link.removeObservers()
        self._link = None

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
        shown = [
            (each.GetBackgroundVolumeID(), each.GetForegroundVolumeID() or None) for each in layers
        ]
        ours = slicer.app.layoutManager().layout in LAYOUTS.values()
        if not ours or shown != [self._layers(view) for view in self.mode]:
            self.close()
            self._on_change()
