#!/usr/bin/env bash
# Install what the tests need, lint, build the ROS package and test. Arguments go to pytest.
set -eo pipefail
source "$(dirname "$0")/venv.sh"
cd "$root"

python -m pip install --editable '.[dev]' ${ROS_DISTRO:+'numpy<2'}
ruff check .
ruff format --check .
mypy
[[ $# -eq 0 ]] || exec scripts/with-ros.sh python -m pytest "$@"

# The ROS tests mostly wait for the node, so they run beside the others, with a thread each.
# shellcheck disable=SC2016
OMP_NUM_THREADS=1 exec scripts/with-ros.sh bash -c '
    report=$(mktemp)
    set -m # or a background job, and every node it starts, would ignore SIGINT
    python -m pytest -p no:cacheprovider test/ros >"$report" 2>&1 &
    set +m
    trap "kill -INT $!" INT TERM
    python -m pytest --ignore test/ros || status=$?
    wait $! || status=$?
    cat "$report"
    rm "$report"
    exit "${status:-0}"
'
