"""What the panel's sections share."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .panel import Panel


class Section:
    """Handlers store what the user did; `refresh` then draws the section from what is stored."""

    def __init__(self, panel: "Panel") -> None:
        self.panel, self.ui, self.choices = panel, panel.ui, panel.choices


def show_text(label: Any, text: str) -> None:
    label.text = text
    label.visible = bool(text)


def show_row(visible: bool, *widgets: Any) -> None:
    for widget in widgets:
        widget.visible = visible
