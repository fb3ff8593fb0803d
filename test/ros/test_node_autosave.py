import signal

from rig import PATIENCE
from std_srvs.srv import Trigger


def restart(rig):
    rig.process.send_signal(signal.SIGINT)
    assert rig.process.wait(PATIENCE) == 0
    return rig.start({"autosave.resume": True}).ready()


def test_resuming_brings_back_what_was_learned_unless_it_was_reset(rig, frame):
    rig.start({"adaptation.enabled": True, "adaptation.interval": 1}).ready()
    rig.status(lambda status: int(status["steps"]) > 0, lambda: rig.see(frame))
    assert int(restart(rig).status()["steps"]) > 0
    assert rig.call(Trigger, "reset").success
    assert int(restart(rig).status()["steps"]) == 0
