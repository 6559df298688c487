"""Where the Plot dock first appears."""

from napari.settings import get_settings
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget


def dock_below(widget: QWidget) -> None:
    """Move a widget's dock under the canvas, unless napari remembers where the user put it.

    The manifest has a field for this, but a plugin that uses it does not load in napari 0.7.
    """
    dock = widget.parentWidget()
    if not isinstance(dock, QDockWidget) or not isinstance(window := dock.parentWidget(), QMainWindow):
        return
    if dock.objectName() not in get_settings().application.plugin_widget_positions:
        window.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, dock)
        window.resizeDocks([dock], [widget.sizeHint().height()], Qt.Orientation.Vertical)
