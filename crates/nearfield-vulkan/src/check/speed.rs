//! Times a device on a torus, once for each question that a choice depends on.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use nearfield_core::backend::Search;
use nearfield_core::cloud::Queries;
use nearfield_core::geometry::{Points, Vec3};
use nearfield_core::mesh::sign::SignMethod;

use super::Family;
use super::answers::{K, near_torus, neighbors, torus};
use crate::cloud::{DeviceCloud, Traversal};
use crate::driver::Result;
use crate::gpu::{Call, Settings};
use crate::mesh::DeviceMesh;

const RINGS: u32 = 128;
const QUERIES: usize = 1 << 18;
const NOISE: f64 = 0.02;
/// It holds about 30 of so many points.
const RADIUS: f64 = 0.025;
/// Rays must be so much faster, as a call with a new radius also builds their structures.
const MIN_GAIN: f64 = 1.2;
/// The race takes a tenth of a second, which fewer could not repay.
const QUERIES_BEFORE_RACE: usize = 1 << 23;

fn once<T: Copy>(kept: &OnceLock<T>, measure: impl FnOnce() -> Result<T>) -> Result<T> {
    kept.get()
        .map_or_else(|| measure().map(|found| *kept.get_or_init(|| found)), |&found| Ok(found))
}

/// The result and the seconds of a second run. The first loads the shaders and allocates the buffers.
fn timed<T>(run: impl Fn() -> Result<T>) -> Result<(T, f64)> {
    run()?;
    let start = Instant::now();
    Ok((run()?, start.elapsed().as_secs_f64()))
}

/// Without the caller's limits and instruments.
fn settings_for(call: Call<'_>, traversal: Traversal) -> Settings {
    Settings {
        traversal: Some(traversal),
        ..Settings::of(&call.context.info, call.settings.threads)
    }
}

/// The seconds for one of many plain queries.
pub fn query_seconds(call: Call<'_>, family: Family) -> Result<f64> {
    once(&call.context.record.query_seconds[family as usize], || {
        let call = Call { settings: &settings_for(call, Traversal::Bvh), ..call };
        let points = near_torus(QUERIES, NOISE);
        let queries = Points::from(Vec3::as_rows(&points));
        let ((), seconds) = match family {
            Family::Mesh => {
                let mesh = DeviceMesh::new(call, &torus(RINGS, 0))?;
                let search =
                    Search { sign: SignMethod::Auto, max_distance: f64::INFINITY, faces: false };
                timed(|| mesh.nearest(call, queries, search, None).map(drop))?
            }
            Family::Cloud => {
                let (cloud, queries) = (DeviceCloud::new(call, &points)?, Queries::Given(queries));
                timed(|| {
                    neighbors(QUERIES, 1, |table| cloud.fill(call, queries, f64::INFINITY, table))
                        .map(drop)
                })?
            }
        };
        Ok(seconds / QUERIES as f64)
    })
}

/// The traversal for a chunk of so many queries. Rays race against the BVH, whose answers they must
/// give: Vulkan does not say whether a GPU has ray-tracing cores, or how fast they are.
pub fn faster_traversal(call: Call<'_>, queries: usize, is_planned: bool) -> Result<Traversal> {
    if call.context.record.searched.fetch_add(queries, Relaxed) < QUERIES_BEFORE_RACE {
        return Ok(Traversal::Bvh);
    }
    once(&call.context.record.faster_traversal[usize::from(is_planned)], || {
        let points = near_torus(QUERIES, NOISE);
        let queries = Queries::Own { exclude_self: false };
        let race = |traversal| {
            let call = Call { settings: &settings_for(call, traversal), ..call };
            let cloud = DeviceCloud::new(call, &points)?;
            timed(|| match is_planned {
                true => Ok((
                    neighbors(QUERIES, K, |table| cloud.fill(call, queries, f64::INFINITY, table))?
                        .1,
                    Vec::new(),
                )),
                false => Ok((Vec::new(), cloud.count(call, queries, RADIUS.into())?)),
            })
        };
        let (expected, by_bvh) = race(Traversal::Bvh)?;
        let wins = |(found, by_rays): (_, f64)| found == expected && MIN_GAIN * by_rays < by_bvh;
        let rays_win = race(Traversal::Rays).is_ok_and(wins);
        Ok(if rays_win { Traversal::Rays } else { Traversal::Bvh })
    })
}
