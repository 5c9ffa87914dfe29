//! Visibility for pictures: ray marching of fields and splatting of clouds, from a [`View`].
//! Shading is left to `nearfield-render`.

pub mod splat;
pub mod trace;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::geometry::Vec3;

/// A camera, as the rays see it. The layout is that of `View` in picture.cu.
///
/// A depth is measured along `forward`, and is never negative. A pixel at that depth is
/// `pixel + spread * depth` wide, so one of the two is zero: `pixel` in perspective.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct View {
    pub eye: Vec3,
    /// With `down` and `forward`, unit vectors at right angles.
    pub right: Vec3,
    pub down: Vec3,
    pub forward: Vec3,
    pub pixel: f64,
    pub spread: f64,
    /// The middle of the first pixel, in pixels from the axis.
    pub left: f64,
    pub top: f64,
    pub width: u32,
    pub height: u32,
}

impl View {
    /// The number of pixels. They are numbered row by row.
    pub fn pixels(&self) -> usize {
        self.width as usize * self.height as usize
    }

    /// The same rays, for some of the rows.
    pub fn rows(&self, rows: Range<u32>) -> Self {
        Self { top: self.top + f64::from(rows.start), height: rows.end - rows.start, ..*self }
    }

    /// The width of a pixel at a depth.
    #[inline(always)]
    pub fn pixel_at(&self, depth: f64) -> f64 {
        self.pixel + self.spread * depth
    }

    /// The origin of the ray through a column and a row, and its step for one unit of depth.
    #[inline(always)]
    pub fn ray(&self, column: f64, row: f64) -> (Vec3, Vec3) {
        let aside = self.right * (self.left + column) + self.down * (self.top + row);
        (self.eye + aside * self.pixel, self.forward + aside * self.spread)
    }

    /// The column, the row and the depth of a point.
    #[inline(always)]
    pub fn project(&self, point: Vec3) -> [f64; 3] {
        let offset = point - self.eye;
        let depth = offset.dot(self.forward);
        let pixel = self.pixel_at(depth);
        let column = offset.dot(self.right) / pixel - self.left;
        let row = offset.dot(self.down) / pixel - self.top;
        [column, row, depth]
    }
}
