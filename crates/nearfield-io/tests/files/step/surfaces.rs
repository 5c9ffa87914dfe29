//! The triangles of curved faces lie within the stated error of the true surface.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use nearfield_core::runtime::threads::Threads;
use nearfield_io::{Error, Mesh, ModelOptions, read_mesh_with};

use super::file::{File, X};
use crate::parts::extents;
use crate::scratch::{Scratch, assert_fails};

fn cut(text: &str, tessellation: Option<f64>) -> Result<Mesh, Error> {
    let mut options = ModelOptions::default();
    options.tessellation = tessellation;
    read_mesh_with(&Scratch::holding("a.step", text).path, &options)
}

/// The largest `distance` on a lattice over each triangle. It takes a radius and a height.
fn deviation(mesh: &Mesh, distance: impl Fn(f64, f64) -> f64) -> f64 {
    let mut worst = 0.0;
    for face in &mesh.faces {
        let [a, b, c] = face.map(|corner| mesh.vertices[corner as usize]);
        for (i, j) in (0..=6).flat_map(|i| (0..=6 - i).map(move |j| (f64::from(i), f64::from(j)))) {
            let [x, y, z] =
                [0, 1, 2].map(|at| (i * a[at] + j * b[at] + (6.0 - i - j) * c[at]) / 6.0);
            worst = distance(x.hypot(y), z).abs().max(worst);
        }
    }
    worst
}

#[track_caller]
fn assert_true_to(text: &str, volume: f64, distance: impl Fn(f64, f64) -> f64) {
    for asked in [Some(0.3), Some(0.02), None] {
        let mesh = cut(text, asked).unwrap();
        let (stated, found) = (mesh.tessellation.unwrap(), deviation(&mesh, &distance));
        assert!(found <= stated, "{found} is over {stated}");
        if let Some(asked) = asked {
            assert_eq!(stated, asked);
            continue;
        }
        let extent = &extents(&mesh)[0];
        assert!((stated / extent.diagonal() / 1e-4 - 1.0).abs() < 0.05, "{stated}");
        assert!(found > 0.3 * stated, "{found} is needlessly fine for {stated}");
        assert!((extent.volume / volume - 1.0).abs() < 0.005, "{extent:?}");
    }
}

/// The distance to a cylinder of radius 5 and height 8, from a point that is not far outside it.
fn from_cylinder(radius: f64, height: f64) -> f64 {
    (5.0 - radius).abs().min(height.abs()).min((8.0 - height).abs())
}

/// Its edges have a radius of their own.
fn cylinder(edge_radius: f64) -> String {
    let mut file = File::default();
    let wall = format!("CYLINDRICAL_SURFACE('',{},5.)", file.level(0.0));
    let solid = file.drum(&wall, [edge_radius; 2], 8.0);
    file.with_part(&[&solid])
}

/// A solid of one face, on a surface with a frame and then these radii.
fn closed(kind: &str, radii: &str, point: [f64; 3]) -> String {
    let mut file = File::default();
    let surface = format!("{kind}('',{},{radii})", file.level(0.0));
    let face = file.whole(&surface, point);
    let solid = file.solid("", &[face]);
    file.with_part(&[&solid])
}

fn sphere() -> String {
    closed("SPHERICAL_SURFACE", "5.", [0.0, 0.0, 5.0])
}

#[test]
fn a_cylinder_and_a_cone() {
    assert_true_to(&cylinder(5.0), 200.0 * PI, from_cylinder);

    let mut file = File::default();
    let wall = format!("CONICAL_SURFACE('',{},2.,{})", file.level(0.0), 0.75f64.atan());
    let solid = file.drum(&wall, [2.0, 8.0], 8.0);
    assert_true_to(&file.with_part(&[&solid]), 224.0 * PI, |radius, height| {
        (0.8 * (radius - 2.0) - 0.6 * height).abs().min(height.abs()).min((8.0 - height).abs())
    });
}

#[test]
fn a_sphere_and_a_dome() {
    assert_true_to(&sphere(), 500.0 / 3.0 * PI, |radius, height| radius.hypot(height) - 5.0);

    let mut file = File::default();
    let (surface, rim) = (
        format!("SPHERICAL_SURFACE('',{},5.)", file.frame([0.0; 3], X, [0.0, 0.6, 0.8])),
        file.circle(4.0, -3.0),
    );
    let faces = [file.face(&surface, true, &[&[(&rim, true)]]), file.disc(&rim, -3.0, false)];
    let solid = file.solid("", &faces);
    assert_true_to(&file.with_part(&[&solid]), 448.0 / 3.0 * PI, |radius, height| {
        (radius.hypot(height) - 5.0).abs().min((height + 3.0).abs())
    });
}

#[test]
fn a_torus() {
    let text = closed("TOROIDAL_SURFACE", "6.,2.", [8.0, 0.0, 0.0]);
    assert_true_to(&text, 48.0 * PI * PI, |radius, height| (radius - 6.0).hypot(height) - 2.0);
}

#[test]
fn a_seam_edge_bounds_nothing() {
    let mut file = File::default();
    let [south, north] = [-5.0, 5.0].map(|height| file.vertex([0.0, 0.0, height]));
    let meridian = format!("CIRCLE('',{},5.)", file.frame([0.0; 3], [0.0, -1.0, 0.0], X));
    let seam = file.edge(&south, &north, meridian);
    let surface = format!("SPHERICAL_SURFACE('',{},5.)", file.level(0.0));
    let face = file.face(&surface, true, &[&[(&seam, true), (&seam, false)]]);
    let solid = file.solid("", &[face]);
    assert_true_to(&file.with_part(&[&solid]), 500.0 / 3.0 * PI, |radius, height| {
        radius.hypot(height) - 5.0
    });
}

/// A solid above a disc of radius 4, whose other face is a curve turned about the z axis.
fn turned(profile: impl Fn(&mut File) -> String) -> String {
    let mut file = File::default();
    let profile = profile(&mut file);
    let (profile, origin, rim) = (file.add(profile), file.point([0.0; 3]), file.circle(4.0, 0.0));
    let axis = file.add(format!("AXIS1_PLACEMENT('',{origin},$)"));
    let surface = format!("SURFACE_OF_REVOLUTION('',{profile},{axis})");
    let faces = [file.face(&surface, true, &[&[(&rim, true)]]), file.disc(&rim, 0.0, false)];
    let solid = file.solid("", &faces);
    file.with_part(&[&solid])
}

#[test]
fn a_profile_that_crosses_its_axis_ends_there() {
    let cone = turned(|file| {
        let (start, along) = (file.point([4.0, 0.0, 0.0]), file.direction([-0.8, 0.0, 0.6]));
        format!("LINE('',{start},{})", file.add(format!("VECTOR('',{along},1.)")))
    });
    assert_true_to(&cone, 16.0 * PI, |radius, height| {
        (0.6 * radius + 0.8 * height - 2.4).abs().min(height.abs())
    });

    let ogive = turned(|file| {
        format!("CIRCLE('',{},10.)", file.frame([-6.0, 0.0, 0.0], [0.0, -1.0, 0.0], X))
    });
    let volume = PI * (1888.0 / 3.0 - 600.0 * 0.8f64.asin());
    assert_true_to(&ogive, volume, |radius, height| {
        ((radius + 6.0).hypot(height) - 10.0).abs().min(height.abs())
    });
}

#[test]
fn the_direction_of_its_loops_tells_which_part_of_a_torus_is_the_face() {
    for is_upper in [true, false] {
        let mut file = File::default();
        let (outer, inner) = (file.circle(8.0, 0.0), file.circle(4.0, 0.0));
        let torus = format!("TOROIDAL_SURFACE('',{},6.,2.)", file.level(0.0));
        let plane = format!("PLANE('',{})", file.level(0.0));
        let faces = [(torus, true, is_upper), (plane, !is_upper, !is_upper)].map(
            |(surface, sense, way)| {
                file.face(&surface, sense, &[&[(&outer, way)], &[(&inner, !way)]])
            },
        );
        let solid = file.solid("", &faces);
        let side = if is_upper { 1.0 } else { -1.0 };
        assert_true_to(&file.with_part(&[&solid]), 24.0 * PI * PI, |radius, height| {
            ((radius - 6.0).hypot(height) - 2.0).abs().min(height.abs()).max(-side * height)
        });
    }
}

#[test]
fn a_rational_spline() {
    let mut file = File::default();
    let square = [[5, 0], [5, 5], [0, 5], [-5, 5], [-5, 0], [-5, -5], [0, -5], [5, -5], [5, 0]];
    let rows =
        square.map(|[x, y]| [0.0, 8.0].map(|z| file.point([x.into(), y.into(), z])).join(","));
    let weights = (0..9).map(|at| format!("{0:?},{0:?}", [1.0, FRAC_1_SQRT_2][at % 2]));
    let wall = format!(
        "(BOUNDED_SURFACE()B_SPLINE_SURFACE(2,1,(({})),.UNSPECIFIED.,.T.,.F.,.F.)\
         B_SPLINE_SURFACE_WITH_KNOTS((3,2,2,2,3),(2,2),(0.,1.,2.,3.,4.),(0.,1.),.UNSPECIFIED.)\
         RATIONAL_B_SPLINE_SURFACE((({})))SURFACE())",
        rows.join("),("),
        Vec::from_iter(weights).join("),(")
    );
    let solid = file.drum(&wall, [5.0; 2], 8.0);
    assert_true_to(&file.with_part(&[&solid]), 200.0 * PI, from_cylinder);
}

#[test]
fn an_error_below_the_gaps_of_the_file_is_raised_by_them() {
    let mesh = cut(&cylinder(5.01), Some(0.001)).unwrap();
    let stated = mesh.tessellation.unwrap();
    assert!(deviation(&mesh, from_cylinder) <= stated && stated < 0.0111, "{stated}");
}

#[test]
fn too_fine_an_error_is_refused_before_the_work() {
    assert_fails(cut(&sphere(), Some(1e-9)), "triangles, and the limit is");
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let text = cylinder(5.0);
    let [one, three] = [1, 3].map(|count| {
        let mesh =
            Threads(std::num::NonZeroUsize::new(count)).run(|| cut(&text, None)).unwrap().unwrap();
        (mesh.vertices, mesh.faces)
    });
    assert!(one == three);
}
