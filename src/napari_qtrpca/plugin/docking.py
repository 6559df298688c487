"""The docks' shape, where they first appear, and when they close."""

from collections.abc import Callable

from napari.settings import get_settings
from qtpy.QtCore import QEvent, Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

NARROWEST_DOCK = 325


def scrolling_column(area: QScrollArea) -> QVBoxLayout:
    """The layout of a side dock, which scrolls when it is short, so that no text is cut off."""
    area.setWidget(QWidget())
    area.setWidgetResizable(True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setMinimumWidth(NARROWEST_DOCK)
    area.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
    return QVBoxLayout(area.widget())


def once_docked(widget: QWidget, place: Callable[[QMainWindow, QDockWidget], None]) -> None:
    """Call `place` once napari has put the widget in a dock."""
    timer = QTimer(widget)

    def docked() -> None:
        dock = timer.parent().parent()
        if isinstance(dock, QDockWidget) and isinstance(window := dock.parentWidget(), QMainWindow):
            place(window, dock)
        timer.deleteLater()

    timer.setSingleShot(True)
    timer.timeout.connect(docked)
    timer.start(0)


def dock_as_tab(kind: type[QWidget], window: QMainWindow, dock: QDockWidget) -> None:
    """Share the place of a widget of this kind on the same side, as neither has room above the other."""
    for other in window.findChildren(QDockWidget):
        is_beside = window.dockWidgetArea(other) == window.dockWidgetArea(dock) and other.isVisible()
        if isinstance(other.widget(), kind) and is_beside and not (other.isFloating() or dock.isFloating()):
            window.tabifyDockWidget(other, dock)
            dock.show()
            dock.raise_()


def dock_below(window: QMainWindow, dock: QDockWidget) -> None:
    """Move a dock under the canvas, unless napari remembers where the user put it.

    The manifest has a field for this, but a plugin that uses it does not load in napari 0.7.
    """
    if dock.objectName() not in get_settings().application.plugin_widget_positions:
        window.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, dock)
        window.resizeDocks([dock], [dock.widget().sizeHint().height()], Qt.Orientation.Vertical)


def is_closing(widget: QWidget, event: QEvent) -> bool:
    """napari closes a dock by taking the widget out of it."""
    return event.type() == QEvent.Type.Close or (event.type() == QEvent.Type.ParentChange and widget.parent() is None)
