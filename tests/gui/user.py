"""Drives the real window by what is on the screen, with mouse and key events."""

from audit_engine.gui.editor.canvas import Canvas
from audit_engine.gui.main_window import MainWindow
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QAccessible
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QFileDialog,
    QLabel,
    QLineEdit,
    QListWidget,
    QPlainTextEdit,
    QSlider,
    QToolButton,
    QWidget,
)

PATIENCE = 180_000
LEFT = Qt.MouseButton.LeftButton
CONTROLS = (
    *(QAbstractButton, QAbstractItemView, QAbstractSpinBox),
    *(QComboBox, QLineEdit, QPlainTextEdit, QSlider),
)


class User:
    def __init__(self, qtbot):
        self.qtbot = qtbot
        self._windows, self.clicked, self.seen = [], [], ""
        self.has_mouse = True
        self.launch()

    def launch(self, folder=None):
        self.window = MainWindow()
        self._windows.append(self.window)
        self.window.show()
        if folder:
            self.window.open_project(folder)

    def quit(self):
        while dialog := QApplication.activeModalWidget():
            dialog.reject()
        self.window._close_project()
        for window in self._windows:
            window.close()
            window.deleteLater()
        # Qt must delete them, in its own order, before Python's collector does.
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    @property
    def session(self):
        return self.window.workspace.session

    @property
    def front(self):
        return QApplication.activeModalWidget() or self.window

    def wait(self, condition):
        try:
            self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)
        except self.qtbot.TimeoutError as error:
            raise AssertionError(f"Gave up waiting. The screen says: {self.screen()}") from error
        return condition()

    def visible(self, kind):
        return [widget for widget in self.front.findChildren(kind) if widget.isVisible()]

    def screen(self):
        lists = [each.item(at) for each in self.visible(QListWidget) for at in range(each.count())]
        return "\n".join(each.text() for each in (*self.visible(QLabel), *lists))

    def sees(self, text):
        self.wait(lambda: text in self.screen())
        self.seen += self.screen()

    def click(self, text):
        def match():
            # A new button can have no height until it is laid out, and a click would miss it.
            shown = (b for b in self.visible(QAbstractButton) if not b.rect().isEmpty())
            buttons = (b for b in shown if b.isEnabled())
            return next((b for b in buttons if text in (b.text(), b.accessibleName())), None)

        target = self.wait(match)
        self.clicked.append(text)
        self._check_access()
        if not self.has_mouse:
            self._tab_to(target)
            QTest.keyClick(target, Qt.Key.Key_Space)
            return
        point = target.rect().center()
        point.setX(min(point.x(), 10))
        QTest.mouseClick(target, LEFT, pos=point)

    def _tab_to(self, target):
        for _ in range(60):
            if target.hasFocus():
                return
            self.press(Qt.Key.Key_Tab)
        raise AssertionError(f"Tab never reaches “{target.text() or target.accessibleName()}”.")

    def _check_access(self):
        """Hold every screen that a test clicks in to what screen readers and the keyboard need."""
        for control in self.visible(QWidget):
            if not isinstance(control, CONTROLS) or isinstance(control.parent(), CONTROLS):
                continue
            name = QAccessible.queryAccessibleInterface(control).text(QAccessible.Text.Name)
            where = f"A {type(control).__name__} on this screen: {self.screen()}"
            assert name, f"A screen reader has no name for it. {where}"
            is_one_of_a_group = isinstance(control, QAbstractButton) and control.group()
            can_tab = control.focusPolicy() & Qt.FocusPolicy.TabFocus
            assert can_tab or is_one_of_a_group, f"Tab does not reach “{name}”. {where}"

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.front.activateWindow()
        self.wait(self.front.isActiveWindow)
        QTest.keyClick(QApplication.focusWidget() or self.front, key, modifier)

    def type_into(self, field, text):
        QTest.keyClick(field, "a", Qt.KeyboardModifier.ControlModifier)
        QTest.keyClicks(field, str(text))

    def from_menu(self, menu, entry):
        """Qt blocks while a button shows its menu, so the entry is triggered directly."""
        (control,) = (b for b in self.visible(QToolButton) if b.accessibleName() == menu)
        control.menu().aboutToShow.emit()
        (action,) = (a for a in control.menu().actions() if a.text().startswith(entry))
        assert action.isEnabled()
        action.trigger()

    def choose(self, button, path):
        self.from_menu(*button) if isinstance(button, tuple) else self.click(button)
        self.wait(lambda: isinstance(self.front, QFileDialog))
        field = self.front.findChild(QLineEdit, "fileNameEdit")
        field.setCompleter(None)  # Its pop-up would take the keys.
        self.front.activateWindow()
        self.wait(field.hasFocus)  # Without it, Qt rewrites the text while it is typed.
        self.type_into(field, path)
        QTest.keyClick(field, Qt.Key.Key_Return)
        self.wait(lambda: not isinstance(self.front, QFileDialog))

    @property
    def canvas(self):
        return self.wait(lambda: next((c for c in self.visible(Canvas) if c.image), None))

    def drag(self, *points, button=LEFT, release=True):
        """Points are in the image's pixels."""
        canvas = self.canvas
        first, *rest = (canvas.to_screen(QPointF(*point)).toPoint() for point in points)
        QTest.mousePress(canvas, button, pos=first)
        for point in rest:
            QTest.mouseMove(canvas, point)
        if release:
            QTest.mouseRelease(canvas, button, pos=(rest or [first])[-1])
