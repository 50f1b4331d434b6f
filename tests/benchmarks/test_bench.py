import re

import pytest

from ownflow.app import bench
from ownflow.app.errors import UserError


def test_a_tiny_run_prints_every_figure_beside_its_baseline(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setattr(bench, "_WARM_UP", 2)
    monkeypatch.setattr(bench, "_BLOCK", 2)
    bench.run(size=(96, 72), device="cpu", frames=3)
    text = capsys.readouterr().out
    assert "96×72 on cpu" in text
    assert re.search(r"Step, mean\W+[\d.]+ ms\W+Farnebäck\W+[\d.]+ ms\W+[\d.]+×", text)
    assert float(re.search(r"Floor, arithmetic\W+([\d.]+) GFLOP", text)[1]) > 0.3
    assert re.search(r"Floor, memory\W+[\d.]+ GB at \d+/s\W+[\d.]+ ms\W+[\d.]+×", text)
    assert re.search(r"Steps a second\W+[\d.]+", text)
    flows = re.findall(r"flow error\W+([\d.]+) px\W+DIS\W+([\d.]+) px\W+([\d.]+)×", text)
    assert len(flows) == len(re.findall(r"prediction\W+[\d.]+ dB\W+copying\W+[\d.]+ dB", text)) == 2
    for ours, dis, ratio in flows:
        assert float(ratio) == pytest.approx(float(ours) / float(dis), rel=0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"size": (32, 32)}, "32x32"), ({"frames": 0}, "got 0"), ({"device": "abacus"}, "abacus")],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(UserError, match=cause):
        bench.run(**options)
