import os
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roi_qdrant.images.discover import discover
from roi_qdrant.images.names import printable
from tests.images.test_decode import photo, saved

JPEG = saved(photo(), "JPEG")


def make(root, *names, content=JPEG):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def found(root):
    return [os.path.relpath(file.path, root) for file in discover(str(root)).files]


def test_files_come_sorted_with_their_size_and_time(tmp_path):
    make(tmp_path, "z.JPG", "a/b/c.HeIc", "m.png")
    assert found(tmp_path) == ["a/b/c.HeIc", "m.png", "z.JPG"]
    last = tmp_path / "z.JPG"
    status = last.stat()
    assert discover(str(tmp_path)).files[-1] == (str(last), len(JPEG), status.st_mtime_ns, status.st_ctime_ns)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF"])
def test_an_image_is_recognised_under_any_name(tmp_path, kind):
    make(tmp_path, "a.txt", "b.jpg_large", "v1.0/c", content=saved(photo(16, 16), kind))
    assert found(tmp_path) == ["a.txt", "b.jpg_large", "v1.0/c"]


def test_other_kinds_are_counted_and_impostors_are_listed(tmp_path):
    make(tmp_path, "a.NEF", "b.nef", "c.dng", content=saved(photo(), "TIFF"))
    make(tmp_path, "canon", content=b"II*\0\x10\0\0\0CR\x02\0")
    make(tmp_path, "clip.mp4", content=b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom")
    make(tmp_path, "notes.txt", "impostor.jpg", content=b"BMW parts, as listed in the catalogue")
    assert found(tmp_path) == ["impostor.jpg"]
    assert discover(str(tmp_path)).skipped == {".nef": 2, ".dng": 1, "": 1, ".mp4": 1, ".txt": 1}


def test_housekeeping_is_passed_over_but_a_hidden_root_is_not(tmp_path):
    root = tmp_path / ".photos"
    make(root, "a.jpg", "._a.jpg", ".cache/b.jpg", "x/@eaDir/a.jpg/t.jpg", "#recycle/c.jpg", "Thumbs.db")
    assert found(root) == ["a.jpg"]
    assert not discover(str(root)).skipped


def test_links_are_followed_once_and_loops_end(tmp_path):
    root = tmp_path / "root"
    make(tmp_path, "root/real/a.jpg", "disk/album/b.jpg", "disk/private.jpg", "single.jpg", "neighbour.jpg")
    for link, target in {
        "root/0-alias": "root/real",
        "root/0.jpg": "root/real/a.jpg",
        "root/album": "disk/album",
        "root/album-again": "disk/album",
        "root/single.jpg": "single.jpg",
        "root/real/loop": "root",
        "root/up": ".",
        "disk/album/up": "disk",
        "disk/album/back": "root",
    }.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert found(root) == ["album/b.jpg", "real/a.jpg", "single.jpg"]
    (tmp_path / "shortcut").symlink_to(root)
    assert found(tmp_path / "shortcut") == found(root)


def test_broken_links_and_pipes_are_reported_if_named_as_images(tmp_path):
    (tmp_path / "gone.jpg").symlink_to("nowhere")
    (tmp_path / "gone.txt").symlink_to("nowhere")
    (tmp_path / "self.png").symlink_to("self.png")
    os.mkfifo(tmp_path / "pipe.jpg")
    os.mkfifo(tmp_path / "pipe")
    listing = discover(str(tmp_path))
    assert not listing.files
    assert [path for path, _ in listing.failed] == [
        str(tmp_path / n) for n in ("gone.jpg", "pipe.jpg", "self.png")
    ]


def test_a_folder_that_cannot_be_listed_is_reported(tmp_path):
    [(path, reason)] = discover(str(tmp_path / "absent")).failed
    assert path == str(tmp_path / "absent")
    assert "cannot list the folder" in reason


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_awkward_names_come_back_as_they_are(tmp_path):
    names = sorted(["a b [1].jpg", "café.jpg", "two\nlines.jpg", os.fsdecode(b"caf\xe9.jpg")])
    make(tmp_path, *names)
    assert found(tmp_path) == names


def test_listing_files_and_reading_tables_load_no_image_library():
    script = (
        "import sys, roi_qdrant.images.discover, roi_qdrant.images.names, roi_qdrant.tables;"
        "sys.exit(' '.join({'numpy', 'PIL', 'cv2'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("café 猫 [1]\u202fPM.jpg", "café 猫 [1]\u202fPM.jpg"),
        ("a\nb\t\x1b[2J\x9b", r"a\nb\t\x1b[2J\x9b"),
        ("gpj.\u202eexe\u2028", r"gpj.\u202eexe\u2028"),
        ("caf\udce9", r"caf\xe9"),
    ],
)
def test_printable_escapes_only_what_is_unsafe(text, shown):
    assert printable(text) == shown


@given(st.text(st.characters(exclude_categories=())))
def test_printable_text_is_one_encodable_line(text):
    shown = printable(text)
    assert not {unicodedata.category(character) for character in shown} & {"Cc", "Cs", "Zl", "Zp"}
    assert printable(shown) == shown
