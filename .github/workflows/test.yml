name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # spares the runner CUDA's gigabytes

defaults:
  run:
    shell: bash

jobs:
  ros:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy, kilted]
    runs-on: ubuntu-latest
    timeout-minutes: 40
    container:
      image: ros:${{ matrix.distro }}
      options: --shm-size=1g
    steps:
      - uses: actions/checkout@v4
      - name: Install ROS dependencies
        run: |
          apt-get update
          apt-get install -y python3-venv
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install -y --from-paths . --ignore-src --skip-keys rviz2
      - name: Test
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          scripts/test.sh

  no-ros:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: scripts/test.sh
