"""The comparison layouts. Registered at start-up, so that a scene saved in one opens in it."""

import slicer

# View: the colour of its title bar. The name is its label too.
VIEWS = {"Original": "#C9CED6", "Denoised": "#6EC5B8", "Removed": "#EDC56E", "Fade": "#9DB8E8"}
_VIEW_GROUP = 71  # links stay inside a group, so Slicer's usual views are left alone

# (the views, whether they lie above one another): the layout's number.
LAYOUTS = {
    (("Original", "Denoised"), False): 7101,
    (("Original", "Denoised"), True): 7102,
    (("Original", "Denoised", "Removed"), False): 7103,
    (("Original", "Denoised", "Removed"), True): 7104,
    (("Fade",), False): 7105,
    (("Fade",), True): 7106,
}


def view_tag(view: str) -> str:
    return f"NoiseAwareDenoise{view}"


def register_layouts() -> None:
    manager = slicer.app.layoutManager()
    if not manager:  # Slicer has no main window
        return
    node = manager.layoutLogic().GetLayoutNode()
    for (views, stacked), number in LAYOUTS.items():
        if not node.IsLayoutDescription(number):
            items = "".join(_item(view) for view in views)
            direction = "vertical" if stacked else "horizontal"
            node.AddLayoutDescription(number, f'<layout type="{direction}">{items}</layout>')


def _item(view: str) -> str:
    properties = {
        "orientation": "Axial",
        "viewlabel": view,
        "viewcolor": VIEWS[view],
        "viewgroup": _VIEW_GROUP,
    }
    body = "".join(
        f'<property name="{name}" action="default">{value}</property>'
        for name, value in properties.items()
    )
    return (
        f'<item><view class="vtkMRMLSliceNode" singletontag="{view_tag(view)}">{body}</view></item>'
    )
