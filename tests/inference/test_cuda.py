"""With a graphics card, the rest of the suite runs on it too. These compare it with the CPU."""

import numpy as np
import pytest
import torch

from audit_engine.models.small_cnn import small_cnn
from tests.scenes import Reader

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no graphics card")


def test_an_audit_on_the_card_gives_the_processors_figures(scene, monkeypatch):
    torch.manual_seed(0)
    model, steps = small_cnn(2), ("ablation", "attribution")
    on_card = scene.audit(model, steps=steps)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    on_processor = scene.audit(model, steps=steps)
    assert (on_card.model.device, on_processor.model.device) == ("cuda", "cpu")
    assert on_card.baseline.confusion == on_processor.baseline.confusion
    effects = [[test.effect.value for test in r.cues[0].tests] for r in (on_card, on_processor)]
    assert np.allclose(*effects, atol=1e-6)
    assert [each.unavailable for each in on_card.attribution.methods] == [None] * 3


def test_a_batch_that_does_not_fit_is_halved(scene):
    class Greedy(Reader):
        def forward(self, batch):
            if batch.is_cuda:  # Room for ten images, and no more.
                room = torch.cuda.get_device_properties(0).total_memory // 100
                torch.empty(room * (len(batch) > 10) * 200, dtype=torch.uint8, device="cuda")
            return super().forward(batch)

    result = scene.audit(Greedy(cue=8))
    assert (result.model.device, result.cues[0].verdict) == ("cuda", "relies")
