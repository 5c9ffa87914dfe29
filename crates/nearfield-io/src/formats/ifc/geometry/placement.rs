//! Frames, and the entities that give them.

use nearfield_core::geometry::{Bounds, Vec3};

use super::{Fineness, Tessellator};
use crate::formats::ifc::file::{Entity, Result};

const MAX_PLACEMENT_DEPTH: usize = 256;

/// An affine map, as the images of the axes and of the origin.
#[derive(Clone, Copy)]
pub(in super::super) struct Affine {
    pub(super) axes: [Vec3; 3],
    pub(super) origin: Vec3,
}

impl Affine {
    pub(in super::super) const IDENTITY: Self = Self::shift(Vec3::ZERO);

    pub(in super::super) const fn shift(origin: Vec3) -> Self {
        Self { axes: Vec3::AXES, origin }
    }

    /// The right-handed frame with this unit z axis, whose x axis is as near to `x` as can be.
    pub(super) fn frame(origin: Vec3, z: Vec3, x: Vec3) -> Self {
        let across = [x, Vec3::AXES[0], Vec3::AXES[1]].map(|x| x - z * x.dot(z));
        let x = across.into_iter().find(|x| x.length() > 1e-9).unwrap_or(x).unit_or_zero();
        Self { axes: [x, z.cross(x), z], origin }
    }

    /// A turn about the unit `axis` through `pivot`.
    pub(super) fn rotation(pivot: Vec3, axis: Vec3, angle: f64) -> Self {
        let (sin, cos) = sin_cos(angle);
        let turn = |v: Vec3| v * cos + axis.cross(v) * sin + axis * (axis.dot(v) * (1.0 - cos));
        Self { axes: Vec3::AXES.map(turn), origin: pivot - turn(pivot) }
    }

    pub(super) fn turn(&self, v: Vec3) -> Vec3 {
        self.axes[0] * v.x + self.axes[1] * v.y + self.axes[2] * v.z
    }

    pub(in super::super) fn apply(&self, point: Vec3) -> Vec3 {
        self.turn(point) + self.origin
    }

    pub(super) fn after(&self, first: &Self) -> Self {
        Self { axes: first.axes.map(|axis| self.turn(axis)), origin: self.apply(first.origin) }
    }

    fn components(&self, v: Vec3) -> Vec3 {
        self.axes.map(|axis| axis.dot(v)).into()
    }

    /// A point's coordinates in this frame, which is orthonormal.
    pub(super) fn local(&self, point: Vec3) -> Vec3 {
        self.components(point - self.origin)
    }

    /// This map in the coordinates of an orthonormal frame.
    pub(in super::super) fn seen_from(&self, frame: &Self) -> Self {
        Self { axes: self.axes.map(|it| frame.components(it)), origin: frame.local(self.origin) }
    }

    pub(in super::super) fn is_mirror(&self) -> bool {
        self.axes[0].cross(self.axes[1]).dot(self.axes[2]) < 0.0
    }

    /// The most that it lengthens anything, if its axes are at right angles.
    pub(super) fn stretch(&self) -> f64 {
        let stretch = self.axes.iter().map(|axis| axis.length()).fold(0.0, f64::max);
        if (stretch - 1.0).abs() < 1e-12 { 1.0 } else { stretch }
    }

    /// The box around the image of a box.
    pub(in super::super) fn around(&self, bounds: Bounds) -> Bounds {
        Bounds::around(corners(bounds).map(|corner| self.apply(corner)))
    }
}

/// An empty box has none.
pub(super) fn corners(Bounds { min, max }: Bounds) -> impl Iterator<Item = Vec3> {
    let end = move |bits: usize| if bits & 1 == 0 { min } else { max };
    let count = if min.x <= max.x { 8 } else { 0 };
    (0..count).map(move |bits| Vec3::new(end(bits).x, end(bits >> 1).y, end(bits >> 2).z))
}

/// Exact at quarter turns, so that arcs meet the lines beside them.
pub(super) fn sin_cos(angle: f64) -> (f64, f64) {
    match angle.sin_cos() {
        (sin, cos) if sin.abs() < 1e-14 => (0.0, cos.signum()),
        (sin, cos) if cos.abs() < 1e-14 => (sin.signum(), 0.0),
        pair => pair,
    }
}

/// The frame of the `IfcPlacement` that an attribute may refer to.
pub(super) fn position(owner: &Entity, slot: usize) -> Result<Affine> {
    let Some(entity) = owner.optional(slot)? else { return Ok(Affine::IDENTITY) };
    let (z, x) = match entity.name() {
        "IfcAxis2Placement3D" => (entity.direction(1)?, entity.direction(2)?),
        "IfcAxis2Placement2D" => (None, entity.direction(1)?),
        "IfcAxis1Placement" => (entity.direction(1)?, None),
        _ => return Err(entity.unsupported()),
    };
    Ok(Affine::frame(entity.point(0)?, z.unwrap_or(Vec3::AXES[2]), x.unwrap_or(Vec3::AXES[0])))
}

/// An `IfcCartesianTransformationOperator`, which may scale and mirror.
pub(super) fn operator(entity: &Entity) -> Result<Affine> {
    if !entity.is("IfcCartesianTransformationOperator") {
        return Err(entity.unsupported());
    }
    let is_3d = entity.is("IfcCartesianTransformationOperator3D");
    let z = if is_3d { entity.direction(4)? } else { None }.unwrap_or(Vec3::AXES[2]);
    let y = entity.direction(1)?;
    let x = entity.direction(0)?.or(y.filter(|_| !is_3d).map(|y| y.cross(z)));
    let mut map = Affine::frame(entity.point(2)?, z, x.unwrap_or(Vec3::AXES[0]));
    if y.is_some_and(|y| y.dot(map.axes[1]) < 0.0) {
        map.axes[1] = -map.axes[1];
    }
    let scale = entity.number_or(3, 1.0)?;
    let scales = match is_3d {
        true => [scale, entity.number_or(5, scale)?, entity.number_or(6, scale)?],
        false => [scale, entity.number_or(4, scale)?, scale],
    };
    if scales.contains(&0.0) {
        return Err(entity.flaw("has a scale of zero"));
    }
    map.axes = [0, 1, 2].map(|axis| map.axes[axis] * scales[axis]);
    Ok(map)
}

impl Tessellator {
    /// From a product's own frame to the project's.
    pub(in super::super) fn placement(&self, product: &Entity) -> Result<Affine> {
        let mut place = Affine::IDENTITY;
        let mut next = product.optional(5)?;
        for _ in 0..=MAX_PLACEMENT_DEPTH {
            let Some(entity) = next else { return Ok(place) };
            let (own, parent) = match entity.name() {
                "IfcLocalPlacement" => (position(&entity, 1)?, entity.optional(0)?),
                "IfcGridPlacement" => self.grid_placement(&entity)?,
                // The optional Cartesian position is the result of following the alignment.
                "IfcLinearPlacement" if entity.has(2) => {
                    (position(&entity, 2)?, entity.optional(0)?)
                }
                _ => return Err(entity.unsupported()),
            };
            place = own.after(&place);
            next = parent;
        }
        Err(product.flaw("has placements that form a cycle, or nest over 256 deep"))
    }

    /// The frame within the grid, and the grid's own placement.
    fn grid_placement<'a>(&self, entity: &Entity<'a>) -> Result<(Affine, Option<Entity<'a>>)> {
        // IFC4X3 puts the grid's placement first.
        let first = entity.optional(0)?;
        let slot = usize::from(!first.is_some_and(|it| it.is("IfcVirtualGridIntersection")));
        let location = entity.entity(slot)?;
        let origin = self.grid_point(&location)?;
        let x = match entity.optional(slot + 1)? {
            Some(towards) if towards.is("IfcDirection") => towards.coordinates()?,
            Some(towards) => self.grid_point(&towards)? - origin,
            None => Vec3::AXES[0],
        };
        let axis = location.list(0)?.first().map(|axis| location.id_of(axis)).transpose()?;
        for grid in entity.file().all(|kind| kind.is("IfcGrid")) {
            let grid = grid?;
            let mut axes = [grid.list(7)?, grid.list(8)?, grid.list(9)?].into_iter().flatten();
            if axes.any(|it| grid.id_of(it).ok() == axis) {
                return Ok((Affine::frame(origin, Vec3::AXES[2], x), grid.optional(5)?));
            }
        }
        Err(location.flaw("has axes of no grid"))
    }

    /// Where two axes cross, each moved to its left by an offset.
    fn grid_point(&self, crossing: &Entity) -> Result<Vec3> {
        let offsets = crossing.numbers(crossing.value(1)).unwrap_or_default();
        let offset = |at: usize| offsets.get(at).copied().unwrap_or(0.0);
        let error = Default::default();
        let fineness = Fineness::new(self.units, 1e-5 * self.units.per_metre, &error);
        let mut lines = Vec::new();
        for (at, axis) in crossing.entities(0)?.iter().enumerate() {
            let left = if axis.says(2, "F") { -offset(at) } else { offset(at) };
            let points = fineness.curve(&axis.entity(1)?)?.points(fineness);
            let moved = points.windows(2).map(|pair| {
                let step = pair[1] - pair[0];
                (pair[0] + Vec3::AXES[2].cross(step.unit_or_zero()) * left, step)
            });
            lines.push(moved.collect::<Vec<_>>());
        }
        let [first, second] = &lines[..] else { return Err(crossing.flaw("needs two axes")) };
        let pairs = first.iter().flat_map(|a| second.iter().map(move |b| (a, b))).take(1 << 24);
        let crossings = pairs.filter_map(|(&(p, u), &(q, v))| {
            let [s, t] = [v, u].map(|other| (q - p).cross(other).z / u.cross(v).z);
            let beyond = |share: f64| (share - share.clamp(0.0, 1.0)).abs();
            s.is_finite().then(|| (beyond(s) * u.length() + beyond(t) * v.length(), p + u * s))
        });
        let nearest = crossings.min_by(|a, b| a.0.total_cmp(&b.0));
        let (_, point) = nearest.ok_or_else(|| crossing.flaw("has axes that do not cross"))?;
        Ok(point + Vec3::AXES[2] * offset(2))
    }
}
