//! Voxels that share their search get the brute force's distances.

use fastrand::Rng;
use nearfield::field::{GridLayout, MeshDistance, Sampler};
use nearfield::{Device, DistanceOptions, MeshIndex, Sign};
use nearfield_core::field::grid::indices;

use super::zoo::lidless;
use super::{assert_same_bits, on};
use crate::shapes::{Pose, Shape, power_of_ten};

fn small_grids_near_and_far_equal_the_brute_force_at_any_scale(device: Device) {
    for round in 0..20 {
        let mut rng = Rng::with_seed(round);
        let apart = Shape::sphere(9).with(Shape::cube(9).placed(1e-4, [3.0; 3]));
        let shape = [Shape::torus(50, 20), lidless(12), apart, Shape::terrain(30)]
            [round as usize % 4]
            .clone();
        let (pose, sign) = (
            Pose::of_round(round, &mut rng),
            [Sign::Auto, Sign::Winding, Sign::None][round as usize % 3],
        );
        let origins =
            shape.queries(&mut rng, 40).into_iter().filter(|at| at.iter().all(|x| x.abs() < 100.0));
        let (origins, shape) =
            (origins.chain([[0.0; 3], [0.5; 3]]).collect::<Vec<_>>(), shape.posed(&pose));
        let mesh =
            MeshIndex::with_options(&shape.vertices, &shape.faces, on(Device::Brute)).unwrap();
        let field = MeshDistance::new(&mesh, sign).unwrap();
        let sampler = Sampler::with_options(field, on(device)).unwrap();
        for origin in pose.apply_all(&origins) {
            let spacing = [mesh.description().area.sqrt() * power_of_ten(&mut rng, -5.0, -1.5); 3];
            let position = |at: [u32; 3]| {
                [0, 1, 2].map(|axis| origin[axis] + spacing[axis] * f64::from(at[axis]))
            };
            let points: Vec<_> = indices([0; 3], [4; 3]).map(position).collect();
            let expected = mesh.distance(&points, DistanceOptions::default().sign(sign)).unwrap();
            let grid = sampler.sample(GridLayout { origin, spacing, shape: [4; 3] }).unwrap();
            assert_same_bits(grid.values(), &expected, &format!("round {round} at {origin:?}"));
        }
    }
}

tests! {
    DISTANCES: small_grids_near_and_far_equal_the_brute_force_at_any_scale;
}
