"""Scripted scenes for the tracker, without networks: ellipsoids on a chequered table.

Colour and depth are ray-cast. A sighting is the true pose with seeded noise.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import logit

from ttacope_core import Config, Frame, ObjectPose
from ttacope_core.estimation.score import CUES, GIVEN_WEIGHTS, WEIGHTS, features, score_of
from ttacope_core.estimation.sightings import SIGHTING, SURFACE_POINTS, distinct_rows
from ttacope_core.geometry.oriented_boxes import box_of
from ttacope_core.tracking.tracker import Tracker

K = np.array([[150, 0, 79.5], [0, 150, 59.5], [0, 0, 1]])
RAYS = np.stack([*np.indices((120, 160))[::-1], np.ones((120, 160))], -1) @ np.linalg.inv(K).T
CAN = ObjectPose("can", np.zeros(3), np.array([0, 0, 0, 1.0]), np.array([0.07, 0.07, 0.12]))
CAN = replace(CAN, symmetry="continuous", score=0.95, inlier_share=0.95)
MUG = replace(
    CAN, category="mug", symmetry="none", has_handle=True, size=np.array([12, 9, 12]) / 100
)
CAMERA = replace(CAN, category="camera", symmetry="none")
HAND = replace(CAN, category="", size=np.full(3, 0.2))
TABLE, SHARE = -0.06, CUES.index("inlier_share")


def at(thing, x=0.0, y=0.0, z=0.0, spin=0.0, tilt=0.0):
    """With its body at this place."""
    turn = Rotation.from_euler("zx", [spin, tilt], degrees=True)
    offset = turn.apply([(thing.size[0] - thing.size[1]) / 2 * thing.has_handle, 0, 0])
    return replace(thing, position=np.add(offset, (x, y, z)), orientation=turn.as_quat())


def camera_at(degrees=0.0, pan=0.0, roll=0.0, aside=0.0):
    """Looks down at the origin from 0.7 m, from -y at 0 degrees, and then pans away."""
    pose, turn = np.eye(4), Rotation.from_euler("xz", [-130, degrees], degrees=True)
    pose[:3, 3] = turn.apply([aside, 0, -0.7])
    turn = Rotation.from_euler("z", pan, degrees=True) * turn
    pose[:3, :3] = (turn * Rotation.from_euler("z", roll, degrees=True)).as_matrix()
    return pose


def degrees_apart(first, second):
    turn = Rotation.from_quat(first.orientation).inv() * Rotation.from_quat(second.orientation)
    return np.degrees(turn.magnitude())


def metres_apart(first, second):
    return np.linalg.norm(first.position - second.position)


def render(things, camera, table):
    """Colour, depth, and the index of the thing at each pixel."""
    rays, eye = RAYS @ camera[:3, :3].T, camera[:3, 3]
    depth = (TABLE - eye[2]) / np.minimum(rays[..., 2], -1e-3)
    squares = np.floor((eye + rays * depth[..., None])[..., :2] / 0.1).sum(-1) % 2
    depths = [depth if table else depth * 0 + 99]
    for thing in things:
        centre, axis, heading, size = box_of(thing)
        radii = np.array([size[1] if thing.has_handle else size[0], *size[1:]]) / 2
        to_ball = np.stack([heading, np.cross(axis, heading), axis], 1) / radii
        start, course = (eye - centre) @ to_ball, rays @ to_ball
        a, b = (course * course).sum(-1), course @ start
        root = b * b - a * (start @ start - 1)
        depths.append(np.where((root > 0) & (b < 0), (-b - np.sqrt(np.abs(root))) / a, 100))
    owner, depth = np.argmin(depths, 0) - 1, np.min(depths, 0)
    color = np.where(owner < 0, 60 + 120 * squares, 250).astype(np.uint8)
    return np.dstack([color] * 3), depth * (depth < 8), owner


class Scene:
    def __init__(self, seed=0, odometry=True, noise=0.8, table=True, **settings):
        self.tracker, self.config = Tracker(), Config().updated(settings)
        self.random, self.stamp = np.random.default_rng(seed), 0
        self.odometry, self.noise, self.table = odometry, noise, table

    def spoil(self, depth):
        return depth

    def look(self, things, camera=0.0, *, sees=None, seconds=1 / 30, told=None, **fields):
        """What is published, moved into the world.

        `sees` replaces what the networks make of each thing, with None for a miss. `told` replaces
        the camera pose that comes with the frame, with False for none.
        """
        camera = camera if np.ndim(camera) else camera_at(camera)
        self.stamp += round(seconds * 1e9)
        told = (
            (camera if self.odometry else None) if told is None else None if told is False else told
        )
        color, depth, owner = render(things, camera, self.table)
        frame = Frame(color, self.spoil(depth), K, self.stamp, world_from_camera=told)
        found = [
            self.sighting(
                one.transformed(np.linalg.inv(camera)),
                (RAYS * depth[..., None])[owner == index],
                fields,
            )
            for index, one in enumerate(things if sees is None else sees)
            if one and one.category and (owner == index).sum() > 10
        ]
        sightings, tracker = np.concatenate([np.zeros(0, SIGHTING), *found]), self.tracker
        tracker.predict(frame, self.config)
        self.roll = tracker.find_roll(sightings)
        association = tracker.associate(sightings, distinct_rows(sightings))
        seeded = association.seeds.expected.copy()
        seeded["trusted"] = False
        self.update = tracker.update(association, seeded)
        return [one.transformed(camera) for one in tracker.publish()]

    def sighting(self, thing, points, fields):
        turn = Rotation.from_rotvec(self.random.normal(0, self.noise, 3), degrees=True)
        thing = replace(
            thing,
            position=thing.position + self.random.normal(0, 0.0015 * self.noise, 3),
            orientation=(turn * Rotation.from_quat(thing.orientation)).as_quat(),
        )
        found = np.zeros(1, SIGHTING)
        for name in ("category", "symmetry", "has_handle", "inlier_share"):
            found[name] = getattr(thing, name)
        found["box"], found["points"][0] = box_of(thing), points
        found["surface"] = self.random.choice(points, SURFACE_POINTS)
        found["coverage"] = 1
        found["trusted"], found["given_score"], found["detection"] = True, 1, 0.9
        # Cues that give the thing's score beside this detection.
        found["given"] = fields.get("given", False)
        weights = GIVEN_WEIGHTS if found["given"][0] else WEIGHTS
        rest = features(found, found["detection"])[0] @ weights
        found["cues"][0, SHARE] = (logit(thing.score) - rest) / weights[SHARE]
        for name, value in fields.items():
            found[name] = value
        found["score"] = score_of(found, found["detection"], np.zeros(1, bool))
        return found
