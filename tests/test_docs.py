"""Every Python block of the README and the docs runs, and so does every example."""

import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pytestmark = pytest.mark.filterwarnings(
    "ignore:Port 8787 is already in use",
    "ignore::ResourceWarning",
    "ignore::pytest.PytestUnraisableExceptionWarning",
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    plt = pytest.importorskip("matplotlib.pyplot")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_blocks(on, page, capsys):
    code = "\n".join(blocks(page, "python"))
    if on.name != "cupy":
        if on.name != "numpy":
            pytest.skip("the docs use NumPy and CuPy")
        # With no GPU, NumPy stands in for CuPy.
        code = code.replace("import cupy", "import numpy as cupy").replace('"cuda"', '"cpu"')
    exec(compile(code, page.name, "exec"), {"__name__": "__main__"})
    printed = capsys.readouterr().out
    for promised in re.findall(r"^print\(.*\n# (.*)", code, re.M):
        assert promised in printed


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("breast_cancer", "Test accuracy: 0.9737"),
        ("accuracy_by_rounds", "30  0.9737"),
        ("iris_resampling", "1  0.0600  1.3758"),
        ("frame_to_production", "same scores: True\nONNX gives the same labels: True"),
        ("scorecard", "SQLite gives the same scores: True"),
    ],
)
def test_examples(name, expected, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [f"{name}.py"])
    runpy.run_path(ROOT / "examples" / f"{name}.py")
    assert expected in capsys.readouterr().out


def test_the_pictures_can_be_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["pictures.py"])
    runpy.run_path(ROOT / "examples" / "pictures.py")
    assert {path.name for path in tmp_path.iterdir()} == {"boundary.png", "explanation.png"}


def test_ci_runs_the_readmes_test_command():
    assert blocks(ROOT / "README.md", "sh")[1] in (ROOT / ".ci" / "run").read_text()
