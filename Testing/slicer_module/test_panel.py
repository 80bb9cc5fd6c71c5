"""The real panel, clicked through under PythonQt's rules."""

import shutil

import numpy as np
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget
from vtk.util.numpy_support import vtk_to_numpy

from noise_aware_denoise import estimate_noise
from noise_aware_denoise.models.catalogue import find_model
from Testing.slicer_module import scenes
from Testing.slicer_module.stand_in.pythonqt import unwrap


def type_into(edit, text):
    edit.selectAll()
    QTest.keyClicks(unwrap(edit), text)


def pick(box, index):
    box.currentIndex = index
    unwrap(box).activated.emit(index)


def entries(box):
    return [box.itemText(index) for index in range(box.count)]


def test_with_nothing_loaded_it_says_what_is_missing(ui):
    assert not ui.denoiseButton.enabled
    assert "Choose an image" in ui.statusLabel.text
    assert "not a medical device" in ui.noticeLabel.text
    assert not ui.resultSection.visible


def test_the_form_uses_only_real_properties_and_every_control_has_a_tooltip(panel):
    controls = ("Button", "Box", "Slider", "Selector", "Edit", "List", "Spin")
    widgets = [
        w for w in unwrap(panel.form).findChildren(QWidget) if hasattr(panel.ui, w.objectName())
    ]
    for widget in widgets:
        names = [bytes(name).decode() for name in widget.dynamicPropertyNames()]
        assert [name for name in names if not name.startswith("_")] == [], widget.objectName()
    assert len(widgets) > 40
    assert not [
        w.objectName() for w in widgets if w.objectName().endswith(controls) and not w.toolTip()
    ]


def test_the_modules_own_test_passes(panel):
    from NoiseAwareDenoise import NoiseAwareDenoiseTest

    NoiseAwareDenoiseTest().runTest()
    assert panel.result.outcome.results[0].GetName() == "Sample diffusion scan denoised"


def test_one_click_from_an_open_image_to_a_result(app, ui):
    node = scenes.open_in_views(scenes.radiograph())
    app.run_for(0.02)
    assert ui.inputSelector.currentNode() is node
    assert ui.kindBox.currentText == "Radiograph, 200 \N{MULTIPLICATION SIGN} 96"
    assert entries(ui.modelBox) == ["panoramic (default)", "naada", "Your own weight file…"]
    ui.denoiseButton.click()
    assert ui.denoiseButton.text == "Cancel"
    assert ui.progressBar.visible
    assert not ui.inputSelector.enabled
    app.run_until(lambda: ui.denoiseButton.text == "Denoise")
    assert ui.resultNote.text.startswith("pan denoised: model panoramic")
    assert ui.saveButton.enabled


def test_noise_slider_starts_at_the_estimate_and_is_logarithmic(app, ui, run):
    ui.inputSelector.setCurrentNode(scenes.radiograph())
    app.run_until(lambda: ui.noiseNote.text.startswith("Measured"))
    expected = estimate_noise(scenes.picture(), "panoramic")
    assert f"{expected.percent:.2f}%" in ui.noiseNote.text
    assert not ui.noiseSlider.enabled
    ui.automaticBox.click()
    assert ui.noiseSpin.value == pytest.approx(np.clip(expected.percent, 0.1, 50), abs=0.01)
    for position, percent in ((0, 0.1), (100, 1), (200, 10)):
        ui.noiseSlider.value = position
        assert ui.noiseSpin.value == percent
    assert f"= {0.1 * expected.span:.3g} image units" in ui.noiseNote.text
    assert run().report.noise_percent == pytest.approx(10, abs=0.01)

    ui.inputSelector.setCurrentNode(scenes.dwi())
    assert ui.automaticBox.checked


def test_slider_can_be_stepped_off_its_lowest_level(app, ui):
    ui.inputSelector.setCurrentNode(scenes.radiograph())
    ui.automaticBox.click()
    for position in range(4):
        ui.noiseSlider.value = position
        assert ui.noiseSlider.value == position


def test_a_model_that_takes_no_level_disables_it_and_says_why(ui, run):
    ui.inputSelector.setCurrentNode(scenes.radiograph())
    ui.automaticBox.click()
    pick(ui.modelBox, 1)
    assert not ui.automaticBox.enabled
    assert not ui.noiseSlider.enabled
    assert "takes no noise level" in ui.noiseNote.text
    assert run().report.model == "naada"
    ui.inputSelector.setCurrentNode(scenes.dwi())
    assert ui.modelBox.currentText == "dwi (default)"


def test_own_weight_file(app, ui, run, tmp_path):
    ui.inputSelector.setCurrentNode(scenes.radiograph())
    (tmp_path / "bad.safetensors").write_text("not weights")
    app.dialogs.answers += ["", tmp_path / "bad.safetensors"]
    pick(ui.modelBox, 2)
    assert ui.modelBox.currentIndex == 0
    pick(ui.modelBox, 2)
    assert not ui.denoiseButton.enabled
    assert "not a NoiseAwareDenoise weight file" in ui.statusLabel.text

    app.dialogs.answers.append(
        shutil.copy(find_model("panoramic").path, tmp_path / "é mine.safetensors")
    )
    pick(ui.modelBox, 3)
    assert run().report.model == ui.modelBox.currentText == "é mine.safetensors"


def test_a_refusal_gives_its_reason_and_can_be_overridden_with_a_warning(ui, run):
    ui.inputSelector.setCurrentNode(scenes.volume(0, "ep2d_diff_ADC"))
    assert not ui.denoiseButton.enabled
    assert "ADC map" in ui.statusLabel.text
    ui.kindBox.currentIndex = 2
    run()
    assert "ADC map" in ui.warningLabel.text
    assert ui.warningLabel.visible
    ui.inputSelector.setCurrentNode(scenes.volume(0, "another ADC"))
    assert not ui.denoiseButton.enabled
    assert not ui.warningLabel.visible


def test_clinical_exam_of_separate_volumes(ui, run):
    import qt

    nodes = [scenes.volume(0, "<b>plain</b>"), scenes.volume(1, "trace"), scenes.volume(2, "ADC")]
    nodes[2].GetImageData().GetPointData().GetScalars().Fill(0.001)  # a diffusivity in mm^2/s
    scenes.radiograph()
    ui.inputSelector.setCurrentNode(nodes[0])
    assert ui.seriesList.count == 2
    ui.seriesList.item(1).setCheckState(qt.Qt.Checked)
    assert ui.statusLabel.text.startswith("ADC: This looks like an ADC map")
    ui.seriesList.item(1).setCheckState(qt.Qt.Unchecked)
    ui.seriesList.item(0).setCheckState(qt.Qt.Checked)
    assert ui.inputNote.text.endswith("in order: <b>plain</b>, trace")
    assert not ui.adcBox.enabled
    for typed, complaint in (("0, lots", "'lots' is not"), ("0, 1,000", "3 b-values for 2")):
        type_into(ui.bvalsEdit, typed)
        assert complaint in ui.statusLabel.text
        assert not ui.denoiseButton.enabled
    type_into(ui.bvalsEdit, "0; 1000 ")
    ui.adcBox.click()
    outcome = run()
    assert (outcome.inputs, outcome.settings.bvals) == (nodes[:2], [0, 1000])
    assert len(outcome.results) == len(outcome.adc) == 2


@pytest.mark.parametrize(
    ("names", "shown"), [(("dwi_b0", "trace b=1000"), "0, 1000"), (("b1000 a", "b1000 b"), "")]
)
def test_b_values_are_proposed_from_telling_names(ui, panel, names, shown):
    nodes = [scenes.volume(index, name) for index, name in enumerate(names)]
    ui.inputSelector.setCurrentNode(nodes[0])
    panel.choices.choose_series(nodes[1:])
    panel.refresh()
    assert ui.bvalsEdit.text == shown


def load(app, ui, path):
    app.dialogs.answers.append(path)
    ui.loadButton.click()
    app.run_until(lambda: ui.denoiseButton.text == "Denoise")
    return ui.inputSelector.currentNode()


def load_nifti(app, ui, folder, bvecs):
    return load(app, ui, scenes.nifti_file(folder, bvecs))


def test_load_turns_nifti_into_a_dwi_node_with_world_directions(app, ui, tmp_path):
    series = scenes.series()
    node = load_nifti(app, ui, tmp_path, series.bvecs)
    assert (node.GetClassName(), node.GetName()) == ("vtkMRMLDiffusionWeightedVolumeNode", "scan")
    assert np.array_equal(scenes.array(node), series.signal.transpose(2, 1, 0, 3))
    np.testing.assert_allclose(scenes.matrix(node.GetIJKToRASMatrix), scenes.OBLIQUE, atol=1e-5)
    np.testing.assert_allclose(vtk_to_numpy(node.GetBValues()), series.bvals)
    # FSL negates x for a grid that, like this one, is right-handed.
    rotation = scenes.OBLIQUE[:3, :3] / np.linalg.norm(scenes.OBLIQUE[:3, :3], axis=0)
    frame = scenes.matrix(node.GetMeasurementFrameMatrix)[:3, :3]
    np.testing.assert_allclose(
        vtk_to_numpy(node.GetDiffusionGradients()) @ frame.T,
        series.bvecs * [-1, 1, 1] @ rotation.T,
        atol=1e-5,
    )


def test_load_keeps_b_values_that_have_no_directions(app, ui, tmp_path):
    node = load_nifti(app, ui, tmp_path, None)
    assert np.array_equal(scenes.items(node), scenes.series().signal.transpose(2, 1, 0, 3))
    assert ui.bvalsEdit.text == "0" + ", 1000" * 6


def test_load_names_a_table_that_does_not_fit(app, ui, tmp_path):
    assert load_nifti(app, ui, tmp_path, scenes.series().bvecs[:5]) is None
    assert "5 directions and the scan has 7" in ui.statusLabel.text
    assert "--" not in ui.statusLabel.text


def test_missing_b_values_are_warned_of_until_they_are_typed(app, ui, run, tmp_path):
    path = scenes.nifti_file(tmp_path, None)
    (tmp_path / "scan.bval").unlink()
    load(app, ui, path)
    assert ui.statusLabel.text.endswith("without them. If you have them, give them.")
    run()
    assert "No b-values" in ui.warningLabel.text
    type_into(ui.bvalsEdit, "0" + " 1000" * 6)
    run()
    assert "No b-values" not in ui.warningLabel.text


def test_a_refused_series_is_not_also_said_to_be_taken_as_diffusion(app, ui, tmp_path):
    path = scenes.nifti_file(tmp_path, None)
    (tmp_path / "scan.bval").unlink()
    (tmp_path / "scan.json").write_text('{"Modality": "MR"}')
    load(app, ui, path)
    assert ui.statusLabel.text.startswith("This is an MR scan with no sign of diffusion")


def test_settings_result_and_strength_survive_saving_and_reopening(app, ui, run, panel, tmp_path):
    ui.inputSelector.setCurrentNode(scenes.dwi())
    ui.automaticBox.click()
    ui.noiseSpin.value = 7.5
    ui.deviceBox.currentIndex = 1
    ui.noiseMapBox.click()
    type_into(ui.bvalsEdit, "0 900 900 900 900 900 900")
    full = scenes.array(run().results[0]).copy()
    ui.strengthSlider.value = 40
    settings = panel.choices.settings
    assert app.scene.SaveSceneToSlicerDataBundleDirectory(str(tmp_path), None)
    app.scene.Clear(0)
    app.run_for(0.02)
    assert ui.automaticBox.checked

    app.scene.SetURL(str(next(tmp_path.glob("*.mrml"))))
    app.scene.Import()
    app.run_for(0.02)
    assert panel.choices.settings == settings
    assert ui.inputSelector.currentNode().GetName() == "dwi"
    assert (ui.noiseSpin.value, ui.deviceBox.currentText, ui.strengthSlider.value) == (
        7.5,
        "CPU",
        40,
    )
    assert ui.bvalsEdit.text.startswith("0, 900")
    ui.strengthSlider.value = 100
    np.testing.assert_allclose(scenes.array(panel.result.outcome.results[0]), full, atol=0.01)


def test_a_scene_of_format_version_1_opens(app, ui, panel):
    original, result = scenes.radiograph(), scenes.radiograph(scenes.picture() / 2, name="result")
    stored = (
        '{"format_version": 1, "kind": "panoramic", "model": null, "noise_level": "2.50%", '
        '"strength": 0.5, "bvals": null, "device": "cpu", "keep_floor": false, '
        '"noise_map": true, "removed": false, "adc": false}'
    )
    report = (
        '{"model": "panoramic", "device": "the CPU", "noise_percent": 2.5, "span": 200.0, '
        '"warnings": ["Take care."], "untouched": []}'
    )
    for name, text in (("Content", "denoised"), ("Settings", stored), ("Report", report)):
        result.SetAttribute(f"NoiseAwareDenoise.{name}", text)
    result.SetNodeReferenceID("NoiseAwareDenoise.Input", original.GetID())
    result.SetNodeReferenceID("NoiseAwareDenoise.Results", result.GetID())
    parameters = panel.logic.getParameterNode()
    parameters.SetParameter("Settings", stored)
    parameters.SetNodeReferenceID("Image", original.GetID())
    panel.refresh()
    assert (ui.noiseSpin.value, ui.noiseMapBox.checked, ui.strengthSlider.value) == (2.5, True, 50)
    assert ui.warningLabel.text == "Take care."
