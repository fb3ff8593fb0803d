"""Reading a bag file from its start, without the index that a killed recorder never wrote."""

import io
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile
from mcap.opcode import Opcode
from mcap.stream_reader import StreamReader

from ttacope_core.sources.compression import ZSTD_MAGIC, decompress

MAGIC = {".mcap": b"\x89MCAP0\r\n", ".db3": b"SQLite format 3\0", ".bag": b"#ROSBAG V2.0\n"}
MAX_RECORD_BYTES = 256 * 2**20
ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"


class RawMessage(NamedTuple):
    topic: str
    type: str
    definition: str  # in .msg syntax; empty if the bag does not hold it
    time: int  # nanoseconds, when it was recorded
    data: bytes


def scan(path: Path) -> Iterator[RawMessage]:
    """The messages in the order they were written. Raises where the file stops making sense."""
    if path.suffix == ".db3":
        yield from _sqlite(path)
        return
    magic = MAGIC.get(path.suffix, MAGIC[".bag"])
    with path.open("rb") as file:
        if file.read(len(magic)) != magic:
            raise ValueError("it does not begin as a bag does")
        yield from _mcap(file) if path.suffix == ".mcap" else _ros1(file, {})


def _read(file: BinaryIO, size: int, *, partial: bool = False) -> bytes:
    if not 0 <= size <= MAX_RECORD_BYTES:
        raise ValueError(f"a record is over the limit of {MAX_RECORD_BYTES >> 20} MiB")
    data = file.read(size)
    if len(data) < size and not partial:
        raise EOFError("it ends in the middle of a record")
    return data


def _number(file: BinaryIO, size: int) -> int:
    return int.from_bytes(_read(file, size), "little")


def _unpacked(data: bytes, compression: str) -> BinaryIO:
    return io.BytesIO(decompress(data, compression, MAX_RECORD_BYTES))


def _mcap(file: BinaryIO) -> Iterator[RawMessage]:
    schemas: dict[int, tuple[str, str]] = {}
    channels: dict[int, tuple[str, str, str]] = {}
    for record in _mcap_records(file):
        if isinstance(record, records.Schema):
            text = record.data.decode() if record.encoding == "ros2msg" else ""
            schemas[record.id] = record.name, text
        elif isinstance(record, records.Channel):
            channels[record.id] = record.topic, *schemas.get(record.schema_id, ("", ""))
        elif isinstance(record, records.Message):
            yield RawMessage(*channels[record.channel_id], record.log_time, payload(record.data))


def _mcap_records(file: BinaryIO) -> Iterator[records.McapRecord]:
    """Chunks are opened here, as the library would drop a cut one and unpack any size."""
    start = file.tell()
    try:
        for record in _records_in(file):
            if isinstance(record, records.DataEnd):
                return
            yield from _chunk_records(record) if isinstance(record, records.Chunk) else [record]
            start = file.tell()
    except EndOfFile:
        file.seek(start)
        if file.read(9)[:1] == bytes([Opcode.CHUNK]):  # the opcode, then the record's length
            yield from _chunk_records(records.Chunk.read(ReadDataStream(file)))
        raise EOFError("it ends in the middle of a record") from None


def _chunk_records(chunk: records.Chunk) -> Iterator[records.McapRecord]:
    content = _unpacked(chunk.data, chunk.compression)
    for record in _records_in(content) if chunk.uncompressed_size else ():
        yield record
        if content.tell() == chunk.uncompressed_size:
            return


def _records_in(file: BinaryIO) -> Iterator[records.McapRecord]:
    limit = MAX_RECORD_BYTES
    return StreamReader(file, skip_magic=True, emit_chunks=True, record_size_limit=limit).records


def payload(data: bytes) -> bytes:
    """rosbag2 can compress message by message. CDR never begins as zstd does."""
    return _unpacked(data, "zstd").read() if data[:4] == ZSTD_MAGIC else data


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    fields, file = {}, io.BytesIO(data)
    while file.tell() < len(data):
        name, _, value = _read(file, _number(file, 4)).partition(b"=")
        fields[name] = value
    return fields


def _ros1(
    file: BinaryIO, connections: dict[bytes, tuple[str, str, str]], in_chunk: bool = False
) -> Iterator[RawMessage]:
    while length := file.read(4):
        header = _ros1_fields(_read(file, int.from_bytes(length, "little")))
        is_chunk, size = header[b"op"] == ROS1_CHUNK and not in_chunk, _number(file, 4)
        if is_chunk:  # the recorder fills in a chunk's size only when it closes the chunk
            data = _read(file, size or MAX_RECORD_BYTES, partial=True)
            yield from _ros1(_unpacked(data, header[b"compression"].decode()), connections, True)
            continue
        data = _read(file, size)
        if header[b"op"] == ROS1_CONNECTION:
            fields = _ros1_fields(data)
            connections[header[b"conn"]] = (
                header[b"topic"].decode(),
                fields[b"type"].decode().replace("/", "/msg/"),
                fields[b"message_definition"].decode(),
            )
        elif header[b"op"] == ROS1_MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield RawMessage(*connections[header[b"conn"]], seconds * 10**9 + nanoseconds, data)


def has_journal(path: Path) -> bool:
    """Whether an SQLite file's newest messages are still in its write-ahead log."""
    journal = path.with_name(f"{path.name}-wal")
    return journal.exists() and journal.stat().st_size > 0


def ends_mid_page(path: Path) -> bool:
    """SQLite reads the missing part of a page as zeros, without complaint."""
    with path.open("rb") as file:
        page_size = int.from_bytes(file.read(18)[16:], "big")
    return path.stat().st_size % (page_size if page_size > 1 else 65536) != 0


def _sqlite(path: Path) -> Iterator[RawMessage]:
    if not ends_mid_page(path):
        yield from _sqlite_rows(path)
        return
    yield from (message for message, _ in pairwise(_sqlite_rows(path)))  # the last is suspect
    raise EOFError("it ends in the middle of a page")


def _sqlite_rows(path: Path) -> Iterator[RawMessage]:
    mode = "mode=ro" if has_journal(path) else "immutable=1"
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # opens a file shorter than its header says
        rows = database.execute("SELECT id, name, type FROM topics")
        topics = {key: (name, kind, "") for key, name, kind in rows}
        # One row a query: a cursor reads ahead, and would lose the last whole row to the error.
        query = (
            "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
        )
        key = -1
        while row := database.execute(query, (key,)).fetchone():
            key, topic, time, data = row
            yield RawMessage(*topics[topic], time, payload(data))
