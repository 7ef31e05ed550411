import os

import pytest

from glowpy import GlowError
from glowpy.support.files import replacing


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


def test_the_longest_name_can_be_written(tmp_path):
    with replacing(path := tmp_path / ("n" * 255)) as file:
        file.write(b"new")
    assert path.read_bytes() == b"new"


@pytest.mark.posix
def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "out").touch(0o600)
    with replacing(path) as file:
        file.write(b"new")
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.posix
def test_a_link_stays_a_link(tmp_path):
    (link := tmp_path / "link").symlink_to("target")
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (tmp_path / "target").read_bytes() == b"new"


@pytest.mark.posix
def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(pipe) as file:
            file.write(b"new")
        assert (reader.read(), pipe.is_fifo()) == (b"new", True)


@pytest.mark.parametrize("name", [".", "absent/out"])
def test_a_place_that_takes_no_file_is_named(tmp_path, name):
    with pytest.raises(GlowError, match="cannot write the file"), replacing(tmp_path / name):
        pass
