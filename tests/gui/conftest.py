import pytest
from audit_engine.gui import theme
from PySide6.QtCore import QCoreApplication, Qt

from audit_engine.project.project import Project
from tests.gui.user import User
from tests.scenes import card


@pytest.fixture(scope="session")
def qapp_args(display):
    QCoreApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    return ["tests"]


@pytest.fixture
def user(qtbot, qapp):
    theme.follow_system(qapp)
    person = User(qtbot)
    yield person
    person.quit()


@pytest.fixture
def project(tmp_path, scene):
    """Images and one cue, open at the Mark step."""
    made = Project.create(tmp_path / "project")
    cues = (made.new_cue("square", "per_image"),)
    view = made.state.view.changed(step=1)
    made.state = made.state.changed(data=str(scene.images), card=card(), cues=cues, view=view)
    made.save()
    return made


@pytest.fixture
def painter(user, project):
    user.window.open_project(project.folder)
    assert user.canvas.active
    return user
