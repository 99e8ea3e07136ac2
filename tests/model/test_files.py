"""Saving onto something other than an ordinary, writable file."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from xpboost import AdaBoostClassifier

from ..problems import problem


@pytest.fixture(scope="module")
def model():
    return AdaBoostClassifier(3).fit(*problem(0))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_written_through(model, tmp_path):
    pipe, file = tmp_path / "pipe", tmp_path / "model.json"
    os.mkfifo(pipe)
    model.save(file)
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(model.save, pipe)
        assert pipe.read_bytes() == file.read_bytes()
        saving.result()
    assert pipe.is_fifo()


def test_a_read_only_file_is_refused(model, tmp_path):
    file = tmp_path / "model.json"
    file.write_text("keep")
    file.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only.*model\.json"):
        model.save(file)
    assert file.read_text() == "keep"
    assert list(tmp_path.iterdir()) == [file]
