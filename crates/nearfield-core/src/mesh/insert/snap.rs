//! Chooses each point's vertex: a corner of its face, the vertex of an earlier point, or a new one.

use foldhash::{HashMap, HashMapExt};

use super::input::{Input, resolution, rounding};
use crate::geometry::Vec3;
use crate::mesh::NONE;
use crate::runtime::prelude::*;

/// A new vertex.
#[derive(Clone, Copy)]
pub struct Site {
    pub position: Vec3,
    pub face: u32,
    /// The half-edge of that face on which it lies, if that is a crease.
    pub crease: Option<u32>,
}

/// A point that is not near a corner.
struct Request {
    /// The edge or the interior that it goes to, as a number. Only there does it share a vertex.
    feature: u32,
    row: u32,
    point: Vec3,
    site: Site,
}

/// The new vertices, and each point's vertex.
pub fn choose(
    input: &Input<'_>,
    points: &[[f64; 3]],
    faces: &[i64],
    snap: f64,
) -> (Vec<Site>, Vec<u32>) {
    let mut vertex = vec![NONE; points.len()];
    let requests = vertex.par_iter_mut().enumerate().filter_map(|(row, vertex)| {
        let face = u32::try_from(faces[row]).ok()?;
        let placed = place(input, row as u32, points[row].into(), face, snap);
        placed.map_err(|corner| *vertex = corner).ok()
    });
    let requests: Vec<Request> = requests.collect();
    let mut sorted: Vec<(u32, u32)> = requests.iter().map(|it| it.feature).zip(0..).collect();
    sorted.par_sort_unstable();
    let shared = sorted.par_chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1);
    let followers: Vec<(u32, u32)> = shared
        .flat_map_iter(|group| {
            let face = requests[group[0].1 as usize].site.face;
            let reach = snap.max(resolution(input.triangle(face).corners));
            followers(&requests, group.iter().map(|member| member.1), reach)
        })
        .collect();

    let mut leaders = vec![NONE; requests.len()];
    followers.iter().for_each(|&(follower, leader)| leaders[follower as usize] = leader);
    let mut sites = Vec::with_capacity(requests.len() - followers.len());
    for (request, leader) in requests.iter().zip(leaders) {
        vertex[request.row as usize] = match leader {
            NONE => {
                sites.push(request.site);
                (input.vertices.len() + sites.len() - 1) as u32
            }
            _ => vertex[requests[leader as usize].row as usize],
        };
    }
    (sites, vertex)
}

/// Where a point of a face goes, or else the corner that serves for it.
fn place(input: &Input<'_>, row: u32, point: Vec3, face: u32, snap: f64) -> Result<Request, u32> {
    let (triangle, normal) = (input.triangle(face), input.planes[face as usize].normal);
    let corners = triangle.corners;
    // A point that rounding alone would move keeps its bits.
    let moved =
        |from: Vec3, to: Vec3| if (to - from).length() > rounding(&corners) { to } else { from };
    // The closest point of a very distant query is rounded off the face.
    let point = moved(point, point - normal * (point - corners[0]).dot(normal));
    let reach = snap.max(resolution(corners));

    let (corner, distance) = nearest(point, corners);
    if distance <= reach {
        return Err(input.faces[face as usize][corner]);
    }
    let on_edges = closest_on_edges(point, corners);
    let (edge, distance) = nearest(point, on_edges);
    if distance > reach && !input.is_thin(face) {
        let site = Site { position: point, face, crease: None };
        return Ok(Request { feature: !face, row, point, site });
    }
    let half_edge = 3 * face + edge as u32;
    let &feature = input.uses(half_edge).first().ok_or(input.faces[face as usize][corner])?;
    let crease = input.flat_partner(half_edge).is_none().then_some(half_edge);
    let site = Site { position: moved(point, on_edges[edge]), face, crease };
    Ok(Request { feature, row, point, site })
}

/// Which of three places is nearest to a point, and how near.
pub fn nearest(point: Vec3, places: [Vec3; 3]) -> (usize, f64) {
    let distance_sq = places.map(|place| (place - point).length_sq());
    let best = (1..3).fold(0, |best, i| if distance_sq[i] < distance_sq[best] { i } else { best });
    (best, distance_sq[best].sqrt())
}

/// The closest point of the edge that leaves each corner.
pub fn closest_on_edges(point: Vec3, corners: [Vec3; 3]) -> [Vec3; 3] {
    std::array::from_fn(|i| {
        let (start, edge) = (corners[i], corners[(i + 1) % 3] - corners[i]);
        let share = (point - start).dot(edge) / edge.length_sq();
        if share > 0.0 { start + edge * share.min(1.0) } else { start }
    })
}

/// The `members` that have an earlier one's site within reach, each with the nearest such one.
fn followers(
    requests: &[Request],
    members: impl ExactSizeIterator<Item = u32>,
    reach: f64,
) -> Vec<(u32, u32)> {
    // Sites lie about `reach` apart, so a cell holds a bounded number.
    let cell = |point: Vec3| point.to_array().map(|value| (value / (6.0 * reach)).floor() as i64);
    let corner = Vec3::new(reach, reach, reach);
    // The sites of a cell are a list: each has the place of the one before.
    let mut last = HashMap::<[i64; 3], usize>::with_capacity(members.len().min(1024));
    let mut leaders: Vec<(Vec3, u32, Option<usize>)> = Vec::new();
    let mut followers = Vec::new();
    for member in members {
        checkpoint();
        let Request { point, site, .. } = requests[member as usize];
        let (low, high) = (cell(point - corner), cell(point + corner));
        let mut best = (reach, NONE);
        for x in low[0]..=high[0] {
            for y in low[1]..=high[1] {
                for z in low[2]..=high[2] {
                    let mut next = last.get(&[x, y, z]).copied();
                    while let Some((position, leader, before)) = next.map(|at| leaders[at]) {
                        let candidate = ((position - point).length(), leader);
                        (best, next) = (if candidate < best { candidate } else { best }, before);
                    }
                }
            }
        }
        if best.1 == NONE {
            let before = last.insert(cell(site.position), leaders.len());
            leaders.push((site.position, member, before));
        } else {
            followers.push((member, best.1));
        }
    }
    followers
}
