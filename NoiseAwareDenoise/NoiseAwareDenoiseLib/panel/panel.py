"""The panel: its sections, the Denoise button, and following the scene."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import slicer
import vtk

from ..logic import Logic
from ..nodes.placement import CONTENT
from ..nodes.volumes import Node, whole
from ..outcome import Outcome
from ..timers import single_shot
from ..views.comparison import Comparison, View
from .choices import Choices
from .input_section import InputSection
from .model_section import ModelSection
from .noise_section import NoiseSection
from .previewer import Previewer
from .result_section import ResultSection
from .section import PanelContext, show_text


class Panel(slicer.util.VTKObservationMixin):
    """Each action of the user's ends in one `refresh` of the whole panel."""

    def __init__(self, form: Any, logic: Logic, parameter_node: Callable[[], Node]) -> None:
        super().__init__()
        self.form, self.logic, self.choices = form, logic, Choices(parameter_node)
        self.context = context = PanelContext(form, logic, self.choices, self.refresh)
        self.ui = context.ui
        self._refresh_later = single_shot(0, self.refresh)
        self._fit_later = single_shot(20, self._fit)
        self._reveal_later = single_shot(100, self._reveal)  # once the panel has its new height
        self._has_news = False
        logic.runner.on_change = self.refresh_soon
        self._selection = slicer.app.applicationLogic().GetSelectionNode()
        self._active_id = self._selection.GetActiveVolumeID() if self.choices.inputs else None

        self.comparison = Comparison(self.refresh_soon, self._views_moved)
        self.input = InputSection(context)
        self.model = ModelSection(context, self.input)
        self.previewer = Previewer(context, self.input, self.comparison)
        self.noise = NoiseSection(context, self.input, self.model, self.previewer)
        self.result = ResultSection(context, self.comparison)
        context.connect(self.ui.denoiseButton, "clicked()", self._denoise_or_cancel)
        self.ui.advancedSection.connect("contentsCollapsed(bool)", self.refresh_soon)
        self._observe_scene()
        self.refresh()

    def enter(self) -> None:
        self.context.entered = True
        self.refresh()

    def exit(self) -> None:
        self.context.entered = False
        if self.comparison.preview:
            self.comparison.close()

    def cleanup(self) -> None:
        self.context.entered = False
        self.removeObservers()
        self.comparison.close()
        if slicer.app.layoutManager():
            self.comparison.views.correct_stored_layout()
        self.result.flip_key.enabled = False
        self.result.flip_key.deleteLater()
        self.logic.runner.on_change = lambda: None
        self.logic.runner.shut_down()
        for timer in (self._refresh_later, self._fit_later, self._reveal_later):
            timer.stop()

    def refresh_soon(self, *_event: object) -> None:
        self._refresh_later.start()

    def refresh(self) -> None:
        context = self.context
        if context.refreshing or slicer.mrmlScene.IsBatchProcessing():
            return
        context.refreshing = True
        try:
            self.logic.forget_deleted()
            self._follow_active_volume()
            for section in (self.input, self.model, self.noise, self.result):
                section.refresh()
            self._refresh_run()
            self._fit_later.start()
        finally:
            context.refreshing = False

    def _denoise_or_cancel(self) -> None:
        if self.logic.runner.busy:
            self.logic.runner.shut_down()
            return
        settings = self.choices.settings
        if self.model.entry and not self.model.entry.takes_noise_level:
            settings = replace(settings, noise_level="auto")
        if self.comparison.view == View.REMOVED:
            settings = replace(settings, removed=True)
        on_end = self.context.on_success(self._denoised)
        with self.context.locked():
            self.logic.start_denoise(self.choices.inputs, settings, self.choices.mask, on_end)

    def _denoised(self, outcome: Outcome) -> None:
        if self.input.image and self.input.image.needs_rereading:
            self.input.take_reread(outcome.inputs[0])
        self.noise.learn(outcome.report)
        self.ui.advancedSection.collapsed = True
        self._has_news = True
        # Someone at work in another module keeps their views.
        if slicer.app.layoutManager() and (self.context.entered or self.comparison.is_open):
            self.comparison.open(outcome)

    def _observe_scene(self) -> None:
        scene = slicer.mrmlScene
        for event in (scene.NodeAddedEvent, scene.EndBatchProcessEvent):
            self.addObserver(scene, event, self.refresh_soon)
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._node_leaving, priority=100)
        self.addObserver(scene, scene.NodeRemovedEvent, self._node_left)
        self.addObserver(scene, scene.StartCloseEvent, self._scene_closing)
        self.addObserver(scene, scene.EndImportEvent, self._scene_imported)
        self.addObserver(self._selection, vtk.vtkCommand.ModifiedEvent, self.refresh_soon)
        if manager := slicer.app.layoutManager():
            layout = manager.layoutLogic().GetLayoutNode()
            self.addObserver(layout, vtk.vtkCommand.ModifiedEvent, self.refresh_soon)

    def _node_leaving(self, _scene: Node, _event: str) -> None:
        self.context.removals += 1

    def _node_left(self, _scene: Node, _event: str) -> None:
        self.context.removals = max(0, self.context.removals - 1)
        self.refresh_soon()

    def _scene_closing(self, _scene: Node, _event: str) -> None:
        self.comparison.close()
        self.comparison.view, self.comparison.adc = View.PAIR, False
        self.logic.runner.cancel()
        self.context.show_status("")

    def _scene_imported(self, _scene: Node, _event: str) -> None:
        self.result.has_new_scene = True
        if self.choices.inputs:
            self._active_id = self._selection.GetActiveVolumeID()

    def _views_moved(self) -> None:
        if self.comparison.preview:
            self.refresh_soon()
        self.result.store_comparison()

    def _follow_active_volume(self) -> None:
        """Make a newly loaded image the input, so that one click denoises what is on screen."""
        active_id = self._selection.GetActiveVolumeID()
        if active_id == self._active_id or self.logic.runner.busy:
            return
        self._active_id = active_id
        node = slicer.mrmlScene.GetNodeByID(active_id) if active_id else None
        chosen = [whole(each) for each in self.choices.inputs]
        if node and not whole(node).GetAttribute(CONTENT) and whole(node) not in chosen:
            self.input.choose(node)

    def _refresh_run(self) -> None:
        ui, runner, context = self.ui, self.logic.runner, self.context
        job = runner.job if runner.busy else None
        ui.inputSection.enabled = ui.advancedSection.enabled = job is None
        ui.progressBar.visible = job is not None
        ui.denoiseButton.text = "Cancel" if job else "Denoise"
        if job:
            fraction = job.progress.fraction
            ui.progressBar.maximum = 0 if fraction is None else 100  # 0 shows only activity
            ui.progressBar.value = round(100 * (fraction or 0))
            ui.denoiseButton.enabled = job.cancellable
            ui.denoiseButton.toolTip = "Stop. Nothing is added or changed."
            show_text(ui.statusLabel, job.progress.text)
        else:
            obstacle = self.input.obstacle or self.model.obstacle
            ui.denoiseButton.enabled = not obstacle
            ui.denoiseButton.toolTip = obstacle or "Denoise the image into a new volume."
            show_text(ui.statusLabel, "\n".join(filter(None, (context.status, obstacle))))
        ui.statusLabel.styleSheet = "font-weight: bold;" if context.failed and not job else ""

    def _fit(self) -> None:
        # From a module's second visit on, Slicer's panel remembers its height and clips new text.
        self.form.minimumHeight = self.form.heightForWidth(self.form.width)
        if self._has_news:
            self._has_news = False
            self._reveal_later.start()

    def _reveal(self) -> None:
        """On a small screen, scroll as far as it takes to show how the run ended."""
        area = self.form
        while area and not area.inherits("QScrollArea"):
            area = area.parent()
        # If they do not all fit, the later one wins. Any warning lies between the last two.
        wanted = self.ui.inputSelector, self.ui.resultNote, self.ui.denoiseButton
        for widget in wanted if area else ():
            area.ensureWidgetVisible(widget, 0, 2)
