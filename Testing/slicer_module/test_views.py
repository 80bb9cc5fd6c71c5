"""The comparison, as Slicer's own slice logic renders it."""

import numpy as np
import pytest
import slicer

from Testing.slicer_module import scenes

CORONAL = np.array([[-0.2, 0, 0, 0], [0, 0, -1, 0], [0, -0.2, 0, 0], [0, 0, 0, 1]])
FROM_BEHIND = np.array([[0.2, 0, 0, 0], [0, 0, 1, 0], [0, -0.2, 0, 0], [0, 0, 0, 1]])


def views(app):
    manager = app.layoutManager()
    logics = [manager.sliceWidget(tag).sliceLogic() for tag in manager.visible()]
    return {logic.GetSliceNode().GetLayoutLabel(): logic for logic in logics}


def rendered(app):
    manager = app.layoutManager()
    return [manager.render(tag) for tag in manager.visible()]


def window(node):
    return node.GetDisplayNode().GetWindow(), node.GetDisplayNode().GetLevel()


@pytest.mark.parametrize(
    ("axes", "turn"),
    [(scenes.PICTURE_AXES, 0), (np.eye(4), 0), (CORONAL, 0), (FROM_BEHIND, 0), (CORONAL, 140)],
)
def test_radiograph_fills_its_view_upright_and_never_mirrored(app, run, axes, turn):
    pixels = scenes.picture() // 4
    pixels[:48, :100] += 190  # only the top left is bright
    node = scenes.radiograph(pixels, axes)
    node.SetAndObserveTransformNodeID(scenes.transform(turn).GetID())
    run(node)
    assert list(views(app)) == ["Original", "Denoised"]
    assert app.layoutManager().stacked()
    for view in rendered(app):
        rows, columns = np.nonzero(view[..., 3])
        image = view[rows.min() : rows.max(), columns.min() : columns.max(), 0]
        assert max(np.divide(image.shape, view.shape[:2])) > 0.97
        quarters = [
            q.mean() for half in np.array_split(image, 2) for q in np.array_split(half, 2, 1)
        ]
        assert quarters[0] > max(quarters[1:]) + 100


def test_pan_zoom_and_slice_move_together_and_outlast_a_change_of_view(app, run, ui):
    run(scenes.dwi())
    original, denoised = views(app).values()
    view, flags = denoised.GetSliceNode(), slicer.vtkMRMLSliceNode
    width, height, depth = view.GetFieldOfView()
    offset = denoised.GetSliceOffset() + 2.5
    denoised.StartSliceNodeInteraction(
        flags.FieldOfViewFlag | flags.SliceToRASFlag | flags.XYZOriginFlag
    )
    view.SetFieldOfView(width / 2, height / 2, depth)
    view.SetXYZOrigin(3, 4, 0)
    denoised.SetSliceOffset(offset)
    denoised.EndSliceNodeInteraction()
    assert original.GetSliceNode().GetFieldOfView()[0] == pytest.approx(width / 2)

    for change in (lambda: None, run, lambda: setattr(ui.viewBox, "currentIndex", 1)):
        change()
        app.run_for(0.1)
        for logic in views(app).values():
            assert logic.GetSliceNode().GetFieldOfView()[0] == pytest.approx(width / 2, rel=0.02)
            assert logic.GetSliceNode().GetXYZOrigin() == (3, 4, 0)
            assert logic.GetSliceOffset() == pytest.approx(offset)


def test_window_is_shared_both_ways(run):
    node = scenes.radiograph()
    result = run(node).results[0]
    assert window(result) == window(node)
    for changed, values in ((result, (80, 60)), (node, (120, 90))):
        changed.GetDisplayNode().AutoWindowLevelOff()
        changed.GetDisplayNode().SetWindowLevel(*values)
        assert window(node) == window(result) == values


@pytest.mark.parametrize("build", ["dwi", "sequence", "separate"])
def test_every_view_shows_the_same_volume_on_one_window(app, run, ui, panel, build):
    if build == "separate":
        nodes = [scenes.volume(0, "b0"), scenes.volume(1, "b1000")]
        ui.inputSelector.setCurrentNode(nodes[0])
        panel.choices.choose_series(nodes[1:])
        panel.refresh()
        run()
    else:
        run(scenes.dwi() if build == "dwi" else scenes.sequence()[0])
    assert ui.volumeLabel.text.startswith("2 of")
    assert ui.volumeLabel.text.endswith("b = 1000")
    ui.strengthSlider.value = 0
    seen = []
    for volume in (1, 0):
        ui.volumeSlider.value = volume
        original, denoised = (view.astype(int) for view in rendered(app))
        assert np.abs(original - denoised).max() <= 2
        assert np.percentile(original[..., 0], 99) > 150, "the window does not suit the volume"
        seen.append(original)
    assert np.abs(seen[0] - seen[1]).mean() > 2


def test_volume_chosen_elsewhere_in_slicer_is_followed(app, run, ui):
    node = scenes.dwi()
    result = run(node).results[0]
    result.GetDisplayNode().SetDiffusionComponent(4)
    app.run_for(0.02)
    assert node.GetDisplayNode().GetDiffusionComponent() == ui.volumeSlider.value == 4


def test_third_view_shows_what_was_removed(app, run, ui):
    node = scenes.radiograph()
    result = run(node).results[0]
    ui.viewBox.currentIndex = 1
    removed = views(app)["Removed"].GetBackgroundLayer().GetVolumeNode()
    assert np.array_equal(scenes.array(removed), scenes.array(node) - scenes.array(result))
    assert window(removed)[1] == 0


def test_fade_runs_from_the_original_to_the_result(app, run, ui):
    run(scenes.radiograph())
    ui.viewBox.currentIndex = 2
    app.run_for(0.1)
    ends = []
    for percent, strength in ((0, 100), (100, 100), (100, 0)):
        ui.fadeSlider.value, ui.strengthSlider.value = percent, strength
        ends.append(rendered(app)[0][..., 0].astype(int))
    assert np.abs(ends[0] - ends[1]).max() > 2 >= np.abs(ends[0] - ends[2]).max()


def test_adc_maps_can_be_compared(app, run, ui):
    ui.inputSelector.setCurrentNode(scenes.dwi())
    ui.adcBox.click()
    outcome = run()
    ui.showAdcBox.click()
    assert [v.GetBackgroundLayer().GetVolumeNode() for v in views(app).values()] == outcome.adc
    outcome.adc[0].GetDisplayNode().SetWindowLevel(1000, 800)
    assert window(outcome.adc[1]) == (1000, 800)


def test_previous_layout_comes_back(app, run, ui):
    manager = app.layoutManager()
    manager.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpGreenSliceView)
    run(scenes.radiograph())
    ui.viewBox.currentIndex = 2
    ui.compareButton.click()
    assert manager.visible() == ["Green"]
    assert ui.compareButton.text == "Compare"
    ui.compareButton.click()
    assert list(views(app)) == ["Fade"]


@pytest.mark.parametrize("event", ["next patient", "result deleted", "other layout"])
def test_comparison_ends_when_its_labels_would_lie(app, run, panel, event):
    outcome = run(scenes.radiograph())
    if event == "next patient":
        scenes.open_in_views(scenes.radiograph(name="next"))
    elif event == "result deleted":
        app.scene.RemoveNode(outcome.results[0])
    else:
        app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpYellowSliceView)
    app.run_for(0.05)
    assert panel.result.comparison.outcome is None
    assert "Denoised" not in views(app)
