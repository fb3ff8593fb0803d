#!/usr/bin/env bash
# Install what the tests need, lint, build the ROS package and test. Arguments go to pytest.
set -eo pipefail
source "$(dirname "$0")/venv.sh"
cd "$root"

python -m pip install --editable '.[dev]' ${ROS_DISTRO:+'numpy<2'}
ruff check .
ruff format --check .
mypy
exec scripts/with-ros.sh python -m pytest "$@"
