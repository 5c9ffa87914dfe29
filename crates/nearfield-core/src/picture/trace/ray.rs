//! One ray, which asks for the field at a point at a time. picture.cu repeats it.
//!
//! It samples until a value is inside. Where two samples foretell a crossing before the next, it
//! probes there, which finds shells thinner than a step. It then narrows the crossing down, and
//! takes the normal from four values around it, or from four closer ones if the field bends between
//! them, as in a thin shell. A field that jumps there has no slope, so the crossing is bisected
//! instead, on this ray and on two beside it.

use bytemuck::{Pod, Zeroable};

use super::{Course, Hit, SLAB, TILE, Target};
use crate::geometry::Vec3;

/// A probe goes this share of a step past the predicted crossing.
pub const OVERSHOOT: f64 = 1.0 / 32.0;
/// The most probes between two samples. On a curved surface the first falls short.
pub const PROBES: u32 = 3;
/// The values that narrow a crossing down.
pub const REFINEMENTS: u32 = 3;
/// The values that find a jump on each of three rays.
pub const BISECTIONS: u32 = 10;
/// How far the normal is taken from the ray, in pixels.
pub const ASIDE: f64 = 0.25;
/// The same where the field bends. It stays on one side of the thinnest shell that a probe finds.
pub const CLOSE_ASIDE: f64 = 1.0 / 128.0;
/// The field bends if the four values add up to more than this share of the normal.
pub const BEND: f64 = 1.0 / 64.0;
/// A jump is looked for within this many pixels of its depth, on the rays beside.
pub const JUMP_REACH: f64 = 2.0;

const SAMPLING: u32 = 0;
const PROBING: u32 = 1;
const REFINING: u32 = PROBING + PROBES;
const SLOPING: u32 = REFINING + REFINEMENTS;
const SLOPING_CLOSE: u32 = SLOPING + 4;
const BISECTING: u32 = SLOPING_CLOSE + 4;

/// The corners of a tetrahedron.
const STENCIL: [Vec3; 4] = [
    Vec3::new(1.0, 1.0, 1.0),
    Vec3::new(1.0, -1.0, -1.0),
    Vec3::new(-1.0, 1.0, -1.0),
    Vec3::new(-1.0, -1.0, 1.0),
];

/// A depth, and the field there less the level.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Reading {
    depth: f64,
    value: f64,
}

const UNREAD: Reading = Reading { depth: f64::NAN, value: f64::NAN };

/// The state of one marching ray. The layout is that of `Ray` in picture.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Ray {
    pub(super) column: u32,
    pub(super) row: u32,
    phase: u32,
    /// The sample that was last asked for.
    step: u32,
    /// The depths within the box.
    entry: f64,
    exit: f64,
    /// The depth that is being asked for.
    depth: f64,
    outer: Reading,
    inner: Reading,
    normal: Vec3,
    /// The fall of the field over the first bracket.
    fall: f64,
    /// The sum of the values that gave the normal.
    bend: f64,
    /// The depths of a jump on the rays that are done.
    jumps: [f64; 2],
}

impl Ray {
    /// `None` if the ray has nothing to sample.
    pub(super) fn start(course: &Course, column: u32, row: u32) -> Option<Self> {
        let Target { view, region, .. } = course.target;
        let (origin, step) = view.ray(column.into(), row.into());
        let mut entry = 0.0;
        let mut exit = f64::INFINITY;
        let mut normal = -view.forward;
        for (axis, (origin, step)) in origin.to_array().into_iter().zip(step.to_array()).enumerate()
        {
            let (low, high) =
                ((region.min[axis] - origin) / step, (region.max[axis] - origin) / step);
            if low.min(high) > entry {
                (entry, normal) = (low.min(high), Vec3::AXES[axis] * -step);
            }
            exit = exit.min(low.max(high));
        }
        let (outer, inner) = (UNREAD, UNREAD);
        let mut ray = Self {
            column,
            row,
            phase: SAMPLING,
            step: 0,
            entry,
            exit,
            depth: entry,
            outer,
            inner,
            normal,
            ..Self::zeroed()
        };
        let first = course.depths.partition_point(|&depth| depth <= entry).saturating_sub(1);
        (entry < exit && ray.sample_from(course, first as u32)).then_some(ray)
    }

    /// Moves to the first sample from `step` on that is not skipped, if there is one.
    fn sample_from(&mut self, course: &Course, step: u32) -> bool {
        let tile = (self.row / TILE * course.tiles()[0] + self.column / TILE) as usize;
        let live = &course.live[tile * course.tile_words()..][..course.tile_words()];
        let (mut word, slab) = ((step / SLAB / 64) as usize, step / SLAB % 64);
        let mut bits = live.get(word).map_or(0, |bits| bits >> slab << slab);
        while bits == 0 {
            word += 1;
            let Some(&next) = live.get(word) else { return false };
            bits = next;
        }
        (self.phase, self.step) =
            (SAMPLING, step.max((word as u32 * 64 + bits.trailing_zeros()) * SLAB));
        if self.step != step {
            self.outer = UNREAD;
        }
        self.depth = course.depths[self.step as usize].max(self.entry).min(self.exit);
        self.step == 0 || course.depths[self.step as usize - 1] < self.exit
    }

    /// Where the field is wanted.
    pub(super) fn point(&self, target: &Target) -> Vec3 {
        let point =
            self.on_ray(target, self.phase.saturating_sub(BISECTING) / BISECTIONS, self.depth);
        match self.phase {
            SLOPING..BISECTING => {
                let aside = if self.phase < SLOPING_CLOSE { ASIDE } else { CLOSE_ASIDE };
                let corner = STENCIL[(self.phase - SLOPING) as usize % 4];
                point + corner * (aside * target.view.pixel_at(self.depth))
            }
            _ => target.clamped(point),
        }
    }

    /// A point of this ray, of the one to its right, or of the one below it.
    fn on_ray(&self, target: &Target, which: u32, depth: f64) -> Vec3 {
        let aside =
            |place: u32, shifted| f64::from(place) + if which == shifted { ASIDE } else { 0.0 };
        let (origin, step) = target.view.ray(aside(self.column, 1), aside(self.row, 2));
        origin + step * depth
    }

    /// Takes the value at that point, and returns the result once there is one.
    pub(super) fn advance(&mut self, course: &Course, value: f64) -> Option<Hit> {
        let value = (value - course.target.level) * course.target.polarity;
        let reading = Reading { depth: self.depth, value };
        if self.phase >= BISECTING {
            return self.bisect(&course.target, reading);
        }
        if self.phase >= SLOPING {
            return self.slope(value);
        }
        if value < 0.0 {
            // The box cuts the solid here.
            if self.phase == SAMPLING && self.outer.depth.is_nan() {
                return Some(Hit { depth: self.depth, normal: self.normal });
            }
            self.inner = reading;
        } else if self.phase >= REFINING {
            self.outer = reading;
        } else {
            let is_probing = self.phase + 1 < REFINING && self.probe(course, reading);
            return (!is_probing && !self.sample_from(course, self.step + 1)).then_some(Hit::NONE);
        }
        self.phase = (self.phase + 1).max(REFINING);
        let fall = self.outer.value - self.inner.value;
        if self.phase == REFINING {
            self.fall = fall;
        }
        let is_smooth = fall <= 0.5 * self.fall;
        if self.phase == SLOPING && !is_smooth {
            self.phase = BISECTING;
        }
        let share = self.outer.value / fall;
        let share = match self.phase {
            _ if share.is_nan() => 0.5,
            SLOPING => share,
            _ => share.clamp(0.125, 0.875),
        };
        self.depth = self.outer.depth + share * (self.inner.depth - self.outer.depth);
        self.normal = Vec3::ZERO;
        None
    }

    fn slope(&mut self, value: f64) -> Option<Hit> {
        self.normal = self.normal + STENCIL[(self.phase - SLOPING) as usize % 4] * value;
        self.bend += value;
        self.phase += 1;
        if self.phase == SLOPING_CLOSE && self.bend.abs() > BEND * self.normal.max_abs() {
            self.normal = Vec3::ZERO;
            return None;
        }
        matches!(self.phase, SLOPING_CLOSE | BISECTING)
            .then_some(Hit { depth: self.depth, normal: self.normal })
    }

    fn bisect(&mut self, target: &Target, reading: Reading) -> Option<Hit> {
        *(if reading.value < 0.0 { &mut self.inner } else { &mut self.outer }) = reading;
        self.depth = 0.5 * (self.outer.depth + self.inner.depth);
        self.phase += 1;
        if !(self.phase - BISECTING).is_multiple_of(BISECTIONS) {
            return None;
        }
        let Some(jump) = self.jumps.get_mut(((self.phase - BISECTING) / BISECTIONS - 1) as usize)
        else {
            let [own, right, below] = [(0, self.jumps[0]), (1, self.jumps[1]), (2, self.depth)]
                .map(|(which, depth)| self.on_ray(target, which, depth));
            return Some(Hit { depth: self.jumps[0], normal: (below - own).cross(right - own) });
        };
        *jump = self.depth;
        self.depth = self.jumps[0];
        let reach = JUMP_REACH * target.view.pixel_at(self.depth);
        (self.outer.depth, self.inner.depth) = (self.depth - reach, self.depth + reach);
        None
    }

    /// Records a value that is outside, and turns to a probe if one is due. Only a sample becomes
    /// `outer`, so that nothing depends on the samples long before, which may have been skipped.
    fn probe(&mut self, course: &Course, reading: Reading) -> bool {
        if self.phase == SAMPLING {
            self.inner = std::mem::replace(&mut self.outer, reading);
        }
        let before = std::mem::replace(&mut self.inner, reading);
        let step = reading.depth - before.depth;
        let ahead = step * (reading.value / (before.value - reading.value) + OVERSHOOT);
        let next =
            course.depths.get(self.step as usize + 1).map_or(self.exit, |next| next.min(self.exit));
        let is_due = before.value > reading.value && reading.depth + ahead < next;
        if is_due {
            (self.phase, self.depth) = (self.phase + 1, reading.depth + ahead);
        }
        is_due
    }
}
