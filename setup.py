"""For pip, which installs the library and the command line. colcon builds the ROS package."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import setup

package = ElementTree.parse(Path(__file__).with_name("package.xml"))
setup(version=package.findtext("version"), description=package.findtext("description"))
