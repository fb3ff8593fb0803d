# The ROS route of docs/install.md as an image. This file has not been built or run.
#   docker build --build-arg UID="$(id -u)" -t ttacope .
#   docker run --rm --network host --ipc host --gpus all ttacope
ARG ROS_DISTRO=jazzy
FROM ros:${ROS_DISTRO}
SHELL ["/bin/bash", "-c"]
WORKDIR /ws

COPY package.xml src/ttacope/
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv \
    && rosdep update --rosdistro "$ROS_DISTRO" \
    && rosdep install -y --from-paths src --ignore-src \
    && rm -rf /var/lib/apt/lists/*

COPY . src/ttacope
RUN python3 -m venv --system-site-packages /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir "numpy<2" "setuptools<80" ./src/ttacope \
    && source "/opt/ros/$ROS_DISTRO/setup.bash" \
    && colcon build --cmake-args -DBUILD_TESTING=OFF

# A driver on the host cannot write to the shared memory of a node that runs as root.
ARG UID=1000
RUN useradd --create-home --non-unique --uid "$UID" ttacope
USER ttacope

ENV PATH=/opt/venv/bin:$PATH
ENTRYPOINT ["/bin/bash", "-c", "source /ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "ttacope", "ttacope.launch.py"]
