//! Mesh against mesh.

use super::*;

modules! {
    /// The nearest two faces of two meshes.
    mod clearance {
        use Motion { rows, shift }
        struct Candidate {
            distance: f64;
            branch, other_branch, pose, padding: u32;
        }
        struct Cutoff { distance, touching: u64; }
        struct Frontier {
            poses, cutoffs, children, child_count: Address;
            touching_share, coordinate_blur: f64;
        }
        fn pair_roots(own: SurfaceView, other: SurfaceView, frontier: Frontier, poses: u32);
        fn split_pairs(own: SurfaceView, other: SurfaceView, frontier: Frontier, parents: Address,
            count: u32);
    }
}
