//! A small float64 BVH over boxes, for the few thousand faces of one element.

use nearfield_core::geometry::{Bounds, Vec3};

/// The nodes in depth-first order. A subtree of `n` items takes `2n - 1` of them.
pub(super) struct Bvh(Vec<Node>);

struct Node {
    bounds: Bounds,
    items: u32,
    /// Of a leaf.
    item: u32,
}

pub(super) fn padded(bounds: Bounds, margin: f64) -> Bounds {
    let margin = Vec3::new(margin, margin, margin);
    Bounds { min: bounds.min - margin, max: bounds.max + margin }
}

pub(super) fn overlap(a: &Bounds, b: &Bounds) -> bool {
    let is_below = |p: Vec3, q: Vec3| p.x <= q.x && p.y <= q.y && p.z <= q.z;
    is_below(a.min, b.max) && is_below(b.min, a.max)
}

impl Bvh {
    pub(super) fn new(boxes: &[Bounds]) -> Self {
        let mut bvh = Self(Vec::with_capacity(2 * boxes.len()));
        if !boxes.is_empty() {
            bvh.build(boxes, &mut Vec::from_iter(0..boxes.len() as u32));
        }
        bvh
    }

    fn build(&mut self, boxes: &[Bounds], items: &mut [u32]) {
        let own = items.iter().map(|&item| boxes[item as usize]);
        let bounds = own.clone().fold(Bounds::EMPTY, Bounds::union);
        self.0.push(Node { bounds, items: items.len() as u32, item: items[0] });
        if items.len() > 1 {
            let axis = Bounds::around(own.map(Bounds::centre)).size().major_axis();
            let key = |item: &u32| boxes[*item as usize].centre().to_array()[axis];
            let half = items.len() / 2;
            items.select_nth_unstable_by(half, |a, b| key(a).total_cmp(&key(b)));
            let (low, high) = items.split_at_mut(half);
            self.build(boxes, low);
            self.build(boxes, high);
        }
    }

    /// The items whose boxes pass `test`, which any box around one that passes must pass too.
    pub(super) fn find(&self, test: impl Fn(&Bounds) -> bool) -> impl Iterator<Item = usize> {
        let mut at = 0;
        std::iter::from_fn(move || {
            loop {
                let node = self.0.get(at)?;
                let passes = test(&node.bounds);
                at += if passes { 1 } else { 2 * node.items as usize - 1 };
                if passes && node.items == 1 {
                    return Some(node.item as usize);
                }
            }
        })
    }

    pub(super) fn near(&self, bounds: Bounds, margin: f64) -> impl Iterator<Item = usize> {
        let bounds = padded(bounds, margin);
        self.find(move |other| overlap(&bounds, other))
    }
}
