"""A node in, a new node out, on real MRML nodes and the real worker."""

import json

import numpy as np
import pytest
import slicer
import vtk
from PIL import Image
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from noise_aware_denoise import DenoiseError, __version__, denoise
from noise_aware_denoise.diffusion.adc import adc_map
from Testing.slicer_module import scenes
from Testing.slicer_module.scenes import array, matrix


def engine_result(voxels, **keywords):
    """The engine's own answer for (k, j, i, volume) voxels."""
    spacing = np.linalg.norm(scenes.OBLIQUE[:3, :3], axis=0)
    keywords.setdefault("bvals", scenes.series().bvals)
    image = denoise(voxels.transpose(2, 1, 0, 3), "dwi", spacing=spacing, **keywords).image
    return image.transpose(2, 1, 0, 3)


def assert_same_diffusion_table(first, second):
    for table in ("GetBValues", "GetDiffusionGradients"):
        np.testing.assert_allclose(
            *(vtk_to_numpy(getattr(node, table)()) for node in (first, second)), atol=1e-4
        )
    for getter in ("GetMeasurementFrameMatrix", "GetIJKToRASMatrix"):
        np.testing.assert_allclose(
            matrix(getattr(first, getter)), matrix(getattr(second, getter)), atol=1e-6
        )


def test_radiograph_gives_a_recorded_new_node_beside_it(app, logic):
    node = scenes.radiograph()
    node.SetAndObserveTransformNodeID(scenes.transform(20, (1, 2, 3)).GetID())
    node.SetAttribute("DICOM.instanceUIDs", "1.2.3")
    node.SetAttribute("DICOM.instanceNumbers", "1")
    hierarchy = app.scene.GetSubjectHierarchyNode()
    patient = hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "patient")
    study = hierarchy.CreateStudyItem(patient, "study")
    hierarchy.CreateItem(study, node)

    result = logic.denoise(node, noise_level="3%")

    expected = denoise(scenes.picture(), "panoramic", noise_level="3%").image
    np.testing.assert_allclose(array(result)[0], expected, atol=0.1)
    assert not np.array_equal(array(result), array(node))
    assert np.array_equal(array(node)[0], scenes.picture())
    assert np.array_equal(matrix(result.GetIJKToRASMatrix), scenes.PICTURE_AXES)
    assert result.GetParentTransformNode() is node.GetParentTransformNode()
    assert hierarchy.GetItemParent(hierarchy.GetItemByDataNode(result)) == study
    assert not [name for name in result.GetAttributeNames() if name.startswith("DICOM")]
    assert result.GetNodeReference("NoiseAwareDenoise.Input") is node
    assert result.GetAttribute("NoiseAwareDenoise.Model") == "panoramic"
    assert result.GetAttribute("NoiseAwareDenoise.Version") == __version__
    assert json.loads(result.GetAttribute("NoiseAwareDenoise.Settings"))["noise_level"] == "3%"


@pytest.mark.parametrize("channels", [3, 4])
def test_grey_saved_as_colour_gives_the_same_as_plain_grey(logic, channels):
    pixels = np.full((*scenes.picture().shape, channels), 255, np.uint8)
    pixels[..., :3] = scenes.picture()[..., None]
    result = logic.denoise(scenes.radiograph(pixels))
    assert np.array_equal(array(result), array(logic.denoise(scenes.radiograph())))
    assert np.array_equal(matrix(result.GetIJKToRASMatrix), scenes.PICTURE_AXES)


def test_dwi_stays_a_dwi_and_survives_saving(app, logic, tmp_path):
    node = scenes.dwi()
    result = logic.denoise(node)
    assert result.GetClassName() == "vtkMRMLDiffusionWeightedVolumeNode"
    np.testing.assert_allclose(array(result), engine_result(array(node)), atol=0.5)
    assert_same_diffusion_table(node, result)

    storage = result.CreateDefaultStorageNode()
    storage.SetFileName(str(tmp_path / "result.nrrd"))
    assert storage.WriteData(result)
    storage.UnRegister(None)
    again = app.volumes.AddArchetypeVolume(str(tmp_path / "result.nrrd"), "again", 4)
    assert_same_diffusion_table(node, again)


@pytest.mark.parametrize("by_proxy", [False, True])
def test_sequence_stays_a_sequence_in_the_same_browser(logic, by_proxy):
    node, browser = scenes.sequence()
    proxy = browser.GetProxyNode(node)
    proxy.SetAndObserveTransformNodeID(scenes.transform(10).GetID())
    before = scenes.items(node)
    result = logic.denoise(proxy if by_proxy else node)
    np.testing.assert_allclose(scenes.items(result), engine_result(before), atol=0.5)
    assert np.array_equal(scenes.items(node), before)
    shown = browser.GetProxyNode(result)
    assert shown.GetParentTransformNode() is proxy.GetParentTransformNode()
    browser.SetSelectedItemNumber(3)
    assert np.array_equal(array(shown), scenes.items(result)[..., 3])
    logic.outcome_of(result).set_strength(0)
    assert np.array_equal(array(shown), before[..., 3])


def test_separate_volumes_are_one_series_with_an_output_each(logic):
    nodes = [scenes.volume(0, "unweighted"), scenes.volume(1, "trace")]
    results = logic.denoise(nodes, bvals=[0, 1000])
    expected = engine_result(np.stack([array(node) for node in nodes], -1), bvals=[0, 1000])
    np.testing.assert_allclose(np.stack([array(r) for r in results], -1), expected, atol=0.5)
    assert [result.GetName() for result in results] == ["unweighted denoised", "trace denoised"]
    assert [result.GetNodeReference("NoiseAwareDenoise.Input") for result in results] == nodes


def test_volumes_under_two_transforms_are_one_series_only_if_those_agree(logic):
    nodes = [scenes.volume(0, "unweighted"), scenes.volume(1, "trace")]
    expected = [array(result) for result in logic.denoise(nodes)]
    for node in nodes:
        node.SetAndObserveTransformNodeID(scenes.transform(20, (1, 2, 3)).GetID())
    np.testing.assert_array_equal([array(result) for result in logic.denoise(nodes)], expected)
    nodes[1].SetAndObserveTransformNodeID(scenes.transform(21, (1, 2, 3)).GetID())
    with pytest.raises(DenoiseError, match="not all on one grid"):
        logic.denoise(nodes)


def test_extra_outputs_follow_the_strength(logic):
    node = scenes.dwi()
    result = logic.denoise(node, noise_map=True, removed=True, adc=True)
    outcome, full = logic.outcome_of(result), array(result).copy()
    assert array(outcome.noise_map).shape == array(node).shape[:3]
    assert np.median(array(outcome.noise_map)) > 0
    windows = {(n.GetDisplayNode().GetWindow(), n.GetDisplayNode().GetLevel()) for n in outcome.adc}
    assert windows == {(3000, 1500)}
    logic.runner.worker.stop()

    for strength in (0.4, 0, 1):
        outcome.set_strength(strength)
        expected = array(node) + strength * (full - array(node))
        np.testing.assert_allclose(array(result), expected, atol=1e-3 if strength else 0)
        np.testing.assert_allclose(array(outcome.removed[0]), array(node) - expected, atol=1e-3)
        for adc, images in zip(outcome.adc, (node, result), strict=True):
            fitted = adc_map(array(images), scenes.series().bvals)
            np.testing.assert_allclose(array(adc), fitted, atol=0.01)
    assert np.array_equal(array(result), full)
    assert not logic.runner.worker.running


@pytest.mark.parametrize("as_segmentation", [False, True])
def test_mask_on_another_grid_limits_the_change(app, logic, as_segmentation):
    node = scenes.radiograph()
    labels = np.zeros((1, 30, 40), np.uint8)
    labels[:, 5:25, 10:30] = 2
    mask = slicer.util.addVolumeFromArray(
        labels, scenes.PICTURE_AXES, "mask", "vtkMRMLLabelMapVolumeNode"
    )
    if as_segmentation:
        segmentation = app.scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
        slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(
            mask, segmentation
        )
        mask = segmentation
    mask.SetAndObserveTransformNodeID(scenes.transform(shift=(-10, -4, 0)).GetID())
    rows, columns = np.nonzero((array(logic.denoise(node, mask)) != array(node))[0])
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (25, 44, 60, 79)


def test_a_segment_drawn_as_a_surface_is_a_mask_too(app, logic):
    node = scenes.dwi()
    sphere = vtk.vtkSphereSource()
    sphere.SetCenter((scenes.OBLIQUE @ [16, 18, 3, 1])[:3])
    sphere.SetRadius(6)
    sphere.Update()
    mask = app.scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    mask.GetSegmentation().SetSourceRepresentationName("Closed surface")
    mask.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "sphere")
    changed = np.argwhere((array(logic.denoise(node, mask)) != array(node)).any(axis=-1))
    np.testing.assert_allclose(changed.mean(axis=0), [3, 18, 16], atol=0.5)
    assert np.ptp(changed, axis=0).max() <= 6
    assert not mask.GetSegmentation().ContainsRepresentation("Binary labelmap")


def _colour():
    return scenes.radiograph(np.stack([scenes.picture() // n for n in (1, 2, 4)], -1)), {}


def _label_map():
    labels = np.ones((3, 20, 20), np.uint8)
    return slicer.util.addVolumeFromArray(labels, None, "l", "vtkMRMLLabelMapVolumeNode"), {}


def _ct():
    voxels = np.full((8, 32, 32), -1000, np.int16)
    voxels[:, 8:24, 8:24] = np.random.default_rng(0).normal(40, 20, (8, 16, 16))
    return slicer.util.addVolumeFromArray(voxels, None, "head"), {}


def _tensors():
    image = vtk.vtkImageData()
    image.SetDimensions(4, 4, 4)
    image.GetPointData().SetTensors(numpy_to_vtk(np.ones((64, 9)), deep=True))
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLDiffusionTensorVolumeNode")
    node.SetAndObserveImageData(image)
    return node, {"kind": "dwi"}


def _other_grids():
    nodes = [scenes.volume(0, "a"), scenes.volume(1, "b")]
    nodes[1].SetOrigin(5, 5, 5)
    return nodes, {}


def _nan():
    pixels = scenes.picture().astype(np.float32)
    pixels[3, 3] = np.nan
    return scenes.radiograph(pixels), {}


def _empty_mask():
    return scenes.radiograph(), {
        "mask": slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    }


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (_colour, "colour"),
        (_label_map, "label map|segmentation"),
        (_ct, "CT"),
        (_tensors, "tensors"),
        (lambda: (scenes.volume(0, "ep2d_diff_ADC"), {}), "ADC"),
        (lambda: (scenes.volume(0, "head"), {}), "[Kk]ind"),
        (lambda: (scenes.dwi(), {"kind": "panoramic"}), "one 2-D image"),
        (lambda: (scenes.dwi(), {"bvals": [0, 1000]}), "2 b-values.*7 volumes"),
        (lambda: (scenes.dwi(), {"model": "naada"}), "naada is for panoramic"),
        (lambda: (slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"), {}), "no image"),
        (lambda: (slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode"), {}), "no image"),
        (lambda: (slicer.mrmlScene.AddNewNodeByClass("vtkMRMLModelNode"), {}), "no image"),
        (_other_grids, "grid"),
        (_nan, "NaN"),
        (_empty_mask, "mask is empty"),
    ],
)
def test_unfit_input_is_refused_with_the_reason_and_adds_nothing(logic, build, reason):
    node, settings = build()
    before = scenes.data_nodes()
    with pytest.raises(DenoiseError, match=reason):
        logic.denoise(node, **settings)
    assert scenes.data_nodes() == before


def test_insisting_and_denoising_twice_are_warned_of(logic):
    insisted = logic.denoise(scenes.volume(0, "ADC"), kind="dwi")
    assert "ADC" in logic.outcome_of(insisted).report.warnings[0]
    twice = logic.denoise(logic.denoise(scenes.radiograph()))
    assert "already" in logic.outcome_of(twice).report.warnings[0]


def test_real_radiograph(logic, shared_data):
    pixels = np.array(Image.open(shared_data / "panoramic/test/96.png"))
    node = scenes.radiograph(pixels)
    removed = pixels - array(logic.denoise(node))[0]
    assert 0.1 < removed.std() < 5
    assert np.array_equal(array(node)[0], pixels)


def test_real_dwi_nrrd_as_a_dwi_node_and_as_a_sequence(app, logic, shared_data):
    path = str(shared_data / "formats/nrrd_gradfirst_helix_synthetic/helix-DWI.nhdr")
    node = app.volumes.AddArchetypeVolume(path, "dwi", 4)
    result = logic.denoise(node, noise_level="2%")
    assert_same_diffusion_table(node, result)

    sequence = logic.denoise(app.sequences.AddSequence(path), noise_level="2%")
    np.testing.assert_allclose(
        logic.outcome_of(sequence).settings.bvals, vtk_to_numpy(node.GetBValues()), atol=0.1
    )
    np.testing.assert_allclose(scenes.items(sequence), array(result), atol=0.01)
    assert sequence.GetAttribute("DWMRI_gradient_0003") == node.GetAttribute("DWMRI_gradient_0003")
