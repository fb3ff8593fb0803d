import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from ttacope_core import cli
from ttacope_core.cli.outputs import check_outputs
from ttacope_core.sources import open_source
from ttacope_core.sources.bags.detections import read_detections
from ttacope_core.sources.bags.recording import Recording
from ttacope_core.sources.writers import write_bag, write_folder
from ttacope_core.visualization.review import MARKERS_TOPIC, POSES_TOPIC, read_review


def test_a_run_written_as_mcap_can_be_viewed_scored_and_run_again(desk_clip, tmp_path, capsys):
    folder, output = tmp_path / "frames", tmp_path / "result.mcap"
    write_folder(folder, desk_clip[:2])
    assert not cli.main(["run", str(folder), "--no-adapt", "--output", str(output)])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["frames", "result.mcap"]

    bag = Recording(output)
    records, published = list(read_review(bag)), list(read_detections(bag))
    assert [record.frame for record in records] == ["0000", "0001"]
    objects = published[1].objects
    for ours, theirs in zip(objects, records[1].objects, strict=True):
        assert ours.camera_from_object == pytest.approx(theirs.camera_from_object, abs=1e-5)
    links = [t for raw in bag.raw(["/tf"]) for t in bag.decode(raw).transforms]
    assert {(t.header.frame_id, t.child_frame_id) for t in links} >= {
        ("odom", "camera"),
        *(("camera", item.name) for item in objects),
    }
    markers = bag.decode(list(bag.raw([MARKERS_TOPIC]))[1]).markers
    sizes = [np.ptp([(p.x, p.y, p.z) for p in m.points], 0) for m in markers if m.ns == "boxes"]
    assert np.array(sizes) == pytest.approx(np.array([item.size for item in objects]))
    for again, (frame, _) in zip(open_source(output), desk_clip[:2], strict=True):
        assert (again.color == frame.color).all()

    capsys.readouterr()
    assert not cli.main(["eval", str(folder), str(output), "--json"])
    from_mcap = json.loads(capsys.readouterr().out)
    (tmp_path / "poses.jsonl").write_text(
        "".join(bag.decode(raw).data for raw in bag.raw([POSES_TOPIC]))
    )
    assert not cli.main(["eval", str(folder), str(tmp_path / "poses.jsonl"), "--json"])
    assert from_mcap == json.loads(capsys.readouterr().out)
    assert len(objects) == len(desk_clip[1][1])

    check_outputs({"--output": output}, [folder])  # an earlier result may be replaced


def test_a_recording_is_never_replaced_or_added_to(desk_clip, tmp_path, capsys):
    write_bag(tmp_path / "bag", desk_clip[:1])
    (tmp_path / "broken.mcap").write_text("cut short")
    for name, complaint in [
        (next((tmp_path / "bag").glob("*.mcap")), "would replace a bag"),
        (tmp_path / "broken.mcap", "would replace a bag"),
        (tmp_path / "bag/result.mcap", "would become a part of the bag"),
    ]:
        assert cli.main(["run", str(tmp_path / "bag"), "--output", str(name)]) == 1
        assert complaint in capsys.readouterr().err


def test_the_version_is_the_packages(capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main(["--version"])
    version = ElementTree.parse(Path(__file__).parents[2] / "package.xml").findtext("version")
    assert capsys.readouterr().out == f"ttacope {version}\n"
