//! Training samples within a box.

use nearfield::field::{CloudDistance, MeshDistance, Region, SampleOptions, Sampler};
use nearfield::{CloudIndex, MeshIndex, Sign};

const CROP: Region = Region { min: [1.0, 1.0, -1.0], max: [2.0, 3.0, 1.0] };
const CORNERS: [[f64; 3]; 4] = [[0.0; 3], [90.0, 0.0, 0.0], [0.0, 90.0, 0.0], [1.5, 2.0, 0.5]];

fn on_surface(sampler: &Sampler, region: Region) -> Result<Vec<[f64; 3]>, nearfield::Error> {
    let options = SampleOptions::default().near(1.0).spread(0.0);
    Ok(sampler.training_samples(20_000, region, options)?.points)
}

#[test]
fn they_start_evenly_on_the_part_of_the_surface_that_lies_in_the_box() {
    let mesh = MeshIndex::new(&CORNERS, &[[0, 1, 2]]).unwrap();
    let mesh = Sampler::new(MeshDistance::new(&mesh, Sign::None).unwrap()).unwrap();
    let mut quarters = [0; 4];
    for [x, y, z] in on_surface(&mesh, CROP).unwrap() {
        assert!((x - 1.5).abs() < 0.5001 && (y - 2.0).abs() < 1.0001 && z == 0.0);
        quarters[usize::from(x < 1.5) + 2 * usize::from(y < 2.0)] += 1;
    }
    assert!(quarters.iter().all(|count| (4700..5300).contains(count)), "{quarters:?}");

    let cloud = CloudDistance::new(&CloudIndex::new(&CORNERS).unwrap()).unwrap();
    let cloud = Sampler::new(cloud).unwrap();
    assert!(on_surface(&cloud, CROP).unwrap().iter().all(|&point| point == CORNERS[3]));
    for sampler in [mesh, cloud] {
        let error = on_surface(&sampler, Region { min: [5.0; 3], max: [6.0; 3] }).unwrap_err();
        assert!(error.to_string().contains("no part of the surface"), "{error}");
    }
}
