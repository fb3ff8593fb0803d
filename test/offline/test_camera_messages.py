"""Whatever a driver publishes becomes the same frame, or is refused with the cause."""

import array
import gzip

import cv2
import numpy as np
import pytest
from recordings import SIZE, START, K, Messages, picture, pose, rvl

from ttacope_core.errors import InputError
from ttacope_core.frame import Frame, Instances
from ttacope_core.sources.bags.recording import Recording
from ttacope_core.sources.compression import zstd
from ttacope_core.sources.encodings import decode_color, decode_depth
from ttacope_core.sources.messages import frame_from_messages, is_rectified

ROS = Messages()
RGB, MILLIMETRES = picture()
COLOR, DEPTH, INFO = ROS.color(RGB, "rgb8"), ROS.depth(MILLIMETRES, "16UC1"), ROS.info()
COMPRESSED_DEPTHS = [
    "16UC1; compressedDepth",
    "16UC1; compressedDepth rvl",
    "16UC1; png compressed ",
    "32FC1; compressedDepth png",
    "32FC1; compressedDepth rvl",
]


@pytest.mark.parametrize("ros1", [False, True])
@pytest.mark.parametrize("encoding", ["16UC1", "mono16", "32FC1"])
@pytest.mark.parametrize("layout", [{}, {"padding": 3}, {"big_endian": True, "padding": 8}])
def test_raw_depth_is_the_same_in_every_layout(ros1, encoding, layout):
    ros = Messages(ros1)
    color, depth = ros.color(RGB, "rgb8", **layout), ros.depth(MILLIMETRES, encoding, **layout)
    frame = frame_from_messages(color, depth, ros.info())
    np.testing.assert_allclose(frame.depth, MILLIMETRES / 1000, atol=1e-6)
    np.testing.assert_array_equal(frame.color, RGB)
    np.testing.assert_array_equal(frame.K, K)
    assert (frame.stamp, frame.name) == (START, str(START))


def test_pixels_in_an_array_as_rclpy_holds_them():
    color = ROS.color(RGB, "bgr8")
    color.data = array.array("B", color.data.tobytes())
    np.testing.assert_array_equal(decode_color(color), RGB)


@pytest.mark.parametrize("encoding", COMPRESSED_DEPTHS)
def test_compressed_depth(encoding):
    frame = frame_from_messages(COLOR, ROS.depth(MILLIMETRES, encoding), INFO)
    np.testing.assert_allclose(frame.depth, MILLIMETRES / 1000, atol=2e-4)


@pytest.mark.parametrize("seed", range(20))
def test_rvl_gives_back_any_image(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 30, 2)
    values = (random.integers(0, 65536, shape) * (random.random(shape) < seed / 19)).astype("u2")
    message = ROS.compressed(bytes(12) + rvl(values), "16UC1; compressedDepth rvl")
    np.testing.assert_array_equal(decode_depth(message), values)


@pytest.mark.parametrize("encoding", COMPRESSED_DEPTHS)
def test_cut_compressed_depth_is_refused(encoding):
    message = ROS.depth(MILLIMETRES, encoding)
    for length in (0, 5, 13, 25, 100, len(message.data) // 2):
        with pytest.raises(InputError):
            decode_depth(ROS.compressed(message.data[:length].tobytes(), encoding))


def test_what_is_not_a_distance_is_missing():
    metres = np.ones(SIZE, np.float32)
    metres[0, :5] = np.nan, np.inf, -np.inf, -1, 0
    depth = frame_from_messages(COLOR, ROS.image(metres, "32FC1"), INFO).depth
    assert depth[0, :6].tolist() == [0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("encoding", "tolerance"),
    [(name, 0) for name in ("rgb8", "bgr8", "rgba8", "bgra8", "png")]
    + [(name, 2) for name in ("jpeg", "yuv422", "uyvy", "yuv422_yuy2", "yuyv")]
    + [(f"bayer_{name}8", 2) for name in ("rggb", "bggr", "gbrg", "grbg")],
)
def test_colour_is_the_same_within_what_its_encoding_keeps(encoding, tolerance):
    assert np.abs(decode_color(ROS.color(RGB, encoding)) - RGB.astype(int)).mean() <= tolerance


@pytest.mark.parametrize("encoding", ["nv12", "nv21"])
def test_planar_colour_with_padded_rows(encoding):
    planes = cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_I420)
    chroma = planes[96:].reshape(2, 48, 64)[:: 1 if encoding == "nv12" else -1]
    rows = np.vstack([planes[:96], np.dstack(chroma).reshape(48, 128)])
    message = ROS.image(rows, encoding, padding=32)
    message.height = 96
    assert np.abs(decode_color(message) - RGB.astype(int)).mean() <= 2


@pytest.mark.parametrize("pack", [gzip.compress, zstd.compress])
def test_the_zstd_transport_loses_nothing(pack):
    depth = ROS.depth(MILLIMETRES, "16UC1", padding=6, big_endian=True)
    np.testing.assert_array_equal(decode_color(ROS.zstd(COLOR, pack)), RGB)
    np.testing.assert_array_equal(decode_depth(ROS.zstd(depth, pack)), MILLIMETRES)


def test_a_damaged_zstd_image_is_refused_or_unharmed():
    whole, random = ROS.zstd(DEPTH).data, np.random.default_rng(0)
    for trial in range(60):
        data = whole[: random.integers(len(whole) - 20)].copy() if trial % 2 else whole.copy()
        data[random.integers(min(len(data), 60), size=trial % 3 + 1)] ^= 0x55
        try:
            shape = decode_depth(ROS.compressed(data.tobytes(), "zstd")).shape
        except InputError as error:
            assert "\n" not in str(error)
        else:
            assert not trial % 2 and shape[0] == SIZE[0]


def test_smaller_aligned_depth_is_enlarged():
    small = MILLIMETRES[::4, ::4]
    for frame in (
        frame_from_messages(COLOR, ROS.image(small, "16UC1"), INFO),
        Frame(RGB, small, K),
    ):
        np.testing.assert_allclose(frame.depth, small.repeat(4, 0).repeat(4, 1) / 1000, atol=1e-6)


def test_float_depth_in_millimetres_along_the_rays():
    rows, columns = np.indices(SIZE)
    rays = np.dstack([columns, rows, np.ones(SIZE)]) @ np.linalg.inv(K).T
    depth = ROS.image((MILLIMETRES * np.linalg.norm(rays, axis=2)).astype("f4"), "32FC1")
    frame = frame_from_messages(COLOR, depth, INFO, float_depth_unit=0.001, depth_along_rays=True)
    np.testing.assert_allclose(frame.depth, MILLIMETRES / 1000, atol=1e-5)


@pytest.mark.parametrize("distorted", ["color", "depth"])
def test_each_image_is_undistorted_by_its_own_model(distorted):
    point, lenses = np.array([[0.45, -0.3, 1.0]]), {"color": np.zeros(5), "depth": np.zeros(5)}
    lenses[distorted][0] = -0.3
    spots = {}
    for name, D in lenses.items():
        x, y = cv2.projectPoints(point, np.zeros(3), np.zeros(3), K, D)[0].ravel()
        spots[name] = np.hypot(np.arange(SIZE[1]) - x, np.arange(SIZE[0])[:, None] - y) < 3
    frame = frame_from_messages(
        ROS.image(spots["color"].astype("u1") * 255, "mono8"),
        ROS.depth(spots["depth"].astype("u2") * 1000, "16UC1"),
        ROS.info(D=lenses["color"]),
        depth_info=ROS.info(D=lenses["depth"]),
    )
    for seen in (frame.color[..., 0] > 127, frame.depth == 1):
        np.testing.assert_allclose(np.argwhere(seen).mean(0)[::-1], (K @ point[0])[:2], atol=0.5)


def test_grey_becomes_three_equal_channels():
    grey = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)
    np.testing.assert_array_equal(decode_color(ROS.color(RGB, "mono8")), np.dstack([grey] * 3))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"depth": ROS.image(MILLIMETRES.astype("f4") * 2, "32FC1")}, "median depth is 1"),
        ({"depth": ROS.image(np.ones(SIZE, "u2"), "16UC1")}, "median depth is 0.001 m"),
        ({"depth": ROS.color(RGB, "mono8")}, "compressedDepth"),
        ({"depth": ROS.color(RGB, "jpeg")}, "compressedDepth"),
        ({"depth": ROS.image(MILLIMETRES, "16SC1")}, "16SC1"),
        ({"depth": ROS.image(MILLIMETRES, "32FC1")}, "not 128x96 32FC1"),
        ({"depth": ROS.image(MILLIMETRES, "16UC1", frame="ir")}, "'ir'.*align_depth"),
        ({"depth": ROS.image(MILLIMETRES[::3, ::2], "16UC1")}, "64x32 but colour is 128x96"),
        ({"color": ROS.image(RGB, "nv21")}, "nv21"),
        ({"color": ROS.compressed(b"\0\0\0\1", "h264")}, "h264.*republish"),
        ({"color": ROS.image(np.zeros((40, 5000), "u1"), "mono8")}, "limit is 4096"),
        ({"color_info": None}, "no camera_info"),
        ({"color_info": ROS.info(K * 0, (0, 0))}, "not calibrated"),
        ({"color_info": ROS.info(size=(720, 1280))}, "1280x720 but the image is 128x96"),
        ({"color_info": ROS.info(K * [[5], [5], [1]], (0, 0))}, "gives no size"),
        ({"color_info": ROS.info(D=[0.1] * 5, model="omni")}, "omni"),
    ],
)
def test_refusals_name_the_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        frame_from_messages(**{"color": COLOR, "depth": DEPTH, "color_info": INFO, **changes})


@pytest.mark.parametrize(
    "info",
    [
        ROS.info(np.array([[240, 0, 127.5], [0, 240, 95.5], [0, 0, 1]]), (192, 256)),
        ROS.info(np.array([[240, 0, 127.5], [0, 240, 95.5], [0, 0, 1]]), (192, 256), binning=2),
        ROS.info(
            np.array([[240, 0, 137.5], [0, 240, 115.5], [0, 0, 1]]),
            (300, 700),
            binning=2,
            roi=(10, 20, 256, 192),
        ),
        ROS.info(K, SIZE, binning=2),
        ROS.info(K, (0, 0)),
    ],
)
def test_camera_info_is_brought_to_the_image(info):
    np.testing.assert_allclose(frame_from_messages(COLOR, DEPTH, info).K, K)


@pytest.mark.parametrize(
    ("model", "D"),
    [
        ("plumb_bob", [-0.3, 0.1, 0.002, -0.001, 0]),
        ("plumb_bob", [0.5, -0.2, 0, 0, 0.1, 0.9, -0.1, 0.1]),
        ("rational_polynomial", [0.5, -0.2, 0, 0, 0.1, 0.9, -0.1, 0.1]),
        ("equidistant", [0.05, 0.01, 0, 0]),
    ],
)
def test_a_point_seen_through_a_lens_lands_where_a_pinhole_puts_it(model, D):
    point = np.array([[[0.45, -0.3, 1.0]]])
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    x, y = project(point, np.zeros(3), np.zeros(3), K, np.array(D, float))[0].ravel()
    rows, columns = np.indices(SIZE)
    spot = np.hypot(columns - x, rows - y) < 3
    frame = frame_from_messages(
        ROS.image(spot.astype("u1") * 255, "mono8"),
        ROS.depth(spot.astype("u2") * 1000, "16UC1"),
        ROS.info(D=D, model=model),
        instances=Instances(spot.astype(np.int32) * 70000, {70000: "mug"}),
    )
    expected = (frame.K @ point.ravel())[:2]
    assert np.hypot(*(expected - (x, y))) > 3
    for seen in (frame.color[..., 0] > 127, frame.depth == 1, frame.instances.ids == 70000):
        np.testing.assert_allclose(np.argwhere(seen).mean(0)[::-1], expected, atol=0.5)
    assert np.unique(frame.depth).tolist() == [0, 1]


def test_a_rectified_image_is_not_undistorted_again():
    P = K * [[0.9], [0.9], [1]]
    info = ROS.info(D=[-0.3, 0.1, 0, 0, 0], P=P)
    frame = frame_from_messages(COLOR, DEPTH, info, rectified=True)
    np.testing.assert_array_equal(frame.color, RGB)
    np.testing.assert_allclose(frame.K, P)
    assert is_rectified("/zed/rgb/image_rect_color") and is_rectified("/zed/rgb/color/rect/image")
    assert not is_rectified("/direct/color/image_raw")
    assert not is_rectified("/camera/camera/color/image_rect_raw")  # a D405's


def _view_of_a_slope(K, size, camera_from_world):
    """Depth of the plane z = 1 + 0.3 x."""
    rows, columns = np.indices(size)
    rays = np.dstack([columns, rows, np.ones(size)]) @ np.linalg.inv(K).T
    normal = camera_from_world[:3, :3] @ [-0.3, 0, 1]
    return ((1 + normal @ camera_from_world[:3, 3]) / (rays @ normal)).astype(np.float32)


@pytest.mark.parametrize(("focal", "size"), [(60, (60, 80)), (100, SIZE), (300, (300, 400))])
def test_depth_from_another_camera_is_registered(focal, size):
    other_K = np.array([[focal, 0, size[1] / 2], [0, focal, size[0] / 2], [0, 0, 1.0]])
    color_from_depth = pose((0.01, 0.03, 0), (0.05, 0, 0.01))
    metres = _view_of_a_slope(other_K, size, np.linalg.inv(color_from_depth))
    messages = COLOR, ROS.image(metres, "32FC1", frame="/ir"), INFO
    info = ROS.info(other_K, size, frame="ir")
    known = {("optical", "ir", START): color_from_depth}
    depth = frame_from_messages(*messages, depth_info=info, lookup=lambda *key: known[key]).depth
    assert (depth > 0).mean() > 0.9
    assert np.abs(depth - _view_of_a_slope(K, SIZE, np.eye(4)))[depth > 0].max() < 0.005
    with pytest.raises(InputError, match="TF does not link"):
        frame_from_messages(*messages, depth_info=info, lookup=lambda *_: None)


def test_the_nearer_surface_hides_the_one_behind_it():
    metres = np.full(SIZE, 2, np.float32)
    metres[:, 40:60] = 0.5
    frame = frame_from_messages(
        COLOR,
        ROS.image(metres, "32FC1", frame="ir"),
        INFO,
        depth_info=ROS.info(frame="ir"),
        lookup=lambda *_: pose(shift=(0.05, 0, 0)),
    )
    assert np.flatnonzero(frame.depth[50] == 0.5).tolist() == list(range(52, 72))
    assert not frame.depth[50, 43:52].any()


def test_a_stale_depth_info_does_not_move_aligned_depth():
    stale = ROS.info(K * [[0.7], [0.7], [1]], frame="ir")
    frame = frame_from_messages(COLOR, DEPTH, INFO, depth_info=stale)
    np.testing.assert_allclose(frame.depth, MILLIMETRES / 1000, atol=1e-6)


def test_a_leading_slash_is_dropped():
    color = ROS.color(RGB, "rgb8", frame="/optical")
    assert frame_from_messages(color, DEPTH, INFO).frame_id == "optical"


def test_a_real_robots_compressed_images_match_its_raw_ones(data):
    raw, compressed, packed = (
        Recording(data / f"bags/spot_{name}.bag")
        for name in ("raw", "compressed", "compressedDepth")
    )
    topic = "/spot/depth/frontleft/image"
    depth = decode_depth(raw.first(topic))
    assert depth.any()
    np.testing.assert_array_equal(decode_depth(compressed.first(f"{topic}/compressed")), depth)
    np.testing.assert_array_equal(decode_depth(packed.first(f"{topic}/compressedDepth")), depth)
    for camera in ("hand_color", "hand_mono", "frontleft"):
        topic = f"/spot/camera/{camera}/image"
        color = decode_color(raw.first(topic)).astype(int)
        error = decode_color(compressed.first(f"{topic}/compressed")) - color
        # JPEG drops these cameras' pixel noise, so patches are compared, channel by channel.
        patches = cv2.resize(error.astype(np.float32), (16, 12), interpolation=cv2.INTER_AREA)
        assert np.abs(patches).mean((0, 1)).max() < 1
