"""A real sequence gives the same poses in each driver's encodings and topic names."""

import numpy as np
import pytest
from recordings import START, recording

from ttacope_core import Config, Pipeline
from ttacope_core.evaluation import recall
from ttacope_core.evaluation.boxes import Boxes, degrees_between
from ttacope_core.sources import open_source

SECOND = 10**9
REALSENSE = "/camera/camera/color/image_raw", "/camera/camera/aligned_depth_to_color/image_raw"
ZED_DEPTH = "/zed/zed_node/depth/depth_registered"
# Colour topic, depth topic, their encodings, the bag's format, and depth's delay in nanoseconds.
LOSSLESS = {
    "realsense": (*REALSENSE, "rgb8", "16UC1", "mcap", 0),
    "orbbec": ("/camera/color/image_raw", "/camera/depth/image_raw", "rgb8", "16UC1", "sqlite", 0),
    "zed": ("/zed/zed_node/rgb/color/rect/image", ZED_DEPTH, "bgra8", "32FC1", "mcap", 0),
    "zed_openni": ("/zed/zed_node/rgb/image_rect_color", ZED_DEPTH, "bgra8", "mono16", "ros1", 0),
    "oak": ("/oak/rgb/image_raw", "/oak/stereo/image_raw", "bgr8", "16UC1", "sqlite", 11 * 10**6),
    "azure": ("rgb/image_raw", "depth_to_rgb/image_raw", "bgra8", "32FC1", "ros1", 0),
    "transport": (
        f"{REALSENSE[0]}/compressed",
        f"{REALSENSE[1]}/compressedDepth",
        *("png", "16UC1; compressedDepth png", "mcap", 0),
    ),
}
LOSSY = {
    "yuv": (*REALSENSE, "yuv422_yuy2", "16UC1", "mcap", 0),
    "jpeg": (
        f"{REALSENSE[0]}/compressed",
        f"{REALSENSE[1]}/compressedDepth",
        *("jpeg", "32FC1; compressedDepth png", "mcap", 0),
    ),
}


@pytest.fixture(scope="module")
def sequence(data):
    source = open_source(data / "sequences/real275_scene1")
    return [source.sample(index) for index in range(len(source))]


def poses_of(frames):
    with Pipeline(Config().updated({"adaptation.enabled": False})) as pipeline:
        found = [pipeline.process(frame) for frame in frames]
    return [sorted(objects, key=lambda item: item.position[0]) for objects in found]


@pytest.fixture(scope="module")
def expected(sequence):
    return poses_of(frame for frame, _ in sequence)


def through_a_bag(folder, sequence, color, depth, color_encoding, depth_encoding, format, delay):
    with recording(folder, format) as bag:
        for index, (frame, _) in enumerate(sequence):
            stamp = START + 10 * SECOND * index
            info = bag.info(
                frame.K, frame.depth.shape, np.zeros(8), "rational_polynomial", stamp=stamp
            )
            for topic in (color, depth):
                camera = topic.partition("/compressed")[0].rpartition("/")[0]
                bag.send(f"{camera}/camera_info", info)
            millimetres = np.round(frame.depth * 1000).astype(np.uint16)
            bag.send(depth, bag.depth(millimetres, depth_encoding, stamp=stamp + delay))
            bag.send(color, bag.color(frame.color, color_encoding, stamp=stamp))
    return poses_of(open_source(bag.path))


@pytest.mark.parametrize("driver", LOSSLESS)
def test_the_same_poses_within_a_degree_and_two_millimetres(tmp_path, sequence, expected, driver):
    found, wanted = (
        Boxes.of(through_a_bag(tmp_path, sequence, *LOSSLESS[driver])),
        Boxes.of(expected),
    )
    assert found.category.tolist() == wanted.category.tolist() != []
    assert np.linalg.norm(found.position - wanted.position, axis=1).max() < 0.002
    assert np.abs(found.size - wanted.size).max() < 0.002
    assert degrees_between(found.rotation, wanted.rotation, np.array(False)).max() < 1


@pytest.mark.parametrize("driver", LOSSY)
def test_the_same_recall_from_lossy_encodings(tmp_path, sequence, expected, driver):
    labels = [objects for _, objects in sequence]
    found = through_a_bag(tmp_path, sequence, *LOSSY[driver])
    assert recall(labels, found)["found"] == recall(labels, expected)["found"] > 0
