"""`ttacope --version`."""

from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree


def version() -> str:
    """A checkout's own, as what pip recorded when it installed one may be out of date."""
    manifest = Path(__file__).parents[2] / "package.xml"
    if (
        manifest.is_file()
        and (package := ElementTree.parse(manifest)).findtext("name") == "ttacope"
    ):
        return package.findtext("version", "unknown")
    try:
        return metadata.version("ttacope")
    except metadata.PackageNotFoundError:
        return "unknown"
