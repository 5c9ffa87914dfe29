//! Marching cubes gives closed meshes of the right volume.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use nearfield::field::{
    GridLayout, MeshDistance, Resolution, Sampler, SurfaceOptions, WindingNumber, marching_cubes,
    region_around,
};
use nearfield::{Device, Error, Mesh, MeshIndex, Sign};
use nearfield_core::field::grid::indices;
use nearfield_core::geometry::Vec3;

use super::on;
use super::zoo::lidless;

/// The device's mesh, which must be the CPU's.
fn contour(
    device: Device,
    shape: [u32; 3],
    open: bool,
    value: impl FnMut([u32; 3]) -> f64,
) -> Result<Mesh, Error> {
    let layout =
        GridLayout { origin: [-3.0; 3], spacing: [1.0; 3], shape: shape.map(|len| len as usize) };
    let values: Vec<_> = indices([0; 3], shape).map(value).collect();
    let options = SurfaceOptions::default().cap(!open);
    let mesh = marching_cubes(layout, &values, options, on(device))?;
    if device != Device::Cpu {
        let expected = marching_cubes(layout, &values, options, on(Device::Cpu)).unwrap();
        assert!(mesh.vertices == expected.vertices && mesh.faces == expected.faces);
    }
    Ok(mesh)
}

/// Checks that each edge is used once each way, and that no face or position is doubled.
pub fn closed_volume(mesh: &Mesh) -> f64 {
    let mut edges = HashMap::new();
    for &[a, b, c] in &mesh.faces {
        [(a, b), (b, c), (c, a)].into_iter().for_each(|edge| *edges.entry(edge).or_insert(0) += 1);
    }
    assert!(edges.iter().all(|(&(a, b), &count)| count == 1 && edges.contains_key(&(b, a))));
    let sorted = |&(mut face): &[u32; 3]| {
        face.sort_unstable();
        face
    };
    assert_eq!(mesh.faces.iter().map(sorted).collect::<HashSet<_>>().len(), mesh.faces.len());
    let positions: HashSet<_> =
        mesh.vertices.iter().map(|at| at.map(|x| (x + 0.0).to_bits())).collect();
    assert_eq!(positions.len(), mesh.vertices.len());
    assert_eq!(mesh.faces.as_flattened().iter().collect::<HashSet<_>>().len(), mesh.vertices.len());
    assert!(mesh.vertices.as_flattened().iter().all(|x| x.is_finite()));
    let corners =
        mesh.faces.iter().map(|face| face.map(|at| Vec3::from(mesh.vertices[at as usize])));
    corners.map(|[a, b, c]| a.dot(b.cross(c)) / 6.0).sum()
}

fn samples_on_the_level_leave_an_octahedron_closed(device: Device) {
    let mesh = contour(device, [7; 3], true, |at| {
        at.map(|i| (f64::from(i) - 3.0).abs()).iter().sum::<f64>() - 2.0
    })
    .unwrap();
    assert!((closed_volume(&mesh) - 32.0 / 3.0).abs() < 1e-12);
}

fn one_sample_inside_gives_an_octahedron(device: Device) {
    let mesh = contour(device, [3; 3], true, |at| if at == [1; 3] { -1.0 } else { 1.0 }).unwrap();
    assert_eq!((mesh.vertices.len(), mesh.faces.len()), (6, 8));
    assert!((closed_volume(&mesh) - 1.0 / 6.0).abs() < 1e-14);
}

fn each_of_the_256_cases_is_closed(device: Device) {
    for case in 0..256 {
        let is_inside = |[i, j, k]: [u32; 3]| {
            [i, j, k].iter().all(|at| (1..3).contains(at))
                && case >> (4 * i + 2 * j + k - 7) & 1 == 1
        };
        match contour(device, [4; 3], true, |at| if is_inside(at) { -1.0 } else { 1.0 }) {
            Ok(mesh) => assert!(closed_volume(&mesh) > 0.0, "{case}"),
            Err(error) => {
                assert!(case == 0 && error.to_string().contains("from 1.0 to 1.0"), "{error}")
            }
        }
    }
}

fn random_volumes_are_closed_whatever_they_hold(device: Device) {
    let mut rng = Rng::with_seed(0);
    let odd = [-1.0, 0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, -1e308, 1e308, -1e-320];
    for round in 0..60 {
        let shape = [rng.u32(5..9), rng.u32(5..9), [5, 63, 64, 65, 66, 130][round % 6]];
        let is_padded = round % 5 < 3;
        let kinds = if round < 30 { 3 } else { odd.len() };
        let is_on_face =
            |at: [u32; 3]| (0..3).any(|axis| at[axis] == 0 || at[axis] == shape[axis] - 1);
        let value = |at| if is_padded && is_on_face(at) { 1.0 } else { odd[rng.usize(..kinds)] };
        assert!(closed_volume(&contour(device, shape, is_padded, value).unwrap()) > 0.0);
    }
}

fn unknown_samples_make_no_surface(device: Device) {
    let plane = |[i, _, k]: [u32; 3]| match f64::from(k) - 10.25 {
        value if value.abs() > 2.0 || i > 10 => f64::NAN,
        value => value,
    };
    for is_open in [true, false] {
        let mesh = contour(device, [21; 3], is_open, plane).unwrap();
        let on_plane = mesh.vertices.iter().filter(|at| at[2] == 7.25).count();
        assert!(mesh.vertices.iter().all(|at| (6.0..=7.25).contains(&at[2]) && at[0] <= 7.0));
        assert!(!is_open || (on_plane, mesh.faces.len()) == (11 * 21, 2 * 10 * 20));
    }
}

fn a_plane_is_open_unless_it_is_capped(device: Device) {
    let plane = |[_, _, k]: [u32; 3]| f64::from(k) - 10.25;
    let open = contour(device, [21; 3], true, plane).unwrap();
    assert!(open.faces.len() == 800 && open.vertices.iter().all(|at| at[2] == 7.25));
    let volume = closed_volume(&contour(device, [21; 3], false, plane).unwrap());
    assert!((0.97..1.0).contains(&(volume / (400.0 * 10.25))), "{volume}");
    assert!(matches!(
        contour(device, [3; 3], false, |_| -2.0),
        Err(Error::NoSurface { range: Some([-2.0, -2.0]), .. })
    ));
}

fn a_box_with_no_lid_comes_back_closed_under_winding(device: Device) {
    let shape = lidless(1);
    let mesh = MeshIndex::new(&shape.vertices, &shape.faces).unwrap();
    assert!(!mesh.description().closed);
    let on = on(device);
    let by_sign = Sampler::with_options(MeshDistance::new(&mesh, Sign::Winding).unwrap(), on);
    let by_number = Sampler::with_options(WindingNumber::new(&mesh).unwrap(), on);
    for sampler in [by_sign.unwrap(), by_number.unwrap()] {
        let layout = Resolution::Longest(100)
            .over(region_around(sampler.field(), 0.0, 0.1).unwrap())
            .unwrap();
        let volume =
            closed_volume(&sampler.surface(layout, SurfaceOptions::default().cap(false)).unwrap());
        assert!((volume - 1.0).abs() < 0.04, "{volume}");
    }
}

tests! {
    WHOLE:
        samples_on_the_level_leave_an_octahedron_closed,
        one_sample_inside_gives_an_octahedron,
        each_of_the_256_cases_is_closed,
        random_volumes_are_closed_whatever_they_hold,
        unknown_samples_make_no_surface,
        a_plane_is_open_unless_it_is_capped,
        a_box_with_no_lid_comes_back_closed_under_winding;
}
