"""TEST DOUBLE of sensor_msgs_py.point_cloud2."""

from sensor_msgs.msg import PointCloud2


def create_cloud(header, fields, points):
    layout = [(name, offset) for name, (_, offset) in points.dtype.fields.items()]
    assert layout == [(field.name, field.offset) for field in fields]
    cloud = PointCloud2(header=header, height=1, width=len(points), fields=fields)
    cloud.point_step, cloud.row_step = points.itemsize, points.nbytes
    cloud.data.frombytes(points.tobytes())
    return cloud
