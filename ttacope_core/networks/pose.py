"""Builds or loads whichever pose network a weights file describes."""

from ttacope_core.networks.nocs import DefaultNet, NocsNet
from ttacope_core.networks.paper import PaperNet
from ttacope_core.networks.spec import NetworkSpec


class PoseNet(NocsNet):
    @classmethod
    def build(cls, spec: NetworkSpec) -> NocsNet:  # type: ignore[override]
        return PaperNet(spec) if spec.architecture == "paper" else DefaultNet(spec)
