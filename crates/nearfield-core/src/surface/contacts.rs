//! Finds the faces that touch or cut a face of another shell.

use fearless_simd::{Level, Simd, dispatch, f32x16};
use rayon::prelude::*;

use super::Surface;
use crate::cpu::scores::{self, Shape};
use crate::cpu::walk::{Stack, Visitor, lanes, walk};
use crate::geometry::{Bounds, Triangle, Vec3};
use crate::stop::Stoppable;
use crate::topology::NONE;
use crate::tree::local::LocalPoint;
use crate::tree::{Block, Tree};

/// A gap below this share of two faces' size counts as contact: rounding could hide it.
const CONTACT: f64 = 1e-7;
/// The label of a block with faces of several shells.
const MIXED: u32 = NONE - 1;

/// Clears `clean` for each face in contact with a face that has another label.
pub fn exclude(surface: &Surface, labels: &[u32], clean: &mut [bool], level: Level) {
    let block_labels = label_blocks(surface.tree(), labels);
    let faces = clean.par_iter_mut().enumerate().stoppable().filter(|(_, clean)| **clean);
    faces.for_each_init(Stack::new, |stack, (id, clean)| {
        let triangle = &surface.faces[id].triangle;
        let local = |corner| LocalPoint::new(surface.space.position(corner));
        let [Some(a), Some(b), Some(c)] = triangle.corners.map(local) else { return };
        let (corners, label) = ([a, b, c], labels[id]);
        let block_labels = &block_labels;
        let mut search = Contact { surface, labels, block_labels, triangle, corners, label, clean };
        dispatch!(level, simd => walk(simd, surface.tree(), stack, &mut search));
    });
}

/// For each block the label that all its faces share, or [`MIXED`].
fn label_blocks(tree: &Tree, labels: &[u32]) -> Vec<u32> {
    let mut shared = vec![MIXED; tree.blocks.len()];
    for (index, block) in tree.blocks.iter().enumerate().rev() {
        let below = if index < tree.first_leaf as usize { &shared } else { labels };
        let each = block.used_links().map(|link| below[link as usize]);
        shared[index] = each.reduce(|a, b| if a == b { a } else { MIXED }).unwrap_or(MIXED);
    }
    shared
}

struct Contact<'a> {
    surface: &'a Surface,
    labels: &'a [u32],
    block_labels: &'a [u32],
    triangle: &'a Triangle,
    corners: [LocalPoint; 3],
    label: u32,
    clean: &'a mut bool,
}

impl<S: Simd> Visitor<S> for Contact<'_> {
    #[inline(always)]
    fn score(&self, simd: S, node: &Block) -> f32x16<S> {
        scores::overlap(simd, node, Shape::Box, &self.corners)
    }

    #[inline(always)]
    fn cutoff(&self) -> f32 {
        0.0
    }

    #[inline(always)]
    fn skips(&self, block: u32) -> bool {
        !*self.clean || self.block_labels[block as usize] == self.label
    }

    #[inline(always)]
    fn visit(&mut self, simd: S, _: u32, leaf: &Block) {
        let overlapping = scores::overlap(simd, leaf, Shape::Triangle, &self.corners);
        *self.clean = lanes(overlapping, 0.0).map(|lane| leaf.links[lane] as usize).all(|other| {
            self.labels[other] == self.label
                || are_apart(self.triangle, &self.surface.faces[other].triangle)
        });
    }
}

/// Whether some axis shows a clear gap between two triangles.
fn are_apart(first: &Triangle, second: &Triangle) -> bool {
    let [p, q] = [first, second].map(|triangle| triangle.corners.map(|at| at - first.corners[0]));
    let least_gap = CONTACT * Bounds::around(p.into_iter().chain(q)).size().max_abs();
    let separates = |axis: Vec3| {
        let [(p_low, p_high), (q_low, q_high)] = [p, q].map(|corners| {
            let [a, b, c] = corners.map(|corner| corner.dot(axis));
            (a.min(b).min(c), a.max(b).max(c))
        });
        (p_low - q_high).max(q_low - p_high) > least_gap * axis.length()
    };
    let [p_edges, q_edges] = [p, q].map(|[a, b, c]| [b - a, c - b, a - c]);
    separates(first.normal)
        || separates(second.normal)
        || p_edges.iter().any(|&edge| separates(first.normal.cross(edge)))
        || q_edges.iter().any(|&edge| separates(second.normal.cross(edge)))
        || p_edges.iter().any(|&a| q_edges.iter().any(|&b| separates(a.cross(b))))
}
