"""A layout manager whose slice views are rendered by Slicer's own logic, with no window."""

import xml.etree.ElementTree as ElementTree
from types import SimpleNamespace

import slicer
import vtk
from PySide6.QtCore import QTimer
from vtk.util.numpy_support import vtk_to_numpy

TITLE_BAR = 22


class LayoutManager:
    def __init__(self, make_logic):
        self.size = (1000, 760)
        self._make_logic = make_logic
        self._slice_logics = {}
        self._layouts = slicer.vtkMRMLLayoutLogic()
        self._layouts.SetMRMLScene(slicer.mrmlScene)
        self._node = self._layouts.GetLayoutNode()
        self.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)

    @property
    def layout(self):
        return self._node.GetViewArrangement()

    def layoutLogic(self):
        return self._layouts

    def setLayout(self, number):
        assert self._node.IsLayoutDescription(number)
        self._node.SetViewArrangement(number)
        for tag in self.visible():
            if tag not in self._slice_logics:
                logic = self._slice_logics[tag] = self._make_logic(slicer.vtkMRMLSliceLogic)
                logic.SetSliceNode(slicer.mrmlScene.GetSingletonNode(tag, "vtkMRMLSliceNode"))
        # In the application too, views get their size only once events are handled.
        QTimer.singleShot(0, self._resize)

    def sliceWidget(self, tag):
        logic = self._slice_logics.get(tag)
        return logic and SimpleNamespace(sliceLogic=lambda: logic)

    # What follows is for tests; the application has none of it.

    def _description(self):
        return ElementTree.fromstring(self._node.GetLayoutDescription(self.layout))

    def stacked(self):
        return self._description().get("type") == "vertical"

    def visible(self):
        views = self._description().iterfind(".//view[@class='vtkMRMLSliceNode']")
        return [view.get("singletontag") for view in views]

    def _resize(self):
        width, height = self.size
        tags = self.visible()
        width, height = (
            (width, height // len(tags)) if self.stacked() else (width // len(tags), height)
        )
        for tag in tags:
            if tag in self._slice_logics:
                self._slice_logics[tag].ResizeSliceNode(width, height - TITLE_BAR)

    def render(self, tag):
        """What a view shows, as (rows, columns, RGBA) with the top row first."""
        connection = self._slice_logics[tag].GetImageDataConnection()
        flip = vtk.vtkImageFlip()
        flip.SetInputConnection(connection)
        flip.SetFilteredAxis(1)
        flip.Update()
        width, height, _ = flip.GetOutput().GetDimensions()
        return vtk_to_numpy(flip.GetOutput().GetPointData().GetScalars()).reshape(height, width, -1)
