import os

import pytest

from roi_qdrant.atomic import write_atomically


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    path = tmp_path / "catalog.json"
    write_atomically(path, b"first")
    write_atomically(path, b"second")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(path, b"third")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [(path.name, b"second")]
