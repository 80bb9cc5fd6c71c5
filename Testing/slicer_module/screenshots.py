"""Draws the pictures in Resources/ from the generated samples.

    python -m Testing.slicer_module.screenshots

The panel is the real one on PySide6, and the views are rendered by Slicer's slice logic. Their
title bars and the arrangement imitate the application, which is not running.
"""

import argparse
from pathlib import Path

import numpy as np
import slicer
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from Testing.slicer_module.stand_in import application
from Testing.slicer_module.stand_in.views import TITLE_BAR


def capture(app):
    """The panel, with the visible views to its right."""
    app.run_for(0.2)
    manager, panel = app.layoutManager(), app.frame.grab().toImage()
    width, height = manager.size
    picture = QImage(panel.width() + width, height, QImage.Format_RGB32)
    picture.fill(Qt.black)
    with QPainter(picture) as painter:
        painter.drawImage(0, 0, panel)
        for place, tag in enumerate(manager.visible()):
            rendered = manager.render(tag)
            pixels = np.ascontiguousarray(rendered[..., :3] * (rendered[..., 3:] > 0))
            rows, columns = pixels.shape[:2]
            left = panel.width() + (0 if manager.stacked() else place * columns)
            top = place * (rows + TITLE_BAR) if manager.stacked() else 0
            view = QImage(pixels.data, columns, rows, 3 * columns, QImage.Format_RGB888)
            painter.drawImage(left, top + TITLE_BAR, view)
            node = manager.sliceWidget(tag).sliceLogic().GetSliceNode()
            bar = QRect(left + 2, top, columns - 2, TITLE_BAR)
            painter.fillRect(bar, QColor.fromRgbF(*node.GetLayoutColor()))
            painter.drawText(bar, Qt.AlignVCenter, f"  {node.GetLayoutLabel()}")
    return picture


def draw_icon(path):
    icon = QImage(128, 128, QImage.Format_ARGB32)
    icon.fill(Qt.transparent)
    with QPainter(icon) as painter:
        source = application.FOLDER / "Resources/Icons/NoiseAwareDenoise.svg"
        QSvgRenderer(str(source)).render(painter)
    icon.save(str(path))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--into", type=Path, default=application.FOLDER.parent / "Resources")
    folder = parser.parse_args().into
    (folder / "Screenshots").mkdir(parents=True, exist_ok=True)
    app = application.start()
    widget = app.open_module()
    panel, ui = widget.panel, widget.panel.ui
    app.frame.setFont(QFont("DejaVu Sans", 9))
    app.layoutManager().size = (850, app.frame.height())

    def denoise_and_save(name):
        ui.denoiseButton.click()
        app.run_until(lambda: not widget.logic.runner.busy)
        assert panel.result.outcome, panel.status
        if name == "diffusion":
            ui.viewBox.currentIndex = 1
        capture(app).save(str(folder / "Screenshots" / f"{name}.jpg"), quality=82)

    draw_icon(folder / "NoiseAwareDenoise.png")
    ui.sampleButton.click()
    denoise_and_save("radiograph")
    ui.inputSelector.setCurrentNode(slicer.util.getNode("Sample diffusion scan"))
    denoise_and_save("diffusion")
    widget.cleanup()


if __name__ == "__main__":
    main()
