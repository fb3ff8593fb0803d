"""The packages' shape: no import cycles, and a library that leaves its host process alone."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_no_module_imports_itself_in_a_circle():
    """Imports inside functions count too."""
    imports = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): {
            name
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            if isinstance(node, ast.ImportFrom)
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        }
        for path in ROOT.glob("ttacope_*/**/*.py")
    }
    assert "ttacope_core.pipeline" in TopologicalSorter(imports).static_order()


def test_the_library_tunes_neither_the_allocator_nor_warnings():
    code = """
import sys, warnings
import torch, torchvision, cv2, scipy.optimize, scipy.spatial, scipy.ndimage, PIL.Image
sys.addaudithook(lambda event, given: event == "ctypes.dlsym" and print(given[1]))
before = list(warnings.filters)
import ttacope_core.sources.images
ttacope_core.Pipeline().close()
assert warnings.filters == before
"""
    assert "mallopt" not in subprocess.check_output([sys.executable, "-c", code], text=True)
