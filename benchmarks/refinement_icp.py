"""The baseline of `refinement.py`: Open3D's point-to-plane ICP, on the refiner's own shapes."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import open3d
import torch
from refinement_sets import converged, synthetic_cases

from ttacope_core.geometry.images import Images, Masks, grid_of
from ttacope_core.refinement.actions import Poses
from ttacope_core.refinement.observation import mask_at
from ttacope_core.refinement.rendering import render
from ttacope_core.refinement.surfels import NORMAL, POSITION, Shapes

registration = open3d.pipelines.registration
STAGES, ITERATIONS = 4, 15
VOXEL, REACH = 0.02, 1.0  # crop widths, as are all lengths here


@dataclass(frozen=True)
class Icp:
    first: float  # the farthest pair of points in the first stage
    last: float
    moves_scene: bool  # observed points find the shape's, or else its visible points find them
    centred: bool  # with a mask, the centroids are brought together first

    def refine(self, images: Images, masks: Masks, shapes: Shapes, poses: Poses) -> Poses:
        rows = [slice(row, row + 1) for row in range(len(poses))]
        return Poses.concatenate(
            [
                self._one(
                    images[row] if len(images) > 1 else images, masks[row], shapes[row], poses[row]
                )
                for row in rows
            ]
        )

    def _one(self, images: Images, mask: Masks, shape: Shapes, pose: Poses) -> Poses:
        width, has_mask = shape.width, bool(mask.boxes.any())
        points = _points(images, mask if has_mask else None) / width
        points = points[(points - pose.centre / width).norm(dim=1) < REACH * (1 + has_mask)]
        if len(points) < 10:
            return pose
        scene = _cloud(points).voxel_down_sample(VOXEL)
        if not self.moves_scene:
            scene.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(12))
        whole = _cloud(shape.surfels[0, POSITION].T, shape.surfels[0, NORMAL].T)
        if self.centred and has_mask:
            middle = pose.rotation[0] @ _visible(shape, pose).mean(0)
            pose = Poses(pose.rotation, (points.median(0).values - middle)[None] * width)
        for distance in np.geomspace(self.first, self.last, STAGES):
            matrix = np.eye(4)
            matrix[:3, :3], matrix[:3, 3] = pose.rotation[0], pose.centre[0] / width
            if self.moves_scene:
                matrix = np.linalg.inv(_align(scene, whole, distance, np.linalg.inv(matrix)))
            else:
                matrix = _align(_cloud(_visible(shape, pose)), scene, distance, matrix)
            found = torch.tensor(matrix).float()[None]
            if not found.isfinite().all() or (found[0, :3, 3] * width - pose.centre).norm() > width:
                break  # a degenerate fit has thrown the shape out of the scene
            pose = Poses(found[:, :3, :3], found[:, :3, 3] * width)
        return pose


@cache
def tuned(masked: bool, degrees: float, metres: float) -> Icp:
    """The settings that do best from this starting error, on objects that are not tested on."""
    cases = synthetic_cases("tuning", 60, False)
    grid = product(
        (0.04, 0.08, 0.16, 0.32, 0.64), (0.03, 0.06), (False, True), (False, True)[: 1 + masked]
    )
    best = max(
        (Icp(*values) for values in grid),
        key=lambda icp: converged(icp.refine, cases, masked, degrees, metres).sum(),
    )
    print(f"From {degrees} degrees, {'with' if masked else 'without'} a mask: {best}")
    return best


def _align(source: object, target: object, distance: float, start: np.ndarray) -> np.ndarray:
    method = registration.TransformationEstimationPointToPlane(registration.TukeyLoss(distance))
    stop = registration.ICPConvergenceCriteria(1e-4, 1e-5, ITERATIONS)
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        return registration.registration_icp(
            source, target, distance, start, method, stop
        ).transformation


def _points(images: Images, mask: Masks | None) -> torch.Tensor:
    depth = images.depth[0, 0]
    pixels = grid_of(torch.arange(depth.shape[1]) + 0.5, torch.arange(depth.shape[0]) + 0.5)
    chosen = depth > 0
    if mask is not None:
        chosen &= mask_at(mask, pixels[None]).view_as(depth) > 0.5
    plane = (pixels[chosen] - images.centre) / images.focal
    return torch.nn.functional.pad(plane, (0, 1), value=1.0) * depth[chosen, None]


def _visible(shape: Shapes, pose: Poses) -> torch.Tensor:
    crop_from_object = pose.camera_from_crop.mT @ pose.rotation
    rendered = render(shape, crop_from_object, pose.centre.norm(dim=1) / shape.width)
    return rendered.surfels[0, POSITION].T[rendered.mask[0, 0] > 0]


def _cloud(points: torch.Tensor, normals: torch.Tensor | None = None) -> object:
    def vectors(values: torch.Tensor) -> object:
        return open3d.utility.Vector3dVector(values.double().contiguous().numpy())

    cloud = open3d.geometry.PointCloud(vectors(points))
    if normals is not None:
        cloud.normals = vectors(normals)
    return cloud
