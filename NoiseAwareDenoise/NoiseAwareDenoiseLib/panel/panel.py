"""The panel: its sections, the Denoise button, and following the scene."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import slicer
import vtk

from noise_aware_denoise import DenoiseError

from ..jobs import Job
from ..logic import Logic
from ..nodes.publish import CONTENT
from ..nodes.volumes import Node, whole
from ..timers import single_shot
from ..views.comparison import PAIR, WITH_REMOVED
from .choices import Choices
from .input_section import InputSection
from .model_section import ModelSection
from .noise_section import NoiseSection
from .result_section import ResultSection
from .section import show_text


class Panel(slicer.util.VTKObservationMixin):
    """Each action of the user's ends in one `refresh` of the whole panel.

    Attributes:
        entered: Whether the module is the one on show.
        status: How the last thing that the user asked for ended.
    """

    def __init__(self, form: Any, logic: Logic, parameter_node: Callable[[], Node]) -> None:
        super().__init__()
        self.form, self.logic = form, logic
        self.ui = slicer.util.childWidgetVariables(form)
        self.choices = Choices(parameter_node)
        self.entered = False
        self.status = ""
        self._failed = False
        self._refreshing = False
        self._may_resume = True
        self._refresh_later = single_shot(0, self.refresh)
        logic.runner.on_change = self.refresh_soon
        self._selection = slicer.app.applicationLogic().GetSelectionNode()
        self._active_id = self._selection.GetActiveVolumeID() if self.choices.inputs else None

        self.input = InputSection(self)
        self.model = ModelSection(self)
        self.noise = NoiseSection(self)
        self.result = ResultSection(self)
        self.on(self.ui.denoiseButton, "clicked()", self._denoise_or_cancel)
        scene = slicer.mrmlScene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            self.addObserver(scene, event, self.refresh_soon)
        self.addObserver(scene, scene.StartCloseEvent, self._scene_closing)
        self.addObserver(scene, scene.EndImportEvent, self._scene_imported)
        self.addObserver(self._selection, vtk.vtkCommand.ModifiedEvent, self.refresh_soon)
        self.refresh()

    def enter(self) -> None:
        self.entered = True
        self.refresh()

    def exit(self) -> None:
        self.entered = False

    def cleanup(self) -> None:
        self.entered = False
        self.removeObservers()
        self.result.comparison.close()
        self.logic.runner.shut_down()
        self._refresh_later.stop()

    def on(self, widget: Any, signal: str, handler: Callable[[], None]) -> None:
        """Call `handler` when the user, and not a refresh or a loading scene, causes `signal`."""

        def handle() -> None:
            if not self._refreshing and not slicer.mrmlScene.IsBatchProcessing():
                self._attempt(handler)

        widget.connect(signal, handle)

    def follower(self, on_done: Callable[[Job], None]) -> Callable[[Job], None]:
        """An `on_end` for a job, which shows how it ended."""
        self.forget_status()

        def conclude(job: Job) -> None:
            if job.state == "failed":
                raise DenoiseError(job.error)
            if job.state == "done":
                on_done(job)
            else:
                self.status = "Cancelled. Nothing was changed."

        return lambda job: self._attempt(lambda: conclude(job))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Around what may install: that handles events, and a click must not start it twice."""
        self.form.enabled = False
        try:
            yield
        finally:
            self.form.enabled = True

    def forget_status(self) -> None:
        self.status, self._failed = "", False

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except DenoiseError as error:
            self.status, self._failed = str(error), True
        finally:
            self.refresh()

    def _denoise_or_cancel(self) -> None:
        if self.logic.runner.busy:
            self.logic.runner.shut_down()
            return
        settings = self.choices.settings
        if self.model.entry and not self.model.entry.takes_noise_level:
            settings = replace(settings, noise_level="auto")
        if self.result.comparison.mode == WITH_REMOVED:
            settings = replace(settings, removed=True)
        follower = self.follower(self._denoised)
        with self.locked():
            self.logic.start_denoise(self.choices.inputs, settings, self.choices.mask, follower)

    def _denoised(self, job: Job) -> None:
        self.noise.learn(job.value.report)
        if slicer.app.layoutManager():
            self.result.comparison.open(job.value)

    def _scene_closing(self, _scene: Node, _event: str) -> None:
        self.result.comparison.close()
        self.result.comparison.mode = PAIR
        self.logic.runner.cancel()
        self.forget_status()

    def _scene_imported(self, _scene: Node, _event: str) -> None:
        self._may_resume = True
        if self.choices.inputs:
            self._active_id = self._selection.GetActiveVolumeID()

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

    def refresh_soon(self, *_event: object) -> None:
        self._refresh_later.start()

    def refresh(self) -> None:
        if self._refreshing or slicer.mrmlScene.IsBatchProcessing():
            return
        self._refreshing = True
        try:
            self.logic.forget_deleted()
            self._follow_active_volume()
            for section in (self.input, self.model, self.noise, self.result):
                section.refresh()
            if self._may_resume:
                self._may_resume = False
                self.result.comparison.resume(self.result.outcome)
                self.result.refresh()
            self._refresh_run()
        finally:
            self._refreshing = False

    def _refresh_run(self) -> None:
        ui, runner = self.ui, self.logic.runner
        job = runner.job if runner.busy else None
        for section in (ui.inputSection, ui.modelSection, ui.advancedSection):
            section.enabled = job is None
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
            show_text(ui.statusLabel, "\n".join(filter(None, (self.status, obstacle))))
        ui.statusLabel.styleSheet = "font-weight: bold;" if self._failed and not job else ""
