"""Decoding compressed DICOM in other processes, since a damaged file can crash its decoder.

Run as a script, this is such a process. It imports nothing of CueCheck's, so that it starts fast.
"""

import atexit
import io
import os
import pickle
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np

_LONGEST_SECONDS = 120
_idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()


def decode_apart(path: Path) -> np.ndarray | None:
    """Return the file's stored values, or None if every decoder fails, crashes or hangs."""
    content, decoder = path.read_bytes(), _idle_decoder()
    assert decoder.stdin
    assert decoder.stdout
    watchdog = threading.Timer(_LONGEST_SECONDS, decoder.kill)
    watchdog.start()
    try:
        pickle.dump(content, decoder.stdin)
        decoder.stdin.flush()
        values = np.lib.format.read_array(_Stream(decoder), allow_pickle=False)
    except (OSError, ValueError, EOFError):
        _stop(decoder)
        return None
    finally:
        watchdog.cancel()
    _idle.put(decoder)
    return values if values.size else None


class _Stream:
    """Hides that the pipe is a file, in which numpy would try to seek."""

    def __init__(self, decoder: subprocess.Popen[bytes]) -> None:
        assert decoder.stdout
        self.read = decoder.stdout.read


def _idle_decoder() -> subprocess.Popen[bytes]:
    with suppress(queue.Empty):
        while (decoder := _idle.get_nowait()).poll() is not None:
            _stop(decoder)
        return decoder
    return subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _stop(decoder: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), decoder:
        decoder.kill()


@atexit.register
def _stop_all() -> None:
    while not _idle.empty():
        _stop(_idle.get())


def _serve() -> None:
    """Answer each file on the standard input with an array, until that is closed."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Decoders print their complaints.
    while True:
        try:
            file = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        np.save(content := io.BytesIO(), _decoded(file), allow_pickle=False)
        answers.write(content.getbuffer())
        answers.flush()


def _decoded(content: bytes) -> np.ndarray:
    import pydicom

    with suppress(Exception):  # A damaged file can make pydicom raise almost anything.
        file = pydicom.dcmread(io.BytesIO(content), force=True)
        plugins = pydicom.pixels.get_decoder(file.file_meta.TransferSyntaxUID).available_plugins
        for plugin in sorted(plugins, key="gdcm".__eq__):  # GDCM is the likeliest to crash.
            with suppress(Exception):
                return np.asarray(pydicom.pixels.pixel_array(file, decoding_plugin=plugin))
    return np.zeros(0)


if __name__ == "__main__":
    _serve()
