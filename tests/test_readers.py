"""Whatever a card, mask or project file holds, its reader gives a result or a message."""

import contextlib
import copy
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_engine import InputError, ModelCard
from audit_engine.data.masks import decode_mask, encode_mask
from audit_engine.project.project import Project
from audit_engine.schema.card import read_card
from tests.project.test_project import FORMAT_1
from tests.scenes import DISC, card

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@st.composite
def altered(draw, values):
    """The same JSON with one value, at any depth, replaced."""
    node = values = copy.deepcopy(values)
    while True:
        key = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and draw(st.booleans())):
            node[key] = draw(JSON)
            return json.dumps(values).encode()
        node = node[key]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("readers")


@given(altered(card().model_dump(mode="json")) | st.binary(max_size=20))
def test_a_card(folder, content):
    (folder / "card.json").write_bytes(content)
    with contextlib.suppress(InputError):
        read = read_card(folder / "card.json")
        assert ModelCard.model_validate_json(read.as_json()) == read


@given(altered(json.loads((FORMAT_1 / "project.json").read_bytes())) | st.binary(max_size=20))
def test_a_project(folder, content):
    (folder / "project.json").write_bytes(content)
    with contextlib.suppress(InputError):
        project = Project.open(folder)
        assert (folder / "project.json").read_bytes() == content
        project.save()
        assert Project.open(folder).state == project.state


@given(st.integers(0, len(encode_mask(DISC))), st.binary(max_size=3), st.booleans())
def test_a_damaged_mask_is_never_read_as_another(at, noise, cut):
    whole = encode_mask(DISC)
    with contextlib.suppress(InputError):
        read = decode_mask(whole[:at] + noise + whole[at + len(noise) :] * (not cut))
        assert np.array_equal(read, DISC)
