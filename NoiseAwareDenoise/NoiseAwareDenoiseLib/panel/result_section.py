"""Result: strength, the comparison, and saving as DICOM."""

from typing import TYPE_CHECKING

import qt

from ..jobs import Job
from ..nodes import volumes
from ..nodes.dicom import NO_DICOM, header
from ..outcome import Outcome
from ..views.comparison import FADE, MODES, PAIR, WITH_REMOVED, Comparison
from .section import Section, show_row, show_text

if TYPE_CHECKING:
    from .panel import Panel

# A larger result is blended when the slider is let go, since dragging would stutter.
_LIVE_BLEND_VOXELS = 30_000_000


class ResultSection(Section):
    """`outcome` is the latest run on the chosen image."""

    def __init__(self, panel: "Panel") -> None:
        super().__init__(panel)
        self.outcome: Outcome | None = None
        self.comparison = Comparison(panel.refresh_soon)
        self._from_dicom = False
        ui = self.ui
        panel.on(ui.strengthSlider, "valueChanged(double)", self._blend)
        panel.on(ui.viewBox, "currentIndexChanged(int)", self._choose_view)
        panel.on(ui.showAdcBox, "toggled(bool)", self._choose_adc)
        panel.on(ui.fadeSlider, "valueChanged(double)", self._fade)
        panel.on(ui.volumeSlider, "valueChanged(int)", self._choose_volume)
        panel.on(ui.compareButton, "clicked()", self._toggle)
        panel.on(ui.saveButton, "clicked()", self._save)

    def _blend(self) -> None:
        assert self.outcome
        self.outcome.set_strength(self.ui.strengthSlider.value / 100)

    def _choose_view(self) -> None:
        assert self.outcome
        self.comparison.open(self.outcome, MODES[self.ui.viewBox.currentIndex])

    def _choose_adc(self) -> None:
        assert self.outcome
        comparison = self.comparison
        comparison.adc = self.ui.showAdcBox.checked
        comparison.open(self.outcome, PAIR if comparison.mode == WITH_REMOVED else None)

    def _fade(self) -> None:
        self.comparison.set_fade(self.ui.fadeSlider.value / 100)

    def _choose_volume(self) -> None:
        self.comparison.select_volume(self.ui.volumeSlider.value)

    def _toggle(self) -> None:
        if self.comparison.outcome:
            self.comparison.close()
        elif self.outcome:
            self.comparison.open(self.outcome)

    def _save(self) -> None:
        assert self.outcome
        folder = qt.QFileDialog.getExistingDirectory(self.panel.form, "Save as DICOM in")
        if folder:
            follower = self.panel.follower(self._saved)
            with self.panel.locked():
                self.panel.logic.start_save_dicom(self.outcome, folder, follower)

    def _saved(self, job: Job) -> None:
        self.panel.status = f"Saved as {job.value}"

    def refresh(self) -> None:
        ui, comparison, nodes = self.ui, self.comparison, self.choices.inputs
        outcome = self.panel.logic.latest_outcome(volumes.whole(nodes[0])) if nodes else None
        if outcome is not self.outcome:
            self.outcome = outcome
            self._from_dicom = outcome is not None and all(map(header, outcome.inputs))
        if comparison.outcome not in (None, outcome):
            comparison.close()
        ui.resultSection.visible = outcome is not None
        show_text(ui.warningLabel, "\n\n".join(outcome.report.warnings) if outcome else "")
        if outcome is None:
            return

        report = outcome.report
        names = "\n".join(node.GetName() for node in outcome.results)
        ui.resultNote.text = (
            f"{names}\nModel {report.model}, noise {report.noise_percent:.2f}%, "
            f"on {report.device}."
            + ("" if outcome.can_blend else " It was saved at strength 0: denoise again.")
        )
        voxel_count = sum(block.size for block in volumes.blocks(outcome.results))
        ui.strengthSlider.tracking = voxel_count <= _LIVE_BLEND_VOXELS
        ui.strengthSlider.enabled = outcome.can_blend
        if ui.strengthSlider.value != round(100 * outcome.settings.strength):
            ui.strengthSlider.value = round(100 * outcome.settings.strength)
        ui.saveButton.enabled = self._from_dicom and not self.panel.logic.runner.busy
        ui.saveButton.toolTip = (
            "Save the result as a new series in the original's study."
            if self._from_dicom
            else NO_DICOM
        )
        self._refresh_comparison(outcome)

    def _refresh_comparison(self, outcome: Outcome) -> None:
        ui, comparison = self.ui, self.comparison
        comparing = comparison.outcome is not None
        ui.compareButton.text = "Back to previous layout" if comparing else "Compare"
        ui.viewBox.currentIndex = MODES.index(comparison.mode)
        show_row(comparing and comparison.mode == FADE, ui.fadeCaption, ui.fadeSlider)
        ui.showAdcBox.visible = bool(outcome.adc)
        ui.showAdcBox.checked = comparison.adc
        count = 0 if comparison.adc else comparison.volume_count
        show_row(count > 1, ui.volumeCaption, ui.volumeSlider, ui.volumeLabel)
        if count > 1:
            ui.volumeSlider.maximum = count - 1
            ui.volumeSlider.value = comparison.volume
            bvals = outcome.settings.bvals
            weighting = f", b = {bvals[comparison.volume]:.0f}" if bvals else ""
            ui.volumeLabel.text = f"{comparison.volume + 1} of {count}{weighting}"
