"""A bag's topics and messages, whichever its format and even if it was cut off."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import MessageDefinitionFormat
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ttacope_core.errors import InputError
from ttacope_core.sources.bags import salvage
from ttacope_core.sources.bags.definitions import DEFINITIONS
from ttacope_core.sources.bags.salvage import RawMessage
from ttacope_core.sources.bags.storage import Storage

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, TF = "sensor_msgs/msg/CameraInfo", "tf2_msgs/msg/TFMessage"


@dataclass
class Topic:
    type: str
    definition: str
    count: int = 0


class Recording:
    """Readers of damaged files raise whatever they trip on, so this class catches broadly."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_ros1 = not path.is_dir() and path.suffix in (".bag", ".active")
        self.topics: dict[str, Topic] = {}  # those with messages, each with a leading slash
        self._types = get_typestore(Stores.ROS1_NOETIC if self.is_ros1 else Stores.ROS2_HUMBLE)
        self._storage = Storage(path)
        self.damage = self._storage.damage  # a sentence for the user, if part of the bag is lost
        self._indexed: set[Path] = set()
        self._times: list[int] = []  # each file's first and last
        failure = None
        for file in self._storage.files:
            if _misread_by_rosbags(file) or (failure := self._read_index(file)):
                self._count(file, is_unclosed=not _misread_by_rosbags(file))
        if not self.topics and (failure or self.damage or not self._indexed):
            reason = str(failure or "").partition("\n")[0] or "it holds no whole message"
            raise InputError(f"cannot read {self.path} as a bag: {reason}")
        self.seconds = (max(self._times, default=0) - min(self._times, default=0)) / 1e9

    def _reader(self, file: Path) -> rosbag1.Reader | rosbag2.Reader:
        return rosbag1.Reader(file) if self.is_ros1 else rosbag2.Reader(file)

    def _read_index(self, file: Path) -> Exception | None:
        try:
            with self._reader(file) as reader:
                connections = [item for item in reader.connections if item.msgcount]
                self._times += [reader.start_time, reader.end_time] if connections else []
        except Exception as error:
            return error
        for connection in connections:
            is_text = connection.msgdef.format == MessageDefinitionFormat.MSG
            topic = Topic(connection.msgtype, connection.msgdef.data if is_text else "")
            self.topics.setdefault(absolute(connection.topic), topic).count += connection.msgcount
        self._indexed.add(file)
        return None

    def _count(self, file: Path, is_unclosed: bool) -> None:
        times: list[int] = []
        for raw in self._scanned(file):
            self.topics.setdefault(raw.topic, Topic(raw.type, raw.definition)).count += 1
            times[1:] = [raw.time]
        self._times += times
        if is_unclosed and not self.damage:
            self.damage = f"{self.path} was cut off or not closed; the messages it holds were read"

    def _scanned(self, file: Path) -> Iterator[RawMessage]:
        try:
            for raw in salvage.scan(file):
                yield raw._replace(topic=absolute(raw.topic))
        except Exception:
            origin = self._storage.files[file]
            self.damage = f"{origin} is cut off or damaged; it was read up to that point"

    def raw(self, topics: Collection[str]) -> Iterator[RawMessage]:
        """The topics' messages, still serialised, in the order they were recorded."""
        for file in self._storage.files if any(topic in self.topics for topic in topics) else ():
            if file in self._indexed:
                yield from self._looked_up(file, topics)
            else:
                yield from (raw for raw in self._scanned(file) if raw.topic in topics)

    def _looked_up(self, file: Path, topics: Collection[str]) -> Iterator[RawMessage]:
        try:
            with self._reader(file) as reader:
                wanted = [item for item in reader.connections if absolute(item.topic) in topics]
                for connection, time, data in reader.messages(wanted) if wanted else ():
                    data = data if self.is_ros1 else salvage.payload(data)
                    yield RawMessage(absolute(connection.topic), connection.msgtype, "", time, data)
        except Exception as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            self.damage = f"{self.path} is damaged ({reason}); it was read up to that point"

    def decode(self, raw: RawMessage) -> Any:
        try:
            if raw.type not in self._types.fielddefs:
                self._register(raw.type, self.topics[raw.topic].definition)
            if not self.is_ros1:
                return self._types.deserialize_cdr(raw.data, raw.type)
            return self._types.deserialize_ros1(_standard_ros1(raw), raw.type)
        except Exception:
            raise InputError(f"a message on {raw.topic} is not a valid {raw.type}") from None

    def first(self, topic: str) -> Any:
        """The topic's first message, or None."""
        raw = next(self.raw([topic]), None)
        return None if raw is None else self.decode(raw)

    def _register(self, kind: str, definition: str) -> None:
        types = get_types_from_msg(definition or DEFINITIONS[kind], kind)
        known = self._types.fielddefs
        self._types.register({name: value for name, value in types.items() if name not in known})


def _misread_by_rosbags(file: Path) -> bool:
    """It puts an SQLite file's path into a URI unquoted, and sees no journal or partial page."""
    return file.suffix == ".db3" and bool(
        set("?#%") & set(str(file)) or salvage.has_journal(file) or salvage.ends_mid_page(file)
    )


def absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _standard_ros1(raw: RawMessage) -> bytes | memoryview:
    """Newer RealSense SDKs append a depth unit to sensor_msgs/Image; this drops it."""
    if raw.type != IMAGE:
        return raw.data
    end = 12
    for fixed_bytes in (8, 5, 0):  # after frame_id, encoding and data
        end += 4 + int.from_bytes(raw.data[end : end + 4], "little") + fixed_bytes
    return memoryview(raw.data)[:end]
