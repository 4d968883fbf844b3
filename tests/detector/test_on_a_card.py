import numpy as np
import pytest

import lidaranchors as la

from .conftest import scenes

torch = pytest.importorskip("torch")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_run_from_a_card_learns_and_runs_alike_on_the_host(tmp_path):
    on_card = la.train(scenes(range(32)), None, tmp_path / "run", epochs=70, device="cuda")
    on_card.export(tmp_path / "model.onnx")
    unseen = scenes(range(100, 112))
    found = on_card.predict(unseen)
    assert la.evaluate(unseen, found, iou_thresholds=0.5).metrics["mean"]["ap_3d"] > 75
    for name in ("run", "model.onnx"):
        on_host = la.Detector.load(tmp_path / name, device="cpu").predict(unseen)
        sure = (own.filter(own.scores > 0.5).boxes for own in (found, on_host))
        np.testing.assert_allclose(*sure, atol=0.02)
