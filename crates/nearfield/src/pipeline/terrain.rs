//! Terrain as an input: a raster in its cells, and the surfaces of LandXML one at a time.

use nearfield_core::geometry::{Bounds, Ray, Vec3};
use nearfield_core::runtime::cancel;
use nearfield_io::Mesh;
use nearfield_io::raster::{Raster, is_raster, read_raster};

use super::input::Data;
use super::{Frame, Input, Pipeline};
use crate::base::Error;
use crate::files::model::has_patterns;

/// The faces of each surface from which the others are looked for.
const PROBES: usize = 64;

impl Pipeline {
    /// The cells of an input in the unit of measuring, if it is the file of a raster.
    pub(crate) fn raster(&mut self, input: &Input<'_>) -> Result<Option<(Raster, Frame)>, Error> {
        let Data::File(path) = input.data else { return Ok(None) };
        if !is_raster(path) {
            return Ok(None);
        }
        if has_patterns(&input.model) {
            return Err(input.refuse("a raster has no parts to choose from".into()));
        }
        let mut raster = self.threads().run(|| read_raster(path))??;
        self.warn_of_reading(std::mem::take(&mut raster.warnings));
        raster.stretch(input.stretch().horizontal, input.stretch().vertical);
        let [[west, south], [east, north]] = raster.layout.bounds();
        let [low, high] = raster.range();
        let bounds = Bounds { min: Vec3::new(west, south, low), max: Vec3::new(east, north, high) };
        Ok(Some((raster, input.frame(bounds))))
    }
}

impl Input<'_> {
    /// A LandXML file often holds the ground as it is and as it is planned. Measuring against both
    /// at once would mix them.
    pub(super) fn check_one_terrain(&self, mesh: &Mesh) -> Result<(), Error> {
        let is_epoch = matches!(self.role, "Before" | "After");
        let is_measured_against = is_epoch || matches!(self.role, "Reference" | "Model");
        let is_meant = match is_epoch {
            true => self.model.parts.iter().any(|pattern| pattern == "*"),
            false => has_patterns(&self.model),
        };
        let is_open = self.declaration.format == Some("LandXML") && !is_meant;
        let Some(parts) = (is_measured_against && is_open).then(|| stacked_parts(mesh)).flatten()
        else {
            return Ok(());
        };
        let [first, second] = parts.map(|part| &mesh.parts.list[part as usize].name);
        Err(self.refuse(format!(
            "its surfaces \"{first}\" and \"{second}\" lie over one another; choose one with {}, or \
             all with the pattern '*'",
            self.model.spell("parts")
        )))
    }
}

/// Two parts of which one covers some of the other in plan. Parts that only abut are none.
fn stacked_parts(mesh: &Mesh) -> Option<[u32; 2]> {
    let owners = &mesh.parts.face_part;
    let corners = |face: usize| mesh.faces[face].map(|at| Vec3::from(mesh.vertices[at as usize]));
    let flat = |face: usize| corners(face).map(|corner| Vec3::new(corner.x, corner.y, 0.0));
    let (mut probes, mut first) = (Vec::new(), 0);
    for run in owners.chunk_by(u32::eq) {
        let faces = (first..first + run.len()).step_by(run.len().div_ceil(PROBES)).map(flat);
        let faces = faces.filter(|&[a, b, c]| (b - a).cross(c - a).z != 0.0);
        probes.extend(faces.map(|[a, b, c]| (a + ((b - a) + (c - a)) * (1.0 / 3.0), run[0])));
        first += run.len();
    }
    probes.sort_by(|a, b| a.0.x.total_cmp(&b.0.x));
    let up = Vec3::new(0.0, 0.0, 1.0);
    cancel::polled(owners.iter().enumerate()).find_map(|(face, &owner)| {
        let face = flat(face);
        let Bounds { min, max } = Bounds::around(face);
        let near = probes[probes.partition_point(|probe| probe.0.x < min.x)..].iter();
        let covers = |place| Ray::new(place - up, up).is_some_and(|ray| ray.hit(&face).is_some());
        let mut near = near.take_while(|probe| probe.0.x <= max.x);
        let other = near.find(|&&(place, part)| part != owner && covers(place))?.1;
        Some([owner.min(other), owner.max(other)])
    })
}
