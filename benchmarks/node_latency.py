"""The node's frame rate and latency over DDS, with background adaptation off and on.

    scripts/with-ros.sh python benchmarks/node_latency.py [--input FOLDER] [--seconds 20]

End to end is from just before an image is published until its poses are received. It includes the
image's wait for the frame before it; with --rate below the node's own, there is no such wait.
"""

import argparse
import time

import numpy as np
from node_rig import add_arguments, load_frames, streaming

WARM_UP_SECONDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_arguments(parser)
    parser.add_argument("--seconds", type=float, default=20, help="for each row")
    arguments = parser.parse_args()

    with streaming(load_frames(arguments.input), arguments) as (rig, camera):
        print(f"Device: {rig.status()['device']}; camera: {arguments.rate:g} Hz\n")
        print(
            "| Adaptation | Received, Hz | Answered, Hz | Steps | Pipeline, ms "
            "| End to end, ms: median | 95% |\n|---|---|---|---|---|---|---|"
        )
        for adapting in (False, True):
            with rig.having({"adaptation.enabled": adapting}):
                time.sleep(WARM_UP_SECONDS)
                reports, start = [rig.status()], time.monotonic()
                while time.monotonic() < start + arguments.seconds:
                    reports.append(rig.status())
                end = time.monotonic()
            lags = np.array(camera.lags_between(start, end)) * 1e3
            received, pipeline = (
                np.median([float(report[key]) for report in reports[1:]])
                for key in ("paired_hz", "pipeline_ms")
            )
            steps = int(reports[-1]["steps"]) - int(reports[0]["steps"])
            answered = len(lags) / (end - start)
            print(
                f"| {'on' if adapting else 'off'} | {received:.1f} | {answered:.1f} "
                f"| {steps} | {pipeline:.1f} | {np.median(lags):.1f} "
                f"| {np.percentile(lags, 95):.1f} |"
            )


if __name__ == "__main__":
    main()
