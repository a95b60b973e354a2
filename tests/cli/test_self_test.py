"""The self-test, and with it the promise that nothing leaves the computer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

from audit_engine import InputError
from audit_engine.models import hub
from audit_engine.workflows import self_test
from audit_engine.workflows.self_test import files, known_answer

CONTROL = """
import socket
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
"""


def traced(log, *arguments):
    """Run Python, and list what it or any process or library under it sends to a network."""
    calls = "trace=connect,sendto,sendmsg,sendmmsg,listen"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", calls, "-o", log]
    settings = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    done = subprocess.run(
        [*strace, sys.executable, *arguments], capture_output=True, text=True, env=settings
    )
    lines = log.read_text("utf-8").splitlines()
    return done, [line for line in lines if "AF_INET" in line or " listen(" in line]


@pytest.mark.skipif(not shutil.which("strace"), reason="it needs strace, which only Linux has")
def test_a_whole_audit_and_every_format_pass_and_open_no_connection(
    tmp_path, home, backbone, display
):
    if subprocess.run(["strace", "true"], capture_output=True).returncode:
        pytest.skip("this system lets no process trace another")
    assert len(traced(tmp_path / "control", "-c", CONTROL)[1]) == 2
    done, connections = traced(tmp_path / "log", "-m", "audit_engine", "self-test")
    assert (done.returncode, done.stderr, connections) == (0, "", []), done.stdout
    assert f"The self-test passed: {len(self_test.CHECKS) + 1} passed," in done.stdout
    assert not (home / "self-test").exists()


def test_telemetry_is_off_before_any_library_is_imported():
    code = "import os, audit_engine; print(*(v for n, v in os.environ.items() if 'TELEM' in n))"
    settings = os.environ | {"ORT_DISABLE_TELEMETRY": "0", "HF_HUB_DISABLE_TELEMETRY": "0"}
    assert set(subprocess.check_output([sys.executable, "-c", code], env=settings).split()) == {
        b"1"
    }


@pytest.mark.parametrize(
    ("private", "login", "sent"),
    [(False, "secret", [False]), (True, "secret", [False, True]), (True, None, [False])],
)
def test_a_login_is_sent_only_for_a_model_that_needs_it(monkeypatch, private, login, sent):
    class PrivateError(huggingface_hub.errors.GatedRepoError):
        def __init__(self):
            pass

    def download(_name, file, token):
        tokens.append(token)
        if private and not token:
            raise PrivateError
        return file

    tokens = []
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "get_token", lambda: login)
    if private and not login:
        with pytest.raises(InputError, match="could not be downloaded"):
            hub.download_file("clinic/model", "weights")
    else:
        assert hub.download_file("clinic/model", "weights") == Path("weights")
    assert tokens == sent


def test_a_fault_is_reported_without_the_users_folder_and_the_rest_go_on(
    cuecheck, home, monkeypatch
):
    checks = {check.name: check for check in self_test.CHECKS}
    chosen = [checks[f"files.{name}"] for name in ("tables", "tables", "finder", "pictures")]
    monkeypatch.setattr(self_test, "CHECKS", chosen)  # The second finds its folder taken.
    monkeypatch.setattr("audit_engine.desktop.has_display", lambda: False)
    code, summary, _ = cuecheck("self-test")
    assert code == 1
    assert "The self-test FAILED: 2 skipped, 2 passed, 1 failed" in summary
    assert ("FileExistsError" in summary, "<data>" in summary) == (True, True)
    assert home.name not in summary


def test_a_wrong_decoder_and_a_wrong_answer_fail(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "decode", lambda _path: np.zeros((64, 64, 3), np.uint8))
    with pytest.raises(InputError, match=r"\.png image was read wrongly"):
        self_test.run_check("files.pictures", tmp_path / "pictures")
    monkeypatch.setattr(known_answer, "_ANSWERS", {"red": "shortcut", "blue": "shortcut"})
    with pytest.raises(InputError, match="The answers are"):
        self_test.run_check("known_answer.audit", tmp_path / "audit")
