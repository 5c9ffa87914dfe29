//! A few corners of each shell. A shell that does not touch a solid is inside it if they are.

use super::Surface;
use crate::geometry::Vec3;
use crate::runtime::prelude::*;

/// A corner of a face.
#[derive(Clone, Copy)]
pub struct Landmark {
    /// Its position.
    pub point: Vec3,
    /// The lowest face of its shell that has it.
    pub face: u32,
}

/// The shells are in the order of their first faces.
pub fn find(surface: &Surface) -> Vec<[Landmark; 6]> {
    let (shell_of, count) = surface.stitched().shells().numbered();
    let mut all: Vec<[Landmark; 6]> = large_vec(count);
    for ((triangle, shell), face) in surface.triangles.iter().zip(shell_of).zip(0..) {
        checkpoint();
        if shell as usize == all.len() {
            all.push([Landmark { point: triangle.corners[0], face }; 6]);
        }
        for point in triangle.corners {
            for (at, landmark) in all[shell as usize].iter_mut().enumerate() {
                let [new, old] = [point, landmark.point].map(|point| point.to_array()[at % 3]);
                if if at < 3 { new < old } else { new > old } {
                    *landmark = Landmark { point, face };
                }
            }
        }
    }
    all
}
