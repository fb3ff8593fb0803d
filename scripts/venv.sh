# shellcheck shell=bash
# Sourced by the other scripts. Enters the virtual environment, TTACOPE_VENV or .venv, making it
# if need be, and sets $root to the checkout.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${TTACOPE_VENV:-$root/.venv}
if [[ ! -e $venv/bin/activate ]]; then
    # A ROS distribution's Python packages need libraries from the system's.
    python3 -m venv ${ROS_DISTRO:+--system-site-packages} "$venv"
fi
# shellcheck source=/dev/null
source "$venv/bin/activate"
