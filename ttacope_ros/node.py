"""The managed node. Configured, it holds a model; active, it also takes frames."""

import gc
import os
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from ttacope_core.checkpoint import CheckpointStore
from ttacope_core.config import Config
from ttacope_core.errors import InputError
from ttacope_core.pipeline import Pipeline
from ttacope_ros.diagnostics import Diagnostics
from ttacope_ros.errors import NodeFailure
from ttacope_ros.find_object import FindObjectServer
from ttacope_ros.health import Health
from ttacope_ros.intake import Intake
from ttacope_ros.observation import Observation
from ttacope_ros.outputs import Outputs
from ttacope_ros.parameters import Parameters
from ttacope_ros.processing import Processor
from ttacope_ros.services import Services
from ttacope_ros.settings import AllSettings
from ttacope_ros.transforms import Transforms
from ttacope_ros.worker import Worker

if TYPE_CHECKING:
    from ttacope_ros.moveit import MoveItBridge

SUCCESS = TransitionCallbackReturn.SUCCESS


class TtacopeNode(LifecycleNode):
    """Runs on the executor's one thread, but for the Processor and what it calls."""

    def __init__(self) -> None:
        super().__init__("ttacope")
        self._pipeline: Pipeline | None = None
        self._running: tuple[Intake, Worker] | None = None
        self._moveit: MoveItBridge | None = None
        self._finalized = False
        self._setup_error = ""
        self._rollbacks = 0
        self._config = Parameters(self, self._apply)
        self._health = Health(lambda problem: self.get_logger().warning(problem))
        self._transforms = Transforms(self)
        self._outputs = Outputs(self)
        self._diagnostics = Diagnostics(self, self._health)
        checkpoint = self.settings.checkpoint
        store = CheckpointStore(checkpoint.directory, checkpoint.max_megabytes * 10**6)
        Services(self, store, self._configured_pipeline)
        self._finder = FindObjectServer(
            self, self._transforms, self._health, lambda: self.settings, self._active_categories
        )
        self._refuse_impossible_transitions()
        # Steady time, or a paused /clock would silence the very report that says so.
        self.create_timer(1.0, self._report, clock=Clock(clock_type=ClockType.STEADY_TIME))

        if self.settings.autostart and not (
            self.trigger_configure() == SUCCESS and self.trigger_activate() == SUCCESS
        ):
            raise NodeFailure("the node could not start")

    @property
    def settings(self) -> AllSettings:
        return self._config.settings

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._switch_moveit(self.settings.moveit.enabled)
            self._pipeline = Pipeline(self._pipeline_config(self.settings), background=True)
            if self.settings.checkpoint.initial and not self._pipeline.status().steps:
                self._pipeline.load(self.settings.checkpoint.initial)
        except Exception as error:
            return self._failed(error)
        self._setup_error = ""
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        pipeline, health = self._configured_pipeline(), self._health
        process = Processor(
            pipeline, self._transforms, self._outputs, health, lambda: self.settings, self._observe
        )
        worker = Worker(process, health, lambda text: self.get_logger().error(text))
        try:
            # Before the images: a player starts as soon as those have a subscriber.
            if self.settings.needs_tf:
                self._transforms.listen()
            intake = Intake(
                self, self.settings.input, health, worker.submit, self._transforms.clear
            )
        except Exception as error:
            worker.close()
            return self._failed(error)
        self._running = intake, worker
        health.count("activated")
        self.get_logger().info(f"active on {pipeline.status().device}, reading {intake}")
        return SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop()
        gc.collect()  # the intake and its queued images are cyclic garbage
        return SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.close()
        gc.collect()  # so is the model
        return SUCCESS

    def on_error(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.close()
        return SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.close()
        self._finalized = True
        return SUCCESS

    def finished(self) -> bool:
        if self._running and (reason := self._running[1].fatal_error):
            raise NodeFailure(reason)
        return self._finalized

    def close(self) -> None:
        self._stop()
        self._switch_moveit(False)
        if self._pipeline:
            self._pipeline.close()
            self._pipeline = None

    def _stop(self) -> None:
        for part in self._running or ():
            part.close()
        self._running = None
        self._finder.abort_all("the node was deactivated")

    def _observe(self, observation: Observation) -> None:
        """On the worker's thread."""
        self._finder.observe(observation)
        if moveit := self._moveit:
            moveit.observe(observation)

    def _switch_moveit(self, on: bool) -> None:
        if self._moveit and not on:
            self._moveit.close()
            self._moveit = None
        elif on and not self._moveit:
            try:
                from ttacope_ros.moveit import MoveItBridge
            except ImportError as error:
                raise InputError(f"setting 'moveit.enabled' needs moveit_msgs: {error}") from None
            self._moveit = MoveItBridge(self, self._transforms, self._health, lambda: self.settings)

    def _active_categories(self) -> tuple[str, ...]:
        if not self._running:
            raise InputError("the node is not active")
        return self._configured_pipeline().categories

    def _failed(self, error: Exception) -> TransitionCallbackReturn:
        """rclpy swallows what a transition raises. ERROR leads through on_error to unconfigured."""
        self._setup_error = str(error)
        self.get_logger().error(
            str(error) if isinstance(error, InputError) else traceback.format_exc()
        )
        return TransitionCallbackReturn.ERROR

    def _refuse_impossible_transitions(self) -> None:
        """rclpy raises out of the executor when one is asked for by id, which ends the process."""
        service = next(service for service in self.services if service.srv_type is ChangeState)
        change_state = service.callback

        def guarded(request: Any, response: Any) -> Any:
            try:
                return change_state(request, response)
            except RuntimeError as error:
                self.get_logger().warning(f"transition refused: {error}")
                return response

        service.callback = guarded

    def _configured_pipeline(self) -> Pipeline:
        if self._pipeline is None:
            raise InputError("the node is unconfigured, so it has no model")
        return self._pipeline

    def _pipeline_config(self, settings: AllSettings) -> Config:
        """By default each node of each domain has its own folder for autosaves."""
        if settings.autosave.directory or not settings.checkpoint.autosave:
            return settings.pipeline
        folder = Path(
            os.environ.get("ROS_HOME") or "~/.ros",
            "ttacope_autosave",
            os.environ.get("ROS_DOMAIN_ID") or "0",
            self.get_fully_qualified_name().lstrip("/"),
        )
        return settings.pipeline.updated({"autosave.directory": str(folder)})

    def _apply(self, settings: AllSettings) -> None:
        config = self._pipeline_config(settings)
        if self._pipeline:
            # Only switching on can be refused, so it comes first and can be undone.
            self._switch_moveit(settings.moveit.enabled or self.settings.moveit.enabled)
            try:
                if config != self._pipeline.config:
                    self._pipeline.configure(config)
            except InputError:
                self._switch_moveit(self.settings.moveit.enabled)
                raise
            self._switch_moveit(settings.moveit.enabled)
        if self._running:
            self._running[0].configure(settings.input)

    def _report(self) -> None:
        model = asdict(self._pipeline.status()) if self._pipeline else {}
        if error := model.get("last_error") or self._setup_error:
            self._health.warn(error)
        if fault := model.get("odometry_fault"):
            self._health.warn(fault)
        if model.get("rollbacks", 0) > self._rollbacks:
            self._health.warn(f"adaptation was rolled back: {model['last_rollback']}")
        self._rollbacks = model.get("rollbacks", 0)
        if self._running:
            self._running[0].check()
        state = "active" if self._running else "inactive" if self._pipeline else "unconfigured"
        self._diagnostics.publish(state, self.settings.input.silence_timeout, model)
