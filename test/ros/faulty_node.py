"""The real node, except that a frame's frame_id can order a fault in the pipeline."""

import torch

from ttacope_core.pipeline import Pipeline
from ttacope_ros.main import node_main

FAULTS = {
    "out_of_memory": lambda: torch.cuda.OutOfMemoryError("CUDA out of memory"),
    "bug": lambda: ZeroDivisionError("a bug"),
}
process, gradient = Pipeline.process, torch.autograd.grad


def faulty_gradient(*_, **__):
    raise FloatingPointError("a bug in learning")


def faulty_process(pipeline, frame):
    if frame.frame_id in FAULTS:
        raise FAULTS[frame.frame_id]()
    torch.autograd.grad = faulty_gradient if frame.frame_id == "bad_step" else gradient
    return process(pipeline, frame)


Pipeline.process = faulty_process
node_main()
