"""A damaged cache costs only time."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from audit_engine.inference.cache import Cache
from tests.scenes import Reader, make_scene, save_script


@pytest.fixture
def cached(tmp_path, home):
    """An audit that gives its figures and findings, and the file that it has filled."""
    scene, model = make_scene(tmp_path, count=20), save_script(tmp_path / "m.pt", Reader(cue=8))

    def audit(**settings):
        steps = ("ablation", "probe")
        result = scene.audit(model, trust_model=True, steps=steps, settings=settings)
        figures = result.changed(created="", settings=None, findings=())
        return figures, "cache_unusable" in [finding.code for finding in result.findings]

    return audit, audit()[0], home / "cache" / "cache.sqlite"


def test_one_flipped_bit_in_any_kind_of_entry_is_noticed_and_mended(cached):
    audit, expected, file = cached
    with closing(sqlite3.connect(file)) as database:
        entries = database.execute("SELECT key, value FROM entries").fetchall()
    signs = (b"classes", b"device", b"PNG", b"p_value")  # A card, backend, mask and probe.
    chosen = [next(entry for entry in entries if sign in entry[1]) for sign in signs]
    chosen.append(next(entry for entry in entries if len(entry[1]) == 32))  # Two scores.
    for key, value in chosen:
        flipped = value[:-2] + bytes([value[-2] ^ 0x10]) + value[-1:]
        with closing(sqlite3.connect(file)) as database, database:
            database.execute("UPDATE entries SET value = ? WHERE key = ?", (flipped, key))
        assert audit() == (expected, True)
        assert audit() == (expected, False)


def damaged(content, random):
    """Return the file as a failing disk, a cut-off copy or a stray write might leave it."""
    data, kind = np.frombuffer(content, np.uint8).copy(), random.integers(5)
    schema = content.index(b"CREATE TABLE")
    if kind == 0:
        data[random.integers(len(data), size=20)] = random.integers(256, size=20)
    elif kind == 1:
        data[random.integers(120)] ^= 1 << random.integers(8)  # The header.
    elif kind == 2:
        data[schema + random.integers(-30, 70)] = random.integers(256)
    elif kind == 3:
        page = 4096 * random.integers(len(data) // 4096)
        data[page : page + 4096] = random.integers(256, size=4096) * random.integers(2)
    else:
        data = data[: random.integers(len(data))]
    return data.tobytes()


def test_seeded_damage_changes_no_figure(cached, cuecheck):
    audit, expected, file = cached
    content, noticed = file.read_bytes(), 0
    for seed in range(25):
        file.write_bytes(broken := damaged(content, np.random.default_rng(seed)))
        figures, said = audit()
        assert figures == expected, seed
        noticed += said
        assert audit() == (expected, False), seed
        if seed < 8:
            file.write_bytes(broken)
            assert audit(cache=False)[0] == expected, seed
            file.write_bytes(broken)
            assert cuecheck("cache", "--clear")[0] == 0, seed
    assert noticed >= 15


def test_much_more_damage_never_gives_a_wrong_value(home, cuecheck):
    random = np.random.default_rng(0)
    values = {random.bytes(20): random.bytes(size) for size in random.choice([0, 16, 6000], 40)}
    with Cache() as cache:
        for key, value in values.items():
            cache.put(key, value)
    file = home / "cache" / "cache.sqlite"
    content = file.read_bytes()
    for seed in range(400):
        file.write_bytes(broken := damaged(content, np.random.default_rng(seed)))
        with Cache() as cache:
            assert cache.get(list(values)).items() <= values.items(), seed
            assert cache.trouble is None, seed
        if seed % 4 == 0:
            file.write_bytes(broken)
            assert cuecheck("cache", "--clear")[0] == 0, seed
