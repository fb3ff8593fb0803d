"""`ttacope tables`, and the named experiments behind it."""

import json
from dataclasses import replace

import pytest

from ttacope_core import Config
from ttacope_core.cli import main
from ttacope_core.experiments import EXPERIMENTS, TABLES
from ttacope_core.sources.writers import write_folder


def test_every_row_of_the_tables_is_a_configuration_of_its_own():
    assert {name for names in TABLES.values() for name in names} == set(EXPERIMENTS)
    assert len({Config().updated(changes) for changes in EXPERIMENTS.values()}) == 19


def test_each_method_runs_and_a_row_equals_run_followed_by_eval(
    command, bowl_folder, tmp_path, capsys
):
    rows = json.loads(command("tables", bowl_folder, "--given-masks", "--json"))
    idle = {"no-adaptation", "interval-10", "interval-20"}
    assert {name: row["steps"] > 0 for name, row in rows.items()} == {
        name: name not in idle for name in EXPERIMENTS
    }
    poses, alone = tmp_path / "poses.jsonl", ["--set", "tracking.enabled=false"]
    command("run", bowl_folder, "--given-masks", "--experiment", "pl-f", *alone, "-o", poses)
    assert main(["eval", str(bowl_folder), str(poses), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)["map"]
    assert scores["iou50"] > 0
    assert {name: rows["pl-f"][name] for name in scores} == pytest.approx(scores)


def test_several_inputs_are_one_stream(command, bowl_folder):
    heading, *lines = command(
        "tables", bowl_folder, bowl_folder, "--given-masks", "--table", 5
    ).splitlines()
    assert heading.split()[-3:] == ["10°5cm", "steps", "seconds"]
    steps = {line.split()[0]: line.split()[-2] for line in lines}
    assert steps == {"tta-cope": "6", "interval-10": "0", "interval-20": "0"}


def test_an_input_without_labels_gets_steadiness(command, bowl_clip, bowl_folder, tmp_path):
    plain = tmp_path / "plain"
    write_folder(plain, [(replace(frame, instances=None), []) for frame, _ in bowl_clip])
    assert "position jitter mm" in command("tables", plain, "--table", 5)
    assert "plain has no labelled poses" in command("tables", bowl_folder, plain, status=1)


@pytest.mark.parametrize("setting", ["adaptation.interval", "autosave.directory"])
def test_settings_that_would_spoil_the_comparison_are_refused(command, bowl_folder, setting):
    assert f"'{setting}'" in command("tables", bowl_folder, "--set", f"{setting}=5", status=1)
