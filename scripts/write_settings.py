"""Rewrite the files that derive from the settings' declarations."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from ttacope_ros.reference import parameter_file, settings_page  # noqa: E402

(ROOT / "config/ttacope.yaml").write_text(parameter_file(), encoding="utf-8")
(ROOT / "docs/settings.md").write_text(settings_page(), encoding="utf-8")
