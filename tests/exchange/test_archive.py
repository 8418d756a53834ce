import io
import stat
import struct
import tracemalloc
import zipfile
from contextlib import suppress
from random import Random

import pytest

from bigrade.course import Limits
from bigrade.exchange.archive import pack_files, unpack_files, unpack_upload
from bigrade.models.errors import BigradeError
from bigrade.notebook.files.released import ReleasedFile, ReleaseIndex
from bigrade.notebook.submission import MB

LIMITS = Limits(files=5, file_mb=1, submission_mb=2)


def build_archive(*names, data=b"x", mode=0, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            archive.writestr(entry, data, compression)
    return buffer.getvalue()


def test_pack_and_unpack_round_trip():
    files = {"a.ipynb": b"{}", "données/名前 1.txt": bytes(range(256)), "empty": b""}
    assert unpack_files(pack_files(files), LIMITS) == files


def test_drops_directories_and_ignored_entries():
    names = ["a.py", "b/", "__MACOSX/._a.py", ".ipynb_checkpoints/a.ipynb"]
    assert list(unpack_files(build_archive(*names), LIMITS)) == ["a.py"]


def test_converts_powershell_backslashes():
    assert list(unpack_files(build_archive("ps\\", "ps\\a.py"), LIMITS)) == ["ps/a.py"]


@pytest.mark.parametrize("name", ["../x", "/etc/x", "a/../../x", "..\\x", "a//b", "../", "C:\\x"])
def test_rejects_archive_with_path_traversal(name):
    with pytest.raises(BigradeError, match="leads out"):
        unpack_files(build_archive("fine.ipynb", name), LIMITS)


@pytest.mark.parametrize("kind", [stat.S_IFLNK, stat.S_IFIFO, stat.S_IFCHR])
def test_rejects_links_and_devices(kind):
    with pytest.raises(BigradeError, match="link or a device"):
        unpack_files(build_archive("a.ipynb", data=b"../../solutions", mode=kind | 0o777), LIMITS)


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("build", "expected_message"),
    [
        (lambda: build_archive("a", "a"), "same name"),
        (lambda: build_archive("a", "a/b"), "inside something that is a file"),
        (lambda: build_archive("a\nb.ipynb"), "control character"),
        (lambda: build_archive("x" * 300 + ".ipynb"), "too long"),
        (lambda: build_archive("d/" * 30 + "x.ipynb"), "too deep"),
        (lambda: build_archive(*"abcdef"), "limit is 5"),
        (lambda: build_archive("a") + b"PK\1\2" * 300_000, "limit of 5 files"),
        (lambda: build_archive(*"abc", data=bytes(MB)), "limit of 2 megabytes"),
        (lambda: build_archive("a", compression=zipfile.ZIP_BZIP2), "unusual way"),
        (lambda: build_archive("a")[:-30], "not a zip archive"),
    ],
)
def test_rejects_invalid_archive_with_reason(build, expected_message):
    with pytest.raises(BigradeError, match=expected_message):
        unpack_files(build(), LIMITS)


@pytest.mark.parametrize("declared_size", [30 * MB, 10])
def test_zip_bomb_is_not_decompressed_whatever_its_declared_size(declared_size):
    original = build_archive("zeros", data=bytes(30 * MB))
    bomb = original.replace(struct.pack("<I", 30 * MB), struct.pack("<I", declared_size))
    tracemalloc.start()
    try:
        with pytest.raises(BigradeError):
            unpack_files(bomb, LIMITS)
        assert tracemalloc.get_traced_memory()[1] < 3 * MB
    finally:
        tracemalloc.stop()


def test_corruption_is_rejected_or_leaves_contents_intact():
    rng, intact = Random(0), pack_files({"a.ipynb": b"cells " * 20, "b/c.py": b"x = 1"})
    for _ in range(3000):
        damaged = bytearray(intact)
        damaged[rng.randrange(len(intact))] = rng.randrange(256)
        with suppress(BigradeError):
            assert set(unpack_files(bytes(damaged), LIMITS).values()) <= {b"cells " * 20, b"x = 1"}


@pytest.mark.parametrize(
    "uploaded",
    [
        {"a.ipynb": b"1", "b.zip": b"2"},
        {"work.ZIP": pack_files({"a.ipynb": b"1", "b.zip": b"2"})},
        {"w.zip": pack_files({"ps/a.ipynb": b"1", "ps/b.zip": b"2", ".DS_Store": b""})},
        {"w.zip": pack_files({"home/ps/a.ipynb": b"1", "home/ps/b.zip": b"2"})},
    ],
)
def test_upload_is_independent_of_zip_layout(uploaded):
    assert unpack_upload(uploaded, LIMITS) == {"a.ipynb": b"1", "b.zip": b"2"}


def test_file_beside_zip_is_merged_unless_it_collides():
    zipped = {"w.zip": pack_files({"a.ipynb": b"1", "b.py": b"2"})}
    assert set(unpack_upload(zipped | {"c.py": b"3"}, LIMITS)) == {"a.ipynb", "b.py", "c.py"}
    with pytest.raises(BigradeError, match=r"b\.py is both in w\.zip and beside it"):
        unpack_upload(zipped | {"b.py": b"3"}, LIMITS)


@pytest.mark.parametrize(
    ("names", "expected_left_out"),
    [
        ([f".venv/lib/{n}.py" for n in range(300)], [".venv/"]),
        (["ps/mine/pyvenv.cfg", "ps/mine/share/demo.ipynb"], ["ps/mine/"]),
        (["env/Scripts/activate", "env/Lib/a.py"], ["env/"]),
        (["nlp/conda-meta/history", "nlp/python.exe"], ["nlp/"]),
        (["pyvenv.cfg", "bin/python", "lib/a.py"], ["bin/", "lib/", "pyvenv.cfg"]),
        (["node_modules/a/b.js", ".git/HEAD"], [".git/", "node_modules/"]),
        (
            ["a/.pytest_cache/v", "a/Thumbs.db", "Icon\r"],
            ["Icon\r", "a/.pytest_cache/", "a/Thumbs.db"],
        ),
        (["a\nb", "x" * 300], ["a\nb", "x" * 300]),
        (["__pycache__/a.pyc", "._a.ipynb", "b/.DS_Store", "__MACOSX/Icon\r"], []),
    ],
)
def test_leaves_out_what_tools_created_before_counting_limits(names, expected_left_out):
    files = unpack_files(build_archive("a.ipynb", *names), Limits(files=1))
    assert (list(files), sorted(files.left_out)) == (["a.ipynb"], expected_left_out)


def test_keeps_work_that_only_resembles_an_environment():
    names = ["env/grid.py", "lib/a.py", "bin/run", "venv/work/a.ipynb", ".vscode/launch.json"]
    release = ReleaseIndex((ReleasedFile(".vscode/launch.json", 9, "0"),))
    files = unpack_files(build_archive(*names, "venv/lib/a.py"), LIMITS, release)
    assert (list(files), list(files.left_out)) == (names, ["venv/lib/"])


def test_leaves_out_a_link_that_is_not_a_notebook():
    files = unpack_files(build_archive("python", mode=stat.S_IFLNK | 0o777), LIMITS)
    assert (files, files.left_out) == ({}, {"python": "it is a link or a device"})
