"""Point the ROS wheels' CMake files at this Python's and NumPy's headers, not their builder's."""

import re
import sys
import sysconfig
from pathlib import Path

import numpy as np


def local_headers(path: re.Match[str]) -> str:
    return np.get_include() if "numpy" in path[0] else sysconfig.get_path("include")


for export in Path(sys.prefix, "share").glob("*/cmake/*generator_pyExport.cmake"):
    export.write_text(re.sub(r'/opt/python/[^;"]*', local_headers, export.read_text()))
