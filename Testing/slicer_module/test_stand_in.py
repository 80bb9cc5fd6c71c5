"""The stand-in refuses what PythonQt refuses, or the other tests here would prove little."""

import sys

import pytest
import shiboken6

from Testing.slicer_module.stand_in.pythonqt import unwrap


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("ui.kindBox.currentText()", TypeError),
        ("ui.kindBox.count = 3", AttributeError),
        ("ui.kindBox.curentIndex = 1", AttributeError),
        ("ui.statusLabel.text = 3", AttributeError),
        ("ui.kindBox.addItem(text='a')", ValueError),
        ("qt.QTimer(interval=3)", ValueError),
        ("ui.strengthSlider.setRange(0, 1)", AttributeError),
        ("ui.advancedSection.setCollapsed(True)", AttributeError),
        ("ui.inputSelector.setNodeTypes([])", AttributeError),
        ("ui.noiseSlider.connect('valueChanged(double)', print)", AssertionError),
        ("qt.Qt.Checked.value", AttributeError),
        ("qt.Qt.CheckState.Checked", AttributeError),
        ("label = qt.QLabel(); shiboken6.delete(unwrap(label)); label.text", ValueError),
    ],
)
def test_refusals(ui, code, error):
    with pytest.raises(error):
        exec(code, {"ui": ui, "qt": sys.modules["qt"], "shiboken6": shiboken6, "unwrap": unwrap})


def test_a_default_argument_is_overwritten_by_the_signal(app):
    slider, got = sys.modules["qt"].QSlider(), []
    slider.connect("valueChanged(int)", lambda name="default": got.append(name))
    slider.connect("valueChanged(int)", lambda: got.append("dropped"))
    slider.value = 7
    assert got == [7, "dropped"]
