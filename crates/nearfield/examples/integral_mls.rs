//! A field of one's own, written once in Rust and once in CUDA C++: a smooth envelope around a few
//! loose triangles. Each is checked against the built-in field, meshed and drawn.
//!
//!     cargo run --release --example integral_mls -- FOLDER

use std::ops::ControlFlow;
use std::path::Path;

use nearfield::field::{CudaField, IntegralMls, Region, Resolution, Sampler, SurfaceOptions};
use nearfield::picture::{Layer, RenderOptions, Scene, Side};
use nearfield::{Error, MeshIndex, Sign};

type Point = [f64; 3];

const VERTICES: [Point; 6] = [
    [1.0, 0.0, 0.0],
    [0.0, 1.0, 0.0],
    [0.0, 0.0, 1.0],
    [-1.0, 0.0, 0.0],
    [0.0, -1.0, 0.0],
    [0.0, 0.0, -1.0],
];
/// Every other face of an octahedron.
const FACES: [[u32; 3]; 4] = [[0, 1, 2], [3, 4, 2], [3, 1, 5], [0, 4, 5]];
const LEVEL: f64 = 0.1;

fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// The whole field: one function, with no parallel code.
fn integral_mls(point: Point) -> f64 {
    let (mut angles, mut weights) = (0.0, 0.0);
    for face in FACES {
        let [a, b, c] = face.map(|corner| minus(VERTICES[corner as usize], point));
        let normal = cross(minus(b, a), minus(c, a));
        let [to_a, to_b, to_c, twice_area] = [a, b, c, normal].map(|v| dot(v, v).sqrt());
        let spread = to_a * to_b * to_c + dot(a, b) * to_c + dot(b, c) * to_a + dot(c, a) * to_b;
        let volume = dot(normal, a).abs();
        if volume > 0.0 {
            let angle = 2.0 * volume.atan2(spread);
            angles += angle;
            weights += angle * twice_area / volume;
        } else if spread > 0.0 {
            weights += 2.0 * twice_area / spread;
        } else {
            return 0.0;
        }
    }
    angles / weights
}

fn show(sampler: &Sampler, stem: &Path) -> Result<(), Error> {
    let region = Region { min: [-1.5; 3], max: [1.5; 3] };
    let built_in =
        Sampler::new(IntegralMls::new(&MeshIndex::new(&VERTICES, &FACES)?, Sign::None, None)?)?;
    let layout = Resolution::Longest(128).over(region)?;
    let (own, exact) = (sampler.sample(layout)?, built_in.sample(layout)?);
    let error =
        own.values().iter().zip(exact.values()).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    assert!(error < 1e-12);

    let mesh = sampler.surface(layout, SurfaceOptions::default().level(LEVEL))?;
    println!(
        "{}: {} triangles, and within {error:.0e} of the built-in field",
        sampler.device(),
        mesh.faces.len()
    );
    nearfield::write(stem.with_extension("ply"), &mesh.into(), true)?;

    let (scene, options) = (
        Scene::new([Layer::field(sampler, LEVEL, region)?]),
        RenderOptions::default().size(400, 400),
    );
    let camera = scene.frame(Side::Oblique.camera([0.0, 0.0, 1.0]), &options)?;
    scene
        .render(&camera, &options, |_| ControlFlow::Continue(()))?
        .save(stem.with_extension("png"), true)
}

fn main() -> Result<(), Error> {
    let folder = std::env::args_os()
        .nth(1)
        .ok_or(Error::Argument("name a folder for the results".into()))?;
    show(&Sampler::new(integral_mls)?, &Path::new(&folder).join("mls_rust"))?;

    let source = include_str!("../../../examples/fields/integral_mls.cu");
    // SAFETY: the source reads only the vertices that the faces name.
    match unsafe {
        CudaField::compile(source, &[bytemuck::cast_slice(&VERTICES), bytemuck::cast_slice(&FACES)])
    } {
        Ok(field) => show(&Sampler::new(field)?, &Path::new(&folder).join("mls_cuda"))?,
        Err(Error::Device(why)) => println!("{why}"),
        Err(error) => return Err(error),
    }
    Ok(())
}
