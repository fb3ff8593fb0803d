"""The node's services. An answer comes once the work is done, or has failed."""

import gc
import traceback
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.parameter import Parameter
from std_srvs.srv import SetBool, Trigger
from ttacope.srv import LoadCheckpoint, SaveCheckpoint

from ttacope_core.checkpoint import CheckpointStore
from ttacope_core.errors import InputError
from ttacope_core.pipeline import Pipeline


class Services:
    def __init__(
        self, node: Node, store: CheckpointStore, pipeline: Callable[[], Pipeline]
    ) -> None:
        self._node, self._store, self._pipeline = node, store, pipeline
        self._offer(Trigger, "~/reset", self._reset)
        self._offer(Trigger, "~/forget", self._forget)
        self._offer(SaveCheckpoint, "~/save", self._save)
        self._offer(LoadCheckpoint, "~/load", self._load)
        self._offer(SetBool, "~/set_adaptation", self._set_adaptation)

    def _offer(self, kind: type, name: str, action: Callable[[Any], str]) -> None:
        logger = self._node.get_logger()

        def answer(request: Any, response: Any) -> Any:
            try:
                response.message, response.success = action(request), True
            except (InputError, OSError) as error:
                response.message = str(error)
            except Exception as error:  # out of GPU memory, say: the caller is told, frames go on
                logger.error(traceback.format_exc())
                response.message = f"{type(error).__name__}: {error}"
            # A replaced model is cyclic garbage, which Python would leave for a long time.
            gc.collect()
            logger.info(f"{name}: {response.message}")
            return response

        self._node.create_service(kind, name, answer)

    def _reset(self, request: Trigger.Request) -> str:
        self._pipeline().reset()
        return "back at the source weights"

    def _forget(self, request: Trigger.Request) -> str:
        self._pipeline().forget_tracks()
        return "all tracks have ended"

    def _save(self, request: SaveCheckpoint.Request) -> str:
        return f"saved {self._store.save(self._pipeline(), request.name, request.overwrite)}"

    def _load(self, request: LoadCheckpoint.Request) -> str:
        self._store.load(self._pipeline(), request.name)
        return f"loaded '{request.name}'"

    def _set_adaptation(self, request: SetBool.Request) -> str:
        (result,) = self._node.set_parameters([Parameter("adaptation.enabled", value=request.data)])
        if not result.successful:
            raise InputError(result.reason)
        return f"adaptation is {'on' if request.data else 'off'}"
