#!/usr/bin/env bash
# Build the ROS package with colcon and run a command with it: scripts/with-ros.sh COMMAND...
# It uses the ROS distribution that is sourced. Without one it uses ROS wheels and test doubles.
# Without a command, it only installs those wheels.
set -eo pipefail
source "$(dirname "$0")/venv.sh"
workspace=${TTACOPE_WORKSPACE:-$VIRTUAL_ENV/workspace}
doubles=$root/test/ros/doubles

importable() { python -c "import $1" 2>/dev/null; }

use_wheels() {
    if ! cmp -s "$root/scripts/ros-wheels.txt" "$VIRTUAL_ENV/ros-wheels.txt"; then
        python -m pip install --requirement "$root/scripts/ros-wheels.txt"
        python "$root/scripts/relocate_ros_wheels.py"
        cp "$root/scripts/ros-wheels.txt" "$VIRTUAL_ENV"
    fi
    export AMENT_PREFIX_PATH=${AMENT_PREFIX_PATH:+$AMENT_PREFIX_PATH:}$VIRTUAL_ENV
    for name in moveit_msgs tf2_msgs vision_msgs; do
        importable "$name" || packages+=("$doubles/interfaces/$name")
    done
    for name in sensor_msgs_py tf2_ros; do
        importable "$name" || export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$doubles/$name
    done
}

# CMake refuses headers that lie inside the source folder, as NumPy's do in .venv. So build a copy.
copy=$workspace/src/ttacope
rm -rf "$copy"
mkdir -p "$copy"
cp -a "$root"/{CMakeLists.txt,package.xml,setup.cfg,action,config,launch,msg,scripts,srv} "$copy"
cp -a "$root"/{examples,test,ttacope_core,ttacope_ros} "$copy"

packages=("$copy")
[[ -n $ROS_DISTRO ]] || use_wheels
[[ $# -gt 0 ]] || exit 0

python -m colcon --log-base "$workspace/log" build --paths "${packages[@]}" \
    --build-base "$workspace/build" --install-base "$workspace/install" \
    --cmake-args --no-warn-unused-cli -Wno-dev -DPython3_EXECUTABLE="$VIRTUAL_ENV/bin/python" >&2
# shellcheck source=/dev/null
source "$workspace/install/local_setup.bash"

# The ROS tests skip where this fails, which must not pass for success.
python -c "import rclpy, ttacope.msg"
exec "$@"
