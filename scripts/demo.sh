#!/usr/bin/env bash
# Install ttacope into a virtual environment and run the demo. Arguments go to `ttacope demo`.
set -eo pipefail
source "$(dirname "$0")/venv.sh"

python -m pip install --editable "$root"
exec ttacope demo "$@"
