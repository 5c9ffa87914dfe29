//! Holds a device's answers to the CPU's, bit for bit, on a mesh and a cloud that take the usual
//! paths of its shaders.

use std::f64::consts::TAU;
use std::sync::Arc;

use fastrand::Rng;
use nearfield_core::backend::{Found, NeighborBackend, Search, SurfaceBackend};
use nearfield_core::cloud::{Queries, Rows, Table};
use nearfield_core::cpu::{Cpu, CpuCloud, SimdLevel};
use nearfield_core::geometry::{Points, Vec3};
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::threads::Threads;

use super::{Family, failure};
use crate::cloud::DeviceCloud;
use crate::context::Context;
use crate::driver::Result;
use crate::gpu::{Call, Settings};
use crate::mesh::DeviceMesh;
use crate::shaders::{
    self, Closest, Count, Crossings, Fit, Kernel, LongCrossings, Measure, Nearest, Shortlisting,
    Sort, Winding,
};

const RINGS: u32 = 24;
const QUERIES: usize = 1 << 10;
/// Map coordinates, which float32 cannot resolve.
const CENTRE: Vec3 = Vec3::new(4.1e5, 5.4e6, 310.0);
pub(super) const K: usize = 8;

/// Fails unless the device gives the CPU's bits. It is asked once.
pub fn answers(context: &Arc<Context>, family: Family, threads: Threads) -> Result<()> {
    let verdict = &context.record.gives_the_cpus_bits[family as usize];
    if verdict.get().is_none() {
        let call = Call { context, settings: &Settings::of(&context.info, threads) };
        let agrees = match family {
            Family::Mesh => mesh_agrees(call)?,
            Family::Cloud => cloud_agrees(call)?,
        };
        verdict.get_or_init(|| agrees);
    }
    let what = ["distances to a mesh", "neighbours"][family as usize];
    (verdict.get() == Some(&true)).then_some(()).ok_or_else(|| failure(context, what))
}

fn on_torus(around: f64, across: f64, thickness: f64) -> Vec3 {
    let radius = 1.0 + thickness * (TAU * across).cos();
    let (sin, cos) = (TAU * around).sin_cos();
    CENTRE + Vec3::new(radius * cos, radius * sin, thickness * (TAU * across).sin())
}

pub(super) fn near_torus(len: usize, noise: f64) -> Vec<Vec3> {
    let rng = &mut Rng::with_seed(0);
    (0..len).map(|_| on_torus(rng.f64(), rng.f64(), 0.4 + noise * (rng.f64() - 0.5))).collect()
}

/// A torus that lacks so many faces, far from each other.
pub(super) fn torus(rings: u32, holes: usize) -> Arc<Surface> {
    let share = |step: u32| f64::from(step) / f64::from(rings);
    let vertex = |number: u32| on_torus(share(number / rings), share(number % rings), 0.4);
    let vertices: Vec<_> = (0..rings * rings).map(vertex).collect();
    let quad = |number: u32| {
        let corner =
            |around, across| (number / rings + around) % rings * rings + (number + across) % rings;
        [[corner(0, 0), corner(1, 0), corner(1, 1)], [corner(0, 0), corner(1, 1), corner(0, 1)]]
    };
    let mut faces: Vec<_> = (0..rings * rings).flat_map(quad).collect();
    (0..holes).for_each(|hole| _ = faces.remove(53 * hole));
    Arc::new(Surface::new(Vec3::as_rows(&vertices).into(), &faces).expect("a torus is a mesh"))
}

fn mesh_agrees(call: Call<'_>) -> Result<bool> {
    call.context.load(&[
        Winding::SHADER,
        shaders::Search::SHADER,
        Closest::SHADER,
        Crossings::SHADER,
        LongCrossings::SHADER,
        Measure::SHADER,
        Shortlisting::SHADER,
    ])?;
    let surface = torus(RINGS, 20);
    let mut points = near_torus(QUERIES, 0.6);
    points.extend(surface.triangles.iter().take(64).map(|face| face.corners[0]));
    let points = Points::from(Vec3::as_rows(&points));
    let mesh = DeviceMesh::new(call, &surface)?;
    let cpu = Cpu::new(surface.clone(), call.settings.threads, SimdLevel::chosen()?);
    let bits =
        |found: Found| (Vec::from_iter(found.distance.into_iter().map(f64::to_bits)), found.face);
    let mut agrees = true;
    for sign in [SignMethod::Auto, SignMethod::Winding] {
        let search = Search { sign, max_distance: f64::INFINITY, faces: true };
        agrees &=
            bits(mesh.nearest(call, points, search, None)?) == bits(cpu.nearest(points, search)?);
    }
    Ok(agrees)
}

pub(super) fn neighbors(
    rows: usize,
    k: usize,
    fill: impl FnOnce(&mut Table<'_>) -> Result<()>,
) -> Result<(Vec<f64>, Vec<i64>)> {
    let (mut distance, mut index) = (large_zeroed(rows * k), large_zeroed(rows * k));
    fill(&mut Table::new(Rows::Even(k), &mut distance, &mut index))?;
    Ok((distance, index))
}

fn cloud_agrees(call: Call<'_>) -> Result<bool> {
    call.context.load(&[Nearest::SHADER, Count::SHADER, Fit::SHADER, Sort::SHADER])?;
    let mut points = near_torus(QUERIES, 0.02);
    // Ties, duplicates and an outlier.
    let lattice =
        (0..64).map(|n| CENTRE + Vec3::from([n % 4, n / 4 % 4, n / 16].map(f64::from)) * 0.125);
    points.extend(lattice.chain([CENTRE; 40]).chain([Vec3::ZERO]));
    let cloud = DeviceCloud::new(call, &points)?;
    let cpu =
        CpuCloud::new(Vec3::as_rows(&points).into(), call.settings.threads, SimdLevel::chosen()?)?;
    let (queries, len) = (Queries::Own { exclude_self: true }, points.len());
    let found = neighbors(len, K, |table| cloud.fill(call, queries, f64::INFINITY, table))?;
    let expected = neighbors(len, K, |table| cpu.fill(queries, f64::INFINITY, table))?;
    Ok(found == expected && cloud.count(call, queries, 0.25.into())? == cpu.count(queries, 0.25)?)
}
