"""Made office buildings, as designed and as built, with their furniture. Lengths are metres."""

from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
from manifold3d import Manifold
from scanners import as_mesh, box, rod
from sources import Array

STOREY, SLAB = 3.1, 0.25
OUTER, BEARING, PARTITION = 0.3, 0.2, 0.124
GUID_DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_$"


@dataclass
class Element:
    """A box less its `openings`. A wall also has the axis that goes `across` it."""

    kind: str
    name: str
    storey: int
    corners: Array
    openings: list[Array] = field(default_factory=list)
    across: int = 2

    @property
    def size(self) -> Array:
        return np.asarray(self.corners[1] - self.corners[0])

    def solid(self) -> Any:
        solid = box(*self.corners)
        for opening in self.openings:
            solid -= box(*opening)
        return solid

    def moved(self, offset: Array) -> "Element":
        openings = [opening + offset for opening in self.openings]
        return replace(self, corners=self.corners + offset, openings=openings)


@dataclass
class Office:
    elements: list[Element] = field(default_factory=list)
    rooms: list[Array] = field(default_factory=list)

    def add(self, kind: str, storey: int, corners: Any, across: int = 2) -> Element:
        name = f"{kind[3:]} {len(self.elements)}"
        self.elements.append(Element(kind, name, storey, np.array(corners, float), [], across))
        return self.elements[-1]

    def pierce(self, wall: Element, rng: np.random.Generator, kind: str) -> None:
        """With a window or a closed door, or for another `kind` with a bare opening."""
        along, is_window = 1 - wall.across, kind == "IfcWindow"
        width, heights = (1.3, (0.9, 2.2)) if is_window else (0.9, (0, 2.05))
        hole = wall.corners.copy()
        hole[:, along] = hole[0, along] + rng.uniform(0.5, wall.size[along] - width - 0.5)
        hole[1, along] += width
        hole[:, 2] = hole[0, 2] + np.array(heights)
        leaf = hole.copy()
        leaf[:, wall.across] = leaf[:, wall.across].mean() + np.array([-0.02, 0.02])
        hole[:, wall.across] += [-0.1, 0.1]
        wall.openings.append(hole)
        if kind:
            self.add(kind, wall.storey, leaf)


def design(rng: np.random.Generator, rooms: tuple[int, int] = (4, 4), storeys: int = 2) -> Office:
    """The storeys share their walls' axes."""
    office = Office()
    lines = [np.cumsum([0, *rng.uniform(3.4, 5.5, count)]) for count in rooms]
    faces = [
        line[:, None] + np.outer([OUTER, *[inner] * (len(line) - 2), OUTER], [-0.5, 0.5])
        for line, inner in zip(lines, (PARTITION, BEARING), strict=True)
    ]
    (west, east), (south, north) = ((own[0, 0], own[-1, 1]) for own in faces)
    for storey in range(storeys + 1):
        level = storey * STOREY
        office.add("IfcSlab", storey, [(west, south, level - SLAB), (east, north, level)])
    for storey, across in product(range(storeys), (0, 1)):
        floor, ceiling = storey * STOREY, (storey + 1) * STOREY - SLAB
        if across == 0:
            spans = [(a[1], b[0]) for a, b in pairwise(faces[1])]
        else:
            spans = list(pairwise([west, *lines[0][1:-1], east]))
        for sides, span in product(faces[across], spans):
            plan = np.column_stack([sides, span] if across == 0 else [span, sides])
            wall = office.add("IfcWall", storey, np.column_stack([plan, [floor, ceiling]]), across)
            if rng.random() < 0.6:
                is_outer = wall.size[across] > BEARING + 0.01
                filling = "IfcWindow" if is_outer else str(rng.choice(["IfcDoor", ""]))
                office.pierce(wall, rng, filling)
    for storey, (x0, x1), (y0, y1) in product(range(storeys), *map(pairwise, faces)):
        floor, ceiling = storey * STOREY, (storey + 1) * STOREY - SLAB
        room = np.array([(x0[1], y0[1], floor), (x1[0], y1[0], ceiling)])
        office.rooms.append(room)
        x, y = rng.uniform(room[0, :2] + 0.9, room[0, :2] + 1.2)
        if rng.random() < 0.25:
            office.add("IfcColumn", storey, [(x, y, floor), (x + 0.25, y + 0.25, ceiling)])
        elif rng.random() < 0.25:
            office.add("IfcBeam", storey, [(x, y0[1], ceiling - 0.3), (x + 0.2, y1[0], ceiling)])
    return office


def furniture(room: Array, rng: np.random.Generator) -> Any:
    """Things against and on the walls, a desk, a rug, a lamp and a person."""
    low, high = room
    things = []
    # The width, depth and heights of a wardrobe, a shelf, a board, a picture and a radiator.
    shapes = [(1.8, 0.6, 0, 2.1), (1, 0.3, 0, 1.9), (1.8, 0.03, 0.9, 2.1), (0.6, 0.04, 1.3, 2)]
    for width, depth, *heights in [*shapes, (1.2, 0.1, 0.15, 0.75)]:
        across, end = rng.integers(2, size=2)
        corners = np.zeros((2, 3))
        corners[:, across] = sorted(room[end, across] + np.array([0, depth * (-1) ** end]))
        corners[:, 1 - across] = rng.uniform(low[1 - across], high[1 - across] - width)
        corners[1, 1 - across] += width
        corners[:, 2] = low[2] + np.array(heights)
        things.append(box(*corners))
    desk, rug, lamp, person = (rng.uniform(low + 0.4, high - 1.7) * (1, 1, 0) for _ in range(4))
    up = np.array([0, 0, 1])
    desk, rug, person = (place + low[2] * up for place in (desk, rug, person))
    things.append(box(desk + 0.72 * up, desk + np.array([1.5, 0.8, 0.75])))
    things += [box((x, 0, 0), (x + 0.04, 0.8, 0.72)).translate(desk) for x in (0, 1.46)]
    things.append(box(rug, rug + np.array([1.6, 1.2, 0.015])))
    things.append(box(lamp + (high[2] - 0.06) * up, lamp + np.array([1.2, 0.3, high[2]])))
    body = rod(0.2, 0, 1.5, top=0.16) + Manifold.sphere(0.11, 24).translate((0, 0, 1.6))
    return sum(things, body.translate(person))


def write_obj(path: Path, elements: list[Element]) -> None:
    lines, first = [], 1
    for element in elements:
        mesh = as_mesh(element.solid())
        lines += [f"o {element.name}", *(f"v {x} {y} {z}" for x, y, z in mesh.vertices)]
        lines += [f"f {a} {b} {c}" for a, b, c in np.asarray(mesh.faces) + first]
        first += len(mesh.vertices)
    path.write_text("\n".join(lines) + "\n")


def write_ifc(path: Path, elements: list[Element]) -> None:
    rows: list[str] = []

    def add(entity: str, attributes: str) -> str:
        rows.append(f"#{len(rows) + 1}={entity.upper()}({attributes});")
        return f"#{len(rows)}"

    def named(entity: str, name: str, rest: str) -> str:
        guid = "".join(GUID_DIGITS[len(rows) >> 6 * digit & 63] for digit in range(22))[::-1]
        return add(entity, f"'{guid}',$,'{name}',$,{rest}")

    def axes(origin: Any) -> str:
        point = add("IfcCartesianPoint", f"({','.join(f'{own:.6f}' for own in origin)})")
        return add(f"IfcAxis2Placement{len(origin)}D", point + ",$" * (len(origin) - 1))

    def block(kind: str, name: str, corners: Array) -> str:
        x, y, z = corners[1] - corners[0]
        plan = add("IfcRectangleProfileDef", f".AREA.,$,{axes((x / 2, y / 2))},{x:.6f},{y:.6f}")
        solid = add("IfcExtrudedAreaSolid", f"{plan},{origin},{up},{z:.6f}")
        body = add("IfcShapeRepresentation", f"{context},'Body','SweptSolid',({solid})")
        shape = add("IfcProductDefinitionShape", f"$,$,({body})")
        place = add("IfcLocalPlacement", f"$,{axes(corners[0])}")
        rest = ",$" * (6 if kind in ("IfcDoor", "IfcWindow") else 2)
        return named(kind, name, f"$,{place},{shape}{rest}")

    origin, up = axes((0, 0, 0)), add("IfcDirection", "(0.,0.,1.)")
    context = add("IfcGeometricRepresentationContext", f"$,'Model',3,1.E-05,{origin},$")
    units = add("IfcUnitAssignment", f"({add('IfcSIUnit', '*,.LENGTHUNIT.,$,.METRE.')})")
    project = named("IfcProject", "Office", f"$,$,$,({context}),{units}")
    building = named("IfcBuilding", "Office", "$,$,$,$,.ELEMENT.,$,$,$")
    named("IfcRelAggregates", "", f"{project},({building})")
    for number in sorted({element.storey for element in elements}):
        storey = named("IfcBuildingStorey", f"Level {number}", "$,$,$,$,.ELEMENT.,$")
        named("IfcRelAggregates", "", f"{building},({storey})")
        held = []
        for element in (own for own in elements if own.storey == number):
            held.append(block(element.kind, element.name, element.corners))
            for opening in element.openings:
                hole = block("IfcOpeningElement", "Opening", opening)
                named("IfcRelVoidsElement", "", f"{held[-1]},{hole}")
        named("IfcRelContainedInSpatialStructure", "", f"({','.join(held)}),{storey}")
    header = "FILE_DESCRIPTION((''),'2;1');\nFILE_NAME('','',(''),(''),'','','');\n"
    header += "FILE_SCHEMA(('IFC4'));"
    lines = ["ISO-10303-21;", "HEADER;", header, "ENDSEC;", "DATA;", *rows, "ENDSEC;"]
    path.write_text("\n".join([*lines, "END-ISO-10303-21;", ""]))
