//! The default resolution of a surface: fine enough for the thin walls of the field's meshes.

use std::sync::Arc;

use nearfield_core::mesh::surface::Surface;

use super::extent::layout_over;
use super::{Descriptor, Field, GridLayout, Level, Region, Resolution, Sampler};
use crate::base::{Bounds, Error, Vec3, progress};
use crate::device::Device;
use crate::device::capabilities::Site;
use crate::index::area::spread_over;
use crate::statistics::numbers::rounded;

/// The resolution of a field with no thin wall.
const USUAL_RESOLUTION: Resolution = Resolution::Longest(256);
/// The places of each mesh at which its wall is measured.
const PROBES: usize = 4000;
/// The sides of a wall face away from each other to within this cosine. Others form an edge.
const OPPOSED_COSINE: f64 = -0.75;
/// The spacing over the most that leaves a wall without holes. It also keeps the wall's thickness.
const MARGIN: f64 = 0.8;
/// For each share of the area: the most cells on the surface that are spent to keep all but that.
const BUDGETS: [(f64, f64); 2] = [(0.001, 2e6), (MAX_LOST_SHARE, 16e6)];
const MAX_LOST_SHARE: f64 = 0.01;
/// The most samples in the box, whose signs then take 0.8 GB.
const MAX_SAMPLES: f64 = 4e9;
/// The places that are tried away from an edge, in widths of the solid where a ray cut across it.
const STEPS_OUT: [f64; 10] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 128.0, 512.0];

/// Some area of a mesh, and the coarsest spacings that keep its wall and the gap in front of it.
struct Wall {
    area: f64,
    spacing: f64,
    gap: f64,
}

impl Sampler {
    /// The samples for a surface in a box, and a warning if thin walls fall between them. With no
    /// `resolution` they are those of a stored grid, or else as fine as the walls need. It is an
    /// error if too much of those would be lost.
    #[doc(hidden)]
    pub fn layout_for_surface(
        &self,
        region: Region,
        level: Option<f64>,
        resolution: Option<Resolution>,
    ) -> Result<(GridLayout, Option<String>), Error> {
        let usual = layout_over(self.field(), region, resolution, USUAL_RESOLUTION)?;
        if resolution.is_some() || usual != USUAL_RESOLUTION.over(region)? {
            return Ok((usual, None));
        }
        let level = Level::of(self.field(), level)?;
        let mut walls = Vec::new();
        for mesh in meshes_of(self.field()) {
            walls.extend(self.observed(|| self.walls_of(mesh, region, level))?);
        }
        walls.sort_unstable_by(|a, b| a.spacing.total_cmp(&b.spacing));
        let area: f64 = walls.iter().map(|wall| wall.area).sum();
        let shares = walls.iter().scan(0.0, |sum, wall| {
            *sum += wall.area;
            Some((*sum / area, wall.spacing))
        });
        // The spacings that lose no more than a share of the area, and then ever more.
        let losing = |share: f64| shares.clone().filter(move |own| own.0 > share).map(|own| own.1);

        let size = Bounds::from(region).size();
        let finest = |cells: f64| {
            (area / cells).sqrt().max(libm::cbrt(size.x * size.y * size.z / MAX_SAMPLES))
        };
        let within_budget = |(share, cells): (f64, f64)| {
            let kept = losing(share).find(|&spacing| spacing >= finest(cells))?;
            Some((MARGIN * kept).max(finest(cells)))
        };
        // Gaps that are too narrow are no error, as closing those of an assembly is often the purpose.
        let (_, cells) = BUDGETS[1];
        let mut gaps: Vec<&Wall> = walls.iter().filter(|own| own.gap >= finest(cells)).collect();
        gaps.sort_unstable_by(|a, b| b.gap.total_cmp(&a.gap));
        let mut spare = MAX_LOST_SHARE * area;
        let narrowest = gaps.iter().rfind(|own| {
            spare -= own.area;
            spare < 0.0
        });
        let for_gaps = narrowest.map(|own| (MARGIN * own.gap).max(finest(cells)));
        let wanted = BUDGETS.into_iter().filter_map(within_budget).chain(for_gaps);
        let spacing = wanted.fold(usual.spacing[0], f64::min);
        let along = |spacing: f64| (size.max_abs() / spacing).ceil() as usize + 1;
        let lost = shares.clone().take_while(|own| own.1 < spacing).last().map_or(0.0, |own| own.0);
        let describe = |share: f64| {
            let needed = MARGIN * losing(share).next().unwrap_or(spacing);
            format!(
                "{}% of the area is of walls that are too thin for a resolution of {}; they need a \
                 resolution of {}, which is a spacing of {}",
                rounded(100.0 * lost, 2),
                along(spacing),
                along(needed),
                rounded(needed, 2)
            )
        };
        if lost > MAX_LOST_SHARE {
            let advice =
                "ask for that, for a smaller box, or for a positive level, which thickens them";
            return Err(Error::Unfit(format!("{}: {advice}", describe(0.5 * MAX_LOST_SHARE))));
        }
        let layout = match spacing < usual.spacing[0] {
            true => Resolution::Longest(along(spacing)).over(region)?,
            false => usual,
        };
        let closed =
            walls.iter().filter(|own| own.gap < spacing).map(|own| own.area).sum::<f64>() / area;
        let warning = (lost > BUDGETS[0].0).then(|| describe(BUDGETS[0].0)).or_else(|| {
            (closed > MAX_LOST_SHARE).then(|| {
                let (share, along) = (rounded(100.0 * closed, 2), along(spacing));
                format!("{share}% of the area is of gaps that a resolution of {along} closes")
            })
        });
        Ok((layout, warning))
    }

    /// A ray finds the face behind a place, and the field says whether a wall lies between them.
    fn walls_of(
        &self,
        mesh: &Arc<Surface>,
        region: Region,
        level: Level,
    ) -> Result<Vec<Wall>, Error> {
        progress::report()?;
        let faces = mesh.triangles.iter().map(|face| (face, face.normal.unit_or_zero()));
        let area = mesh.triangles.iter().map(|face| face.area()).sum::<f64>() / PROBES as f64;
        let Ok(probes) = spread_over(faces, PROBES) else { return Ok(Vec::new()) };
        let is_in_box = |at: Vec3| Bounds::from(region).gap_sq(Bounds::around([at])) == 0.0;
        // A mesh may be inside out, so both sides are tried.
        let rays =
            probes.filter(|own| is_in_box(own.0)).flat_map(|(at, way)| [(at, way), (at, -way)]);
        let (places, ways): (Vec<Vec3>, Vec<Vec3>) = rays.unzip();
        let bounds = mesh.bounds;
        let lift = 1e-7 * bounds.size().length() + 1e-14 * bounds.centre().max_abs();
        let origins: Vec<Vec3> =
            places.iter().zip(&ways).map(|(&at, &way)| at + way * lift).collect();
        let site = Site { gpu: 0, threads: self.threads() };
        let index = Device::Cpu.backend()?.mesh(mesh, None, site, false)?;
        let hits = index.raycast(Vec3::as_rows(&origins).into(), Vec3::as_rows(&ways).into())?;

        // A level offsets a distance, and a winding number not.
        let offset = if self.field().rises_inwards() { 0.0 } else { level.value };
        // Each ray, how far it runs, and the way out of the edge if it only cuts across one.
        let mut spans = Vec::new();
        for (ray, &way) in ways.iter().enumerate() {
            // A face by itself is a wall at a positive level, if its distance has no sign.
            spans.push((ray, 0.0, Vec3::ZERO));
            let Some(face) = mesh.triangles.get(hits.face[ray] as usize) else { continue };
            let far = face.normal.unit_or_zero() * face.normal.dot(way).signum();
            let out = if far.dot(way) > -OPPOSED_COSINE { Vec3::ZERO } else { way - far };
            if out == Vec3::ZERO || !self.field().rises_inwards() {
                spans.push((ray, hits.distance[ray] + lift, out.unit_or_zero()));
            }
        }
        let mut spacings = vec![[f64::INFINITY; 2]; ways.len() / 2];
        for (kind, is_solid) in [true, false].into_iter().enumerate() {
            let growth = if is_solid { 2.0 * offset } else { -2.0 * offset };
            let spans: Vec<_> = spans.iter().filter(|span| span.1 + growth > 0.0).collect();
            let around = |&&(ray, end, out): &&(usize, f64, Vec3)| {
                let (middle, width) = (places[ray] + ways[ray] * (0.5 * end), end + growth);
                let across = [-0.55, 0.0, 0.55].map(|step| middle + ways[ray] * (step * width));
                across.into_iter().chain(STEPS_OUT.map(|step| middle + out * (step * width)))
            };
            let points: Vec<Vec3> = spans.iter().flat_map(around).collect();
            let values = self.evaluate(Vec3::as_rows(&points).into())?;
            for (&&(ray, end, out), values) in spans.iter().zip(values.chunks(3 + STEPS_OUT.len()))
            {
                let is_within = |value: &&f64| level.is_inside(**value) == is_solid;
                if !values[..3].iter().map(|value| is_within(&value)).eq([false, true, false]) {
                    continue;
                }
                // Away from an edge the solid widens, and a strut with three sides does not.
                let depths =
                    values[3..].iter().take_while(is_within).map(|at| (at - level.value).abs());
                let widest = if out == Vec3::ZERO { 0.0 } else { 2.0 * depths.fold(0.0, f64::max) };
                // No diagonal of a cell's face may reach across a wall, and no rod pass between samples.
                let [x, y, z] = ways[ray].to_array().map(f64::abs);
                let spacing = widest.max(end + growth) / (x + y + z - x.min(y).min(z)).max(1.25);
                spacings[ray / 2][kind] = spacings[ray / 2][kind].min(spacing);
            }
        }
        Ok(spacings.into_iter().map(|[spacing, gap]| Wall { area, spacing, gap }).collect())
    }
}

fn meshes_of(field: &dyn Field) -> Vec<&Arc<Surface>> {
    match field.descriptor() {
        Descriptor::Distance(field) => vec![&field.surface],
        Descriptor::Winding(field) => vec![&field.surface],
        Descriptor::Mls(field) => vec![&field.distance.surface],
        Descriptor::Expression(_, leaves) => {
            leaves.iter().flat_map(|leaf| meshes_of(&**leaf)).collect()
        }
        _ => Vec::new(),
    }
}
