import signal
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import DescribeParameters
from rig import NODE, PATIENCE, SHARE, messages
from std_srvs.srv import Trigger

from ttacope_ros.settings import AllSettings


def test_a_manager_can_drive_every_transition(rig, frame):
    rig.start({"autostart": False})
    assert rig.complaint("unconfigured")["level"] == DiagnosticStatus.WARN
    assert "unconfigured" in rig.call(Trigger, "reset").message
    assert not rig.transition("activate")

    assert rig.set({"filter.categories": ["teapot"]}).successful  # only the weights can tell
    assert not rig.transition("configure")
    assert rig.state == "unconfigured"
    rig.complaint("teapot")
    assert rig.set({"filter.categories": [""]}).successful

    assert rig.transition("configure")
    assert rig.call(Trigger, "reset").success
    assert rig.transition("activate")
    assert rig.see(frame).objects
    assert rig.transition("deactivate")
    rig.until(lambda: not rig.probe.count_subscribers("color/image"))
    assert rig.transition("cleanup")
    assert rig.state == "unconfigured"

    assert rig.transition("configure")
    assert rig.transition("activate")
    assert rig.see(frame).objects
    rig.request(ChangeState, "change_state", transition=Transition(label="shutdown"))
    assert rig.process.wait(PATIENCE) == 0


def test_a_setting_changes_live(node, frame, expected):
    category = expected.objects[0].category
    with node.having({"filter.categories": [category], "filter.max_range": 4}):
        assert {item.category for item in node.see(frame).objects} == {category}
    assert len(node.see(frame).objects) == len(expected.objects)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("filter.min_score", 1.5),
        ("filter.min_score", float("nan")),
        ("filter.categories", ["teapot"]),
        ("adaptation.interval", "often"),
        ("adaptation.interval", None),
        ("target_frame", "base link"),
        ("weights.pose", "other.safetensors"),
        ("device", "cuda"),
    ],
)
def test_a_bad_value_is_rejected_by_name(node, name, value):
    before, result = node.get(name), node.set({name: value})
    assert not result.successful
    assert name in result.reason
    assert node.get(name) == before


def test_every_setting_is_a_described_parameter(node):
    names, _, infos = zip(*AllSettings().declarations(), strict=True)
    answer = node.call(DescribeParameters, "describe_parameters", names=names)
    assert [d.description for d in answer.descriptors] == [info.description for info in infos]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"filter.min_scor": 0.5}, "unknown setting 'filter.min_scor'"),
        ({"filter.categories": "[mug"}, "filter.categories"),
        ({"checkpoint.initial": "absent.safetensors"}, "absent.safetensors"),
    ],
)
def test_a_bad_start_ends_with_the_cause(rig, settings, cause):
    assert rig.start(settings).process.wait(PATIENCE) == 1
    assert cause in rig.log
    assert "Traceback" not in rig.log


def test_without_torch_the_node_points_at_the_environment(rig):
    program = rig.folder / "no_torch.py"
    program.write_text(f"import sys\nsys.modules['torch'] = None\n{NODE.read_text()}")
    assert rig.start(program=program).process.wait(PATIENCE) == 1
    assert "activate the environment" in rig.log
    assert "Traceback" not in rig.log


def test_parameter_files_as_people_save_them_then_sigint_while_adapting(rig, frame):
    mine = rig.folder / "mes paramètres.yaml"
    lines = [
        "\ufeff/**:",
        "  ros__parameters:",
        "",
        "    use_sim_time: true",
        "    filter: {min_score: 1e-1, max_range: 2, categories: []}",
        "    adaptation: {enabled: true, interval: 1}",
    ]
    mine.write_bytes("\r\n".join(lines).encode())
    rig.start({}, ["--params-file", SHARE / "config/ttacope.yaml", "--params-file", mine]).ready()
    assert (rig.get("filter.min_score"), rig.get("filter.max_range")) == (0.1, 2.0)

    def send():
        rig.send(*messages(frame, rig.fresh_stamp()))

    rig.status(lambda status: int(status["steps"]) > 0, meanwhile=send)
    rig.process.send_signal(signal.SIGINT)
    assert rig.process.wait(PATIENCE) == 0
    assert "Traceback" not in rig.log


def test_a_passing_error_is_survived_and_a_lasting_one_ends_the_node(rig, frame):
    rig.start(program=Path(__file__).with_name("faulty_node.py")).ready()
    rig.send(*messages(frame, rig.fresh_stamp(), "out_of_memory"))
    assert rig.complaint("CUDA out of memory")["failed"] == "1"
    assert rig.see(frame).objects

    def see_with_a_bad_step():
        assert rig.ask(*messages(frame, rig.fresh_stamp(), "bad_step")).objects

    with rig.having({"adaptation.enabled": True, "adaptation.interval": 1}):
        assert rig.complaint("a bug in learning", see_with_a_bad_step)["adapting"] == "False"

    def send():
        for topic, message in zip(
            rig.topics, messages(frame, rig.fresh_stamp(), "bug"), strict=True
        ):
            rig.publisher(type(message), topic).publish(message)

    rig.until(lambda: "frames in a row failed" in rig.log, meanwhile=send)
    assert rig.process.wait(PATIENCE) == 1
    assert "ZeroDivisionError: a bug" in rig.log.splitlines()[-1]
