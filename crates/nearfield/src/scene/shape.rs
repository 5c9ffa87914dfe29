//! The geometry of a layer, and where the rays of a view hit it.

use std::sync::Arc;

use nearfield_core::mesh::surface::Surface;
use nearfield_core::picture::View;
use nearfield_core::picture::splat::{self, Ball, BallSize};
use nearfield_core::runtime::cancel::polled;
use nearfield_core::runtime::parallel::*;

use super::balls::Balls;
use super::solid::Solid;
use super::{Element, RenderOptions};
use crate::base::{Error, Threads, Vec3};
use crate::device::Device;
use crate::index::MeshIndex;

/// The least radius in pixels at which a ball covers the centre of a pixel, wherever it lies.
const MIN_RADIUS: f64 = 0.75;
/// The largest radius that the spacing of a cloud can ask for, as a share of the picture's height.
const MAX_RADIUS: f64 = 0.012;
/// The cosine of 25 degrees. A corner whose normal is farther from its face's lies on a crease.
const CREASE: f64 = 0.906;
/// A face with an edge beyond this share of the mesh's diagonal is meant to be flat.
const LONG_EDGE: f64 = 0.05;
/// The rays that keep a GPU busy.
const RAYS_TO_FILL_GPU: usize = 1 << 21;

#[derive(Clone)]
pub enum Shape {
    Mesh(Arc<MeshIndex>),
    Cloud(Arc<Balls>),
    Field(Solid),
}

/// The first hit of a ray.
#[derive(Clone, Copy)]
pub struct Hit {
    /// Along the view's `forward`.
    pub depth: f64,
    /// A unit vector to either side, or zero.
    pub normal: Vec3,
    /// The face or the point.
    pub index: u32,
    /// The weights of a face's corners. On a field, the first is the value that colours it.
    pub weights: [f64; 3],
}

/// Computes the hit of a view's pixel, counted row by row. An array of hits would take longer to
/// fill than a GPU takes to trace the rays.
pub type Hits<'a> = Box<dyn Fn(usize) -> Option<Hit> + Sync + 'a>;

/// The hits, and the device that traced them.
pub type Traced<'a> = Result<(Hits<'a>, Device), Error>;

impl Shape {
    /// The view has `options.antialias` rays along each side of a pixel.
    pub fn trace<'a>(&'a self, view: &'a View, options: &RenderOptions) -> Traced<'a> {
        match self {
            Self::Mesh(mesh) => trace_mesh(mesh, view, options.index_options.pool()),
            Self::Cloud(balls) => trace_cloud(balls, view, options),
            Self::Field(solid) => solid.trace(view),
        }
    }

    /// Points that a picture must show for it to show the whole shape.
    pub fn outline(&self) -> impl Iterator<Item = Vec3> {
        let points: Box<dyn Iterator<Item = Vec3>> = match self {
            Self::Mesh(mesh) => Box::new(mesh.triangles().flatten().map(Vec3::from)),
            Self::Cloud(balls) => Box::new(
                balls.points.iter().map(|&point| Vec3::from(point)).filter(|at| at.is_finite()),
            ),
            Self::Field(solid) => Box::new(solid.outline.iter().copied()),
        };
        polled(points)
    }

    /// The number of faces or points.
    pub fn elements(&self) -> usize {
        match self {
            Self::Mesh(mesh) => mesh.surface().triangles.len(),
            Self::Cloud(balls) => balls.points.len(),
            Self::Field(_) => 0,
        }
    }

    /// The work that each call of `trace` repeats however few its rays are, counted in rays.
    pub fn overhead(&self) -> usize {
        match self {
            Self::Mesh(mesh) if mesh.device().is_gpu() => RAYS_TO_FILL_GPU,
            Self::Field(solid) if solid.sampler.device() == Device::Cuda => RAYS_TO_FILL_GPU,
            Self::Mesh(_) | Self::Field(_) => 0,
            Self::Cloud(balls) => balls.points.len() / 4,
        }
    }

    /// The rough cost of a ray, where a ray through a distance field costs 1.
    pub fn cost(&self) -> f64 {
        if let Self::Field(solid) = self { solid.sampler.field().descriptor().cost() } else { 1.0 }
    }

    /// What a hit `on_ray` lies on, and where that is.
    pub fn locate(&self, hit: &Hit, on_ray: Vec3) -> (Element, [f64; 3]) {
        let index = hit.index as usize;
        match self {
            Self::Mesh(_) => (Element::Face(index), on_ray.to_array()),
            Self::Cloud(balls) => (Element::Point(index), balls.points[index]),
            Self::Field(_) => (Element::Field, on_ray.to_array()),
        }
    }
}

/// The column and the row of a pixel.
fn place(view: &View, pixel: usize) -> (u32, u32) {
    ((pixel % view.width as usize) as u32, (pixel / view.width as usize) as u32)
}

/// The origin of a pixel's ray, and its step for one unit of depth.
pub fn ray(view: &View, pixel: usize) -> (Vec3, Vec3) {
    let (column, row) = place(view, pixel);
    view.ray(column.into(), row.into())
}

fn trace_mesh<'a>(mesh: &'a MeshIndex, view: &View, threads: Threads) -> Traced<'a> {
    let pixels = (0..view.pixels()).into_par_iter();
    let (origins, steps): (Vec<_>, Vec<_>) =
        threads.run(|| pixels.map(|pixel| ray(view, pixel)).unzip())?;
    let found = mesh.raycast(Vec3::as_rows(&origins), Vec3::as_rows(&steps))?;
    let hit = move |pixel: usize| {
        let index = u32::try_from(found.face[pixel]).ok()?;
        let weights = found.barycentric[pixel];
        let depth = found.distance[pixel] / steps[pixel].length();
        Some(Hit { depth, normal: smooth_normal(mesh.surface(), index, weights), index, weights })
    };
    Ok((Box::new(hit), mesh.device()))
}

/// Blends the normals of a face's corners, but keeps creases sharp and large faces flat.
fn smooth_normal(surface: &Surface, face: u32, weights: [f64; 3]) -> Vec3 {
    let triangles = &surface.triangles;
    let normals = surface.normals();
    let [a, b, c] = triangles[face as usize].corners;
    let long = LONG_EDGE * surface.diagonal;
    let own = normals.of_face(triangles, face);
    if [b - a, c - b, a - c].iter().any(|edge| edge.length_sq() > long * long) {
        return own;
    }
    let part = |corner: usize| {
        let normal = normals.of_feature(triangles, face, corner as u32);
        (if normal.dot(own) > CREASE { normal } else { own }) * weights[corner]
    };
    (part(0) + part(1) + part(2)).unit_or_zero()
}

fn trace_cloud<'a>(balls: &'a Balls, view: &'a View, options: &RenderOptions) -> Traced<'a> {
    let points = balls.points.as_slice();
    let size = ball_size(balls.radius, options);
    let (keys, device) = balls.nearest(size, view, options)?;
    let hit = move |pixel: usize| {
        let index = splat::index_of(keys[pixel])?;
        let (column, row) = place(view, pixel);
        let ball = Ball::new(view, size, points[index as usize].into())?;
        let (depth, way) = ball.front(view, column, row)?;
        let own = (view.right * way.x + view.down * way.y + view.forward * way.z).unit_or_zero();
        let normal = balls.normal(index, own, ray(view, pixel).1);
        Some(Hit { depth, normal, index, weights: [0.0; 3] })
    };
    Ok((Box::new(hit), device))
}

fn ball_size(radius: f64, options: &RenderOptions) -> BallSize {
    let in_rays = |pixels: f64| (pixels * f64::from(options.antialias)).max(MIN_RADIUS);
    let usual = [MIN_RADIUS, MAX_RADIUS * f64::from(options.height)];
    let radii = options.point_size.map_or(usual, |diameter| [0.5 * diameter; 2]);
    let [min_pixels, max_pixels] = radii.map(in_rays);
    BallSize { radius, min_pixels, max_pixels }
}
