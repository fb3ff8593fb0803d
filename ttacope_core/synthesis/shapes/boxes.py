"""The category `box`: cartons, packets and books."""

from ttacope_core.synthesis.mesh import Finish, box, cylinder
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.shape import Shape, shape

# Ranges of the depth, width and height as it stands on a shelf, in metres.
SIZES = {
    "cereal": ((0.035, 0.085), (0.11, 0.22), (0.15, 0.31)),
    "drink": ((0.055, 0.08), (0.06, 0.11), (0.14, 0.27)),
    "packet": ((0.015, 0.06), (0.04, 0.11), (0.06, 0.17)),
    "parcel": ((0.05, 0.2), (0.08, 0.25), (0.08, 0.3)),
    "book": ((0.01, 0.05), (0.11, 0.22), (0.16, 0.3)),
}
STYLES = {"cereal": 2.0, "drink": 2.0, "packet": 2.5, "parcel": 1.0, "book": 4.5}


def package(rng: Rng) -> Shape:
    """Drawn the way it most often rests: a book lies flat, and a carton stands."""
    style = rng.weighted(STYLES)
    depth, width, height = (rng.log(*span) for span in SIZES[style])
    if style == "book":
        finish = rng.weighted({Finish.PRINT: 6, Finish.PAINT: 3, Finish.PAPER: 0.7})
        cover = box((height, width, depth), finish)
        pages = box((height + 0.001, width, depth * 0.85), Finish.CERAMIC).at(y=0.001)
        return shape([cover, pages], "half_turn", cuboid=True)
    plain = 8 if style == "parcel" else 0.3
    finish = rng.weighted({Finish.PRINT: 6, Finish.SURFACE: plain, Finish.PAINT: 0.8})
    parts = [box((depth, width, height), finish, rng(0.001, 0.006) * rng.chance(0.5))]
    if style == "drink":
        if rng.chance(0.3):
            side = depth / 2**0.5
            gable = box((side, width * 0.99, side), finish).turned("y", 45)
            parts.append(gable.scaled((1, 1, rng(0.4, 0.9))).at(z=height / 2))
        elif rng.chance(0.7):
            cap = cylinder(rng(0.011, 0.018), rng(0.005, 0.016), Finish.ACCENT, 10)
            parts.append(cap.at(0, width * rng(0, 0.25), height / 2))
    return shape(parts, "half_turn", cuboid=True)
