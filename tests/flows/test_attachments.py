"""Lost attachments, their backups, and the small copies of pictures."""

import io
import shutil
from base64 import b64decode

import numpy as np
import pytest
from lab_bench import HARDNESS, cli
from PIL import Image

from alloyloop import Refusal
from alloyloop.adapters.figures.attached import thumbnail


@pytest.fixture
def lab(make):
    bench = make(objectives=HARDNESS)
    bench.step()
    bench.campaign.attach("LF-001-01", bench.put("a.tif", "a"), bench.put("b.pdf", "b"))
    return bench


def test_lost_attachments_are_all_named_and_can_be_restored_or_given_up(lab, tmp_path):
    assert not any("attachments" in flag for flag in lab.status()["flags"])
    shutil.rmtree(lab.folder / "attachments")
    assert any("attachments is missing" in flag for flag in lab.status()["flags"])
    with pytest.raises(Refusal, match=r"(?s)a\.tif, which.*b\.pdf, which"):
        lab.campaign.verify()
    assert "is restored" in lab.campaign.attach("LF-001-01", lab.put("copy.tiff", "a"))
    lab.campaign.withdraw_file("b.pdf", reason="it is gone for good")
    assert lab.campaign.verify()["events"]
    copy = lab.campaign.backup(tmp_path / "safe" / "one.db")
    assert [one.read_text() for one in copy.with_name("attachments").iterdir()] == ["a"]


def test_a_backup_into_a_new_folder_says_where_the_attachments_are(lab, tmp_path):
    said = cli("backup", lab.folder, "--output", f"{tmp_path}/new/").stderr
    assert "The attached files are in" in " ".join(said.split())
    assert sorted(one.suffix for one in (tmp_path / "new").iterdir()) == ["", ".db"]


def test_withdrawing_one_samples_file_leaves_the_others_of_that_name(lab):
    for number in 1, 2:
        (lab.folder / f"inbox/LF-001-0{number}").mkdir()
        lab.put(f"inbox/LF-001-0{number}/map.csv", f"hardness\n{number + 3}\n")
    lab.step()
    with pytest.raises(Refusal, match=r"(?s)Several samples.*LF-001-01/map.*LF-001-02/map"):
        lab.campaign.withdraw_file("map.csv", reason="a blunt indenter")
    lab.campaign.withdraw_file("LF-001-01/map.csv", reason="a blunt indenter")
    assert [row["hardness"] for row in lab.samples().values()] == ["", "5", "", ""]


def test_attach_says_that_a_file_is_damaged(lab):
    assert "cut.rasx: It is damaged" in lab.campaign.attach("LF-001-01", lab.put("cut.rasx", "PK"))


def saved(levels, kind):
    Image.fromarray(levels).save(output := io.BytesIO(), kind)
    return output.getvalue()


def shown(content):
    small = Image.open(io.BytesIO(b64decode(thumbnail(content).partition(",")[2])))
    return np.asarray(small.convert("L")).astype(int)


@pytest.mark.parametrize(("kind", "odd"), [(np.uint16, 65535), (np.float32, np.nan)])
def test_one_odd_pixel_does_not_black_out_a_micrograph(kind, odd):
    levels = np.tile(np.arange(1000, 1200), (100, 1)).astype(kind)
    levels[0, 0] = odd
    assert shown(saved(levels, "TIFF"))[50, [0, 100, 199]] == pytest.approx([0, 128, 255], abs=4)


def test_a_transparent_plot_is_shown_on_white():
    assert shown(saved(np.zeros((20, 20, 4), np.uint8), "PNG")).min() == 255


def test_a_picture_that_cannot_be_shown_says_why(monkeypatch):
    whole = saved(np.random.default_rng(0).integers(0, 255, (40, 40), np.uint8), "PNG")
    with pytest.raises(Refusal, match="damaged"):
        thumbnail(whole[:500])
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(Refusal, match="too many pixels"):
        thumbnail(whole)
    assert thumbnail(b"%PDF-1.4") == ""
