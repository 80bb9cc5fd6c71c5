"""The panel among Slicer's own widgets, on a small screen."""

from functools import partial

import numpy as np
import pytest
import qt
import slicer

from Testing.application.inside.user import NAME, labelled_views, wait_until
from Testing.slicer_module import scenes


def test_the_tutorial(user, ui, tmp_path):
    user.click(ui.sampleButton)
    assert ui.kindBox.currentText.startswith("Radiograph")
    user.denoise()
    user.slide(ui.strengthSlider, 70)
    user.press("X")
    user.view("Divider")
    user.view("Original, denoised and removed")
    user.click(ui.automaticBox)
    user.slide(ui.noiseSlider, 100)
    wait_until(lambda: user.labels() == ["Original", "Preview at 1.00%"])
    user.denoise()
    assert user.labels() == ["Original", "Denoised", "Removed"]
    assert (tmp_path / user.save(tmp_path)).read_bytes().startswith(b"\x89PNG")
    user.click(ui.compareButton)

    user.choose(node := slicer.util.getNode("Sample diffusion scan"))
    assert labelled_views()["R"].mrmlSliceCompositeNode().GetBackgroundVolumeID() == node.GetID()
    ui.advancedSection.collapsed = False
    user.settle()
    user.click(ui.adcBox)
    user.denoise()
    user.slide(ui.volumeSlider, 5)
    user.click(ui.showAdcBox)
    assert user.labels() == ["Original ADC", "Denoised ADC"]
    assert user.save(tmp_path).endswith(".nii.gz")
    assert len(list(tmp_path.glob("*.bv*"))) == 2


def test_the_modules_own_test_passes(user):
    from NoiseAwareDenoise import NoiseAwareDenoiseTest

    test = NoiseAwareDenoiseTest()
    test.delayDisplay = lambda _text: user.settle()
    test.runTest()
    assert user.labels() == ["Original", "Denoised"]


@pytest.mark.parametrize("build", ["radiograph", "dwi", "separate"])
def test_after_a_run_strength_view_and_save_are_on_screen(user, ui, build):
    if build == "separate":
        user.choose(scenes.volume(0, "b0"))
        scenes.volume(1, "b1000")
        user.settle()
        ui.seriesList.item(0).setCheckState(qt.Qt.Checked)
    else:
        user.choose(getattr(scenes, build)())
    assert user.sees(ui.denoiseButton)
    user.denoise()
    wait_until(lambda: user.sees(ui.saveButton), 5)  # the panel scrolls there if it has to
    needed = [ui.strengthSlider, ui.viewBox, ui.saveButton, ui.denoiseButton, ui.noticeLabel]
    if build != "separate" and not ui.warningLabel.visible:
        needed.append(ui.inputSelector)  # so nothing has scrolled
    assert [widget.name for widget in needed if not user.sees(widget)] == []


@pytest.mark.parametrize("warned", [False, True])
def test_after_a_run_its_whole_summary_is_on_screen(user, ui, warned):
    if warned:
        user.choose(scenes.radiograph(np.stack([scenes.picture() // n for n in (1, 2, 4)], -1)))
        ui.kindBox.currentIndex = 1
    else:
        user.choose(node := scenes.dwi())
        node.SetName("sub-01_ses-01_acq-multiband_dir-AP_run-1_dwi")
    user.denoise()
    assert ui.resultNote.height > 2 * ui.resultNote.fontMetrics().height()  # three lines or more
    wait_until(lambda: user.sees(ui.resultNote), 5)
    assert user.sees(ui.denoiseButton)
    assert user.sees(ui.noticeLabel)
    assert user.sees(ui.warningLabel) == warned


def test_input_notice_and_summary_all_fit_under_the_sequence_toolbar(user, ui, request):
    """Slicer shows that toolbar from the first series that its DICOM module loads."""
    toolbar = slicer.modules.sequences.toolBar()
    request.addfinalizer(partial(toolbar.setVisible, toolbar.visible))
    toolbar.visible = True
    user.choose(scenes.dwi())
    ui.advancedSection.collapsed = False
    user.settle()
    (area,) = [
        area
        for area in slicer.util.findChildren(className="QScrollArea")
        if area.isAncestorOf(user.panel.form)
    ]
    area.ensureWidgetVisible(ui.adcBox)
    ui.denoiseButton.click()
    user.settle()
    wait_until(lambda: all(map(user.sees, (ui.inputSelector, ui.noticeLabel, ui.resultNote))), 5)


def test_long_names_do_not_widen_the_panel(user, ui, tmp_path):
    width = user.panel.form.width
    user.denoise(scenes.radiograph(name="a_long_name_" * 12))
    user.save(tmp_path)
    assert ui.statusLabel.text.startswith("Saved as")
    assert user.panel.form.width <= width


def test_text_is_not_clipped_on_a_second_visit(user, ui):
    user.open_module("Data")
    user.open_module(NAME)
    user.choose(scenes.radiograph(np.stack([scenes.picture() // n for n in (1, 2, 4)], -1)))
    ui.kindBox.currentIndex = 1
    user.denoise()
    wait_until(lambda: user.sees(ui.warningLabel), 5)
    ui.advancedSection.collapsed = False
    user.settle()
    for label in (ui.warningLabel, ui.resultNote, ui.noiseNote):
        assert label.height >= label.heightForWidth(label.width)
    ui.advancedSection.collapsed = True


def test_a_typed_level_is_what_was_typed(user, ui):
    user.choose(scenes.radiograph())
    user.click(ui.automaticBox)
    wait_until(lambda: "Measured" in ui.noiseNote.text)
    user.type(ui.noiseSpin, "1.5")
    assert user.denoise().settings.noise_level == "1.50%"


def test_deleting_the_image_or_mask_does_not_choose_a_neighbour(user, ui):
    labels, kind = np.ones((1, 9, 9), np.uint8), "vtkMRMLLabelMapVolumeNode"
    masks = [slicer.util.addVolumeFromArray(labels, None, name, kind) for name in "ab"]
    images = [scenes.radiograph(), scenes.radiograph(name="another patient")]
    user.choose(images[0])
    ui.maskSelector.setCurrentNode(masks[0])
    for selector, node in ((ui.maskSelector, masks[0]), (ui.inputSelector, images[0])):
        assert selector.currentNode() is node
        slicer.mrmlScene.RemoveNode(node)
        user.settle()
        assert selector.currentNode() is None


def test_after_reload_the_noise_is_that_of_the_chosen_image(user):
    user.denoise(scenes.radiograph())
    slicer.util.getModuleWidget(NAME).onReload()
    user.settle()
    user.choose(scenes.dwi())
    wait_until(lambda: "Measured" in user.ui.noiseNote.text, 120)
    measured = user.ui.noiseSpin.value
    assert user.denoise().report.noise_percent == pytest.approx(measured, abs=0.05)
    user.press("X")
    assert user.labels() == ["Original"]


def test_a_run_that_ends_in_another_module_leaves_the_views_alone(user, ui):
    user.choose(scenes.radiograph())
    ui.denoiseButton.click()
    user.open_module("Data")
    assert user.labels() == ["R", "G", "Y"]
    user.open_module(NAME)
    user.click(ui.compareButton)
    assert user.labels() == ["Original", "Denoised"]
