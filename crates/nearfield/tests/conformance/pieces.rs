//! The default sign on solids and sheets as users bring them.

use std::f64::consts::TAU;

use fastrand::Rng;
use nearfield::Device;
use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::sign::{SignMethod, Signer, Undefined};
use nearfield_core::mesh::surface::MeshDescription;

use crate::backends::{Backends, search};
use crate::damage::{DAMAGES, Damaged, with_t_junctions};
use crate::random::rounds;
use crate::shapes::{Point, Pose, Shape, power_of_ten, uniform};

fn signed(backends: &Backends, points: &[Point], sign: SignMethod) -> Vec<f64> {
    backends.nearest(points, search(sign)).distance
}

/// Holds the default distances to known ones, in every kind of pose and with the faces in any order.
fn check(device: Device, name: &str, shape: &Shape, expected: &[(Point, f64)]) -> MeshDescription {
    let points: Vec<Point> = expected.iter().map(|row| row.0).collect();
    for round in 0..5 {
        let mut rng = Rng::with_seed(round);
        let pose = Pose::of_round(round, &mut rng);
        let posed = shape.clone().posed(&pose);
        let backends =
            Backends::new(device, name, &if round == 0 { posed } else { posed.shuffled(&mut rng) });
        let found = signed(&backends, &pose.apply_all(&points), SignMethod::Auto);
        for (found, (point, expected)) in found.iter().zip(expected) {
            let error = (found / pose.scale - expected).abs();
            assert!(error < 1e-6, "{name} in round {round} at {point:?}: {found}, not {expected}");
        }
    }
    shape.surface().description().clone()
}

fn wedge(extra: Point, faces: &[[u32; 3]]) -> Shape {
    let vertices = vec![[0.0; 3], [0.0, 2.0, 0.0], [-10.0, 1.0, 1.0], [-10.0, 1.0, -1.0], extra];
    Shape { vertices, faces: [faces, &[[1, 0, 3], [0, 2, 3], [1, 3, 2]]].concat() }
}

fn a_sharp_edge_keeps_its_side_across_a_gap_and_a_t_junction(device: Device) {
    let points = [0.1, 0.7, 1.0, 1.9].map(|y| [[3.0, y, 4.0], [3.0, y, -4.0]]).concat();
    let expected: Vec<_> = points.iter().map(|&point| (point, 5.0)).collect();
    for (name, shape) in [
        ("gap", wedge([0.0, 0.0, 1e-16], &[[4, 1, 2]])),
        ("T-junction", wedge([0.0, 1.0, 0.0], &[[0, 4, 2], [4, 1, 2]])),
    ] {
        let found = check(device, name, &shape, &expected);
        assert_eq!(
            (found.solid, found.cracks, found.holes),
            (Some(true), Some(1), Some(0)),
            "{name}"
        );
        let by_normals = signed(&Backends::new(device, name, &shape), &points, SignMethod::Normal);
        assert!(by_normals.iter().all(|distance| (distance - 5.0).abs() < 1e-12), "{name}");
    }
}

fn assembly() -> Shape {
    Shape::block([0.0; 3], [10.0, 10.0, 2.0]).with(Shape::block([3.0, 3.0, 0.5], [7.0, 7.0, 8.0]))
}

fn a_stray_face_changes_nothing_beside_it(device: Device) {
    let stray = Shape::soup([Vec3::AXES.map(|axis| axis * 0.001 + Vec3::new(20.0, 20.0, 20.0))]);
    let behind = 3f64.sqrt() * (1.0 + 0.001 / 3.0);
    let expected = [([2.9, 5.0, 1.0], -0.1), ([5.0, 5.0, -1.0], 1.0), ([19.0; 3], behind)];
    let found = check(device, "stray", &assembly().with(stray), &expected);
    assert_eq!((found.solid, found.solids, found.holes), (Some(true), Some(2), Some(0)));
}

fn what_is_stored_both_ways_counts_once_but_a_shared_wall_cancels(device: Device) {
    let (outer, insert) = (Shape::block([0.0; 3], [2.0; 3]), Shape::block([0.4; 3], [1.6; 3]));
    let hollow = outer.clone().with(insert.clone().reversed());
    let middle = [1.0, 1.0, 0.8];
    let both_ways = |shape: &Shape| shape.clone().with(shape.clone().reversed());
    check(device, "insert", &hollow.clone().with(insert), &[(middle, -0.4)]);
    check(device, "cube", &both_ways(&outer), &[(middle, -0.8), ([1.0, 1.0, 3.0], 1.0)]);
    check(device, "hollow", &both_ways(&hollow), &[(middle, 0.4), ([1.0, 1.0, 0.1], -0.1)]);

    let touching = outer.clone().with(outer.clone().placed(1.0, [2.0, 0.0, 0.0]));
    let beside_wall = [([1.9, 1.0, 1.0], -0.1), ([2.1, 1.0, 1.0], -0.1), ([2.0, 1.0, 3.0], 1.0)];
    check(device, "touching", &touching, &beside_wall);
    check(device, "touching, double-sided", &both_ways(&touching), &beside_wall);

    // The back of each square is cut along its other diagonal.
    let squares = outer.triangles().collect::<Vec<_>>();
    let backs = squares.chunks(2).flat_map(|pair| {
        let [a, b, c] = pair[0];
        let d = pair[1][2];
        [[d, c, b], [d, b, a]]
    });
    check(device, "squares", &outer.clone().with(Shape::soup(backs)), &[(middle, -0.8)]);
    let backends = Backends::new(device, "cube", &both_ways(&outer));
    assert_eq!(backends.contains(&[middle, [3.0; 3]]), [true, false]);
}

/// A block whose squares are each cut along either diagonal.
fn block_cut_at_random([low, high]: [Point; 2], rng: &mut Rng) -> Shape {
    let halves: Vec<_> = Shape::block(low, high).triangles().collect();
    Shape::soup(halves.chunks(2).flat_map(|pair| {
        let ([a, b, c], d) = (pair[0], pair[1][2]);
        if rng.bool() { [[a, b, c], [a, c, d]] } else { [[a, b, d], [b, c, d]] }
    }))
}

fn bodies_that_coincide_are_their_union_however_their_faces_are_cut(device: Device) {
    let (outer, void) = ([[0.0; 3], [4.0; 3]], [[1.0; 3], [3.0; 3]]);
    let beside = [[4.0, 0.0, 0.0], [8.0, 4.0, 4.0]];
    let points = [[0.4, 2.1, 1.8], [2.2, 1.7, 2.1], [6.1, 2.2, 1.9], [9.0; 3], [2.1, 1.8, -0.5]];
    // How many plain bodies, hollow ones, inserts and neighbors there are.
    let scenes =
        [[3, 0, 0, 0], [5, 0, 0, 0], [3, 0, 0, 2], [0, 3, 0, 0], [1, 1, 0, 0], [0, 1, 2, 0]];
    for (round, [plain, hollow, inserts, neighbors]) in (0..48).zip(scenes.into_iter().cycle()) {
        let mut rng = Rng::with_seed(round);
        let mut shape = block_cut_at_random(outer, &mut rng);
        for (corners, count) in [(outer, plain + hollow - 1), (void, inserts), (beside, neighbors)]
        {
            for _ in 0..count {
                shape = shape.with(block_cut_at_random(corners, &mut rng));
            }
        }
        for _ in 0..hollow {
            shape = shape.with(block_cut_at_random(void, &mut rng).reversed());
        }
        // A sheet elsewhere leaves the mesh open as a whole.
        let sheets = usize::from(round >= 24);
        if sheets > 0 {
            shape = shape.with(Shape::terrain(2).placed(10.0, [0.0, 0.0, -100.0]));
        }
        let backends = Backends::new(device, round, &shape.shuffled(&mut rng));
        let found = signed(&backends, &points, SignMethod::Auto);
        let inside = Vec::from_iter(found.iter().map(|&distance| distance < 0.0));
        let expected = [true, plain + inserts > 0, neighbors > 0, false, false];
        assert_eq!(inside, expected, "round {round}");
        assert_eq!(backends.surface.pieces().sheets, sheets, "round {round}");
    }
}

fn a_wall_between_two_cells_is_no_border_however_it_is_stored(device: Device) {
    let beside_wall = [([0.9, 0.5, 0.5], -0.1), ([1.1, 0.5, 0.5], -0.1), ([1.0, 0.5, 2.0], 1.0)];
    for steps in [1, 4] {
        let (left, right) = (Shape::cube(steps), Shape::cube(steps).placed(1.0, [1.0, 0.0, 0.0]));
        let open = right.without(|corners| corners.iter().all(|at| at.x == 1.0));
        let once = check(device, "once", &left.clone().with(open), &beside_wall);
        check(
            device,
            "reversed",
            &left.clone().with(right.clone().reversed()).shrunk(1e-7),
            &beside_wall,
        );
        let cracked = check(device, "cracked", &left.with(right).shrunk(1e-7), &beside_wall);
        assert_eq!((once.solid, cracked.solid), (Some(true), Some(true)));
    }
}

fn a_double_sided_solid_has_an_inside_though_its_sides_differ(device: Device) {
    let front = Shape::cube(3);
    let inside = [([0.5, 0.5, 0.25], -0.25), ([0.5, 0.5, 2.0], 1.0)];
    let mut rng = Rng::with_seed(0);
    let both = front.clone().with(front.clone().reversed()).shrunk(0.0);
    let parted = both.map(|at| at + uniform(&mut rng) * 1e-9);
    assert_eq!(check(device, "parted", &parted, &inside).solids, Some(1));

    let finer = Backends::new(device, "finer", &front.clone().with(Shape::cube(7).reversed()));
    assert_eq!(signed(&finer, &inside.map(|row| row.0), SignMethod::Auto), [-0.25, 1.0]);
    let hollow = front.clone().with(front.placed(1.0 - 2e-8, [1e-8; 3]).reversed());
    assert!(
        signed(&Backends::new(device, "hollow", &hollow), &[[0.5; 3]], SignMethod::Auto)[0] > 0.0
    );
}

fn a_flipped_patch_of_a_thin_pipe_is_turned(device: Device) {
    let profile = [(0.95, 0.0), (1.0, 0.0), (1.0, 3.0), (0.95, 3.0)];
    for flipped in 0..4 {
        let patches = [70, 90, 110, 100].into_iter().enumerate().map(|(part, steps)| {
            let patch = Shape::patch([steps, 1], |i, j| {
                let (radius, z) = profile[(part + j as usize) % 4];
                let (sine, cosine) = (TAU * f64::from(i % steps) / f64::from(steps)).sin_cos();
                Vec3::new(radius * cosine, radius * sine, z)
            });
            if part == flipped { patch.reversed() } else { patch }
        });
        let backends = Backends::new(device, flipped, &patches.reduce(Shape::with).unwrap());
        let points = [0.0, 0.9, 0.975, 1.05].map(|x| [x, 0.0, 1.5]);
        let found = signed(&backends, &points, SignMethod::Auto);
        assert_eq!(
            found.iter().map(|&one| one < 0.0).collect::<Vec<_>>(),
            [false, false, true, false]
        );
        assert_eq!(backends.surface.description().cracks, Some(4), "patch {flipped}");
    }
}

fn cracked_faces_that_face_either_way_are_one_solid_however_thin(device: Device) {
    let mut rng = Rng::with_seed(0);
    let plate = Shape::cube(4).map(|at| Vec3::new(at.x.powi(5), at.y, 0.01 * at.z)).shrunk(1e-9);
    let turned = plate.triangles().map(|[a, b, c]| if rng.bool() { [a, c, b] } else { [a, b, c] });
    let expected = [([0.5, 0.5, 0.004], -0.004), ([0.5, 0.5, 1.01], 1.0), ([0.5, 0.5, -1.0], 1.0)];
    assert_eq!(check(device, "plate", &Shape::soup(turned), &expected).cracks, Some(1));
}

fn furniture_is_no_lid_for_the_door_of_a_room(device: Device) {
    let room = Shape::cube(12).map(|at| Vec3::new(6.0 * at.x, 5.0 * at.y, 3.0 * at.z)).reversed();
    let is_door = |at: &Vec3| at.x == 0.0 && (1.2..2.6).contains(&at.y) && at.z < 2.1;
    let chest = Shape::block([2.0, 2.0, 0.0], [4.0, 3.0, 1.0]);
    let furnished = (room.without(|corners| corners.iter().all(is_door)))
        .with(chest.without(|corners| corners.iter().all(|at| at.z == 0.0)));
    check(
        device,
        "room",
        &furnished,
        &[([3.0, 2.5, 2.5], 0.5), ([3.0, 2.5, 1.5], 0.5), ([7.0, 2.0, 2.0], -1.0)],
    );
}

fn under_a_solid_that_stands_on_a_sheet_is_below_the_sheet(device: Device) {
    let ground = Shape::patch([5; 2], |i, j| Vec3::new(i.into(), j.into(), 0.0) * 20.0);
    let expected =
        [([48.0, 51.0, -3.0], -3.0), ([48.0, 51.0, 1.0], -1.0), ([48.0, 51.0, 12.0], 2.0)];
    let house = Shape::cube(2).placed(10.0, [45.0, 45.0, 0.0]);
    check(device, "house", &house.clone().with(ground.clone()), &expected);
    check(device, "inside out", &house.reversed().with(ground), &expected);
}

fn a_reversed_body_is_a_cavity_only_if_it_is_within_another(device: Device) {
    let cube = Shape::cube(1);
    let inside = [0.75, 0.5, 0.5];
    let reversed = |end: f64| Shape::block([0.5, 0.1, 0.1], [end, 0.9, 0.9]).reversed();
    check(
        device,
        "out",
        &cube.clone().with(reversed(1.5)),
        &[(inside, -0.25), ([1.25, 0.5, 0.5], -0.25)],
    );
    check(device, "within", &cube.clone().with(reversed(0.95)), &[(inside, 0.2)]);
    check(device, "flush", &cube.clone().with(reversed(1.0)), &[(inside, 0.25)]);
    check(device, "all inside out", &cube.with(reversed(0.95)).reversed(), &[(inside, 0.2)]);

    // Only a small cap of the inner ball sticks out, away from every axis.
    let balls = Shape::sphere(20).with(Shape::sphere(20).placed(0.5, [0.293; 3]).reversed());
    assert!(
        signed(&Backends::new(device, "cap", &balls), &[[0.293; 3]], SignMethod::Auto)[0] < 0.0
    );
}

fn in_box(rng: &mut Rng, count: usize, size: f64) -> Vec<Point> {
    (0..count).map(|_| (uniform(rng) * size).to_array()).collect()
}

fn a_shell_that_cuts_itself_is_found_and_gets_the_winding_sign(device: Device) {
    let pierced_cone = Shape::cone(300).map(|at| {
        if at.z == -0.3 && at.x == 0.0 && at.y == 0.0 { Vec3::new(0.5, 0.0, 0.6) } else { at }
    });
    for (name, shape) in [("tube", Shape::tube_through_itself()), ("cone", pierced_cone)] {
        let backends = Backends::new(device, name, &shape);
        let points = in_box(&mut Rng::with_seed(0), 4000, 1.0);
        let by = |sign| signed(&backends, &points, sign);
        assert!(by(SignMethod::Normal) != by(SignMethod::Winding), "{name}");
        assert!(by(SignMethod::Auto) == by(SignMethod::Winding), "{name}");
        assert_eq!(backends.surface.description().self_intersecting, Some(true), "{name}");
        let cracked = shape.shrunk(1e-6).surface();
        assert_eq!(cracked.description().self_intersecting, Some(true), "{name}");
    }
    let jittered = DAMAGES[2].1(&Shape::sphere(6), &mut Rng::with_seed(0)).shape;
    for shape in [Shape::torus(30, 12), assembly(), Shape::cone(300), jittered, Shape::terrain(9)] {
        assert_eq!(shape.surface().description().self_intersecting, Some(false));
    }
}

fn nested_fans_are_clean_unless_they_touch(device: Device) {
    let unclean = |shift: f64| {
        let cones = Shape::cone(600).with(Shape::cone(600).placed(0.99, [shift, 0.0, 0.0]));
        let backends = Backends::new(device, "cones", &cones);
        let points = in_box(&mut Rng::with_seed(0), 500, 1.0);
        assert!(
            signed(&backends, &points, SignMethod::Auto)
                == signed(&backends, &points, SignMethod::Winding)
        );
        let Signer::Sides(_, sides, _) = backends.surface.signer(SignMethod::Auto) else {
            panic!()
        };
        sides.faces.iter().filter(|side| side.solid_reach == 0).count()
    };
    assert_eq!(unclean(0.0), 0);
    assert!((100..1800).contains(&unclean(0.05)));
}

fn ragged_ground_is_positive_above_and_negative_below(device: Device) {
    for round in 0..rounds() {
        let mut rng = Rng::with_seed(round);
        let heights: Vec<f64> = (0..41 * 41).map(|_| 2.4 * rng.f64() - 1.2).collect();
        let at = |i: u32, j: u32| Vec3::new(i.into(), j.into(), heights[(41 * i + j) as usize]);
        let leaves: Vec<[Vec3; 3]> = (0..12)
            .map(|_| {
                let middle = Vec3::new(40.0 * rng.f64(), 40.0 * rng.f64(), 2.0);
                [(); 3].map(|()| middle + uniform(&mut rng) * 0.4)
            })
            .collect();
        let ground =
            Shape::patch([40; 2], at).without(|_| rng.f64() < 0.2).with(Shape::soup(leaves));
        let place =
            |row: usize| [5.0 + 30.0 * rng.f64(), 5.0 + 30.0 * rng.f64(), [6.0, -6.0][row % 2]];
        let points: Vec<Point> = (0..600).map(place).collect();
        let pose = Pose::of_round(round, &mut rng);
        let backends = Backends::new(device, round, &ground.posed(&pose).shuffled(&mut rng));
        let found = signed(&backends, &pose.apply_all(&points), SignMethod::Auto);
        assert!(
            found.iter().zip(&points).all(|(distance, at)| distance * at[2] > 0.0),
            "round {round}"
        );
        assert_eq!(
            (backends.surface.pieces().sheets, backends.surface.pieces().undefined),
            (1, None)
        );
    }
}

fn a_whole_sheet_follows_its_normals_but_at_its_border(device: Device) {
    let mut rng = Rng::with_seed(0);
    let scroll = Shape::patch([60, 6], |i, j| {
        let turn = f64::from(i) * 0.2;
        Vec3::new(
            (0.2 + 0.06 * turn) * turn.cos(),
            (0.2 + 0.06 * turn) * turn.sin(),
            f64::from(j) / 6.0,
        )
    });
    let terrain = Shape::terrain(12);
    let cracked = with_t_junctions(&terrain, &mut rng).shrunk(1e-6);
    for (shape, whole) in [(&scroll, &scroll), (&terrain, &terrain), (&cracked, &terrain)] {
        let whole = Backends::new(device, "whole", whole);
        let points = in_box(&mut rng, 3000, 1.0);
        let expected = whole.nearest(&points, search(SignMethod::Normal));
        let backends = Backends::new(device, "sheet", shape);
        let surface = &whole.surface;
        for sign in [SignMethod::Auto, SignMethod::Normal] {
            for (row, found) in signed(&backends, &points, sign).into_iter().enumerate() {
                let face = expected.face[row];
                let feature = surface.triangles[face as usize].closest(points[row].into()).feature;
                let is_free = surface.normals().is_on_boundary(face, feature);
                assert!(
                    is_free || (found - expected.distance[row]).abs() < 1e-6,
                    "{sign:?} at {:?}",
                    points[row]
                );
            }
        }
    }
}

fn solids_stand_on_a_sheet(device: Device) {
    let ground = Shape::patch([1; 2], |i, j| {
        Vec3::new(70.0 * f64::from(i) - 30.0, 70.0 * f64::from(j) - 30.0, 0.2)
    });
    let expected = [
        ([2.9, 5.0, 1.0], -0.1),
        ([1.0, 1.0, 0.3], -0.1),
        ([20.0, 20.0, 1.2], 1.0),
        ([20.0, 20.0, -0.8], -1.0),
    ];
    for solids in [assembly(), assembly().shrunk(1e-8)] {
        let scene = ground.clone().with(solids);
        let found = check(device, "scene", &scene, &expected);
        assert_eq!((found.solid, found.solids, found.sheets), (Some(false), Some(2), Some(1)));
        assert_eq!(
            Backends::new(device, "scene", &scene).contains(&expected.map(|row| row.0)),
            [true, true, false, false]
        );
    }
}

fn a_box_with_an_open_side_is_a_solid_unless_it_faces_inwards(device: Device) {
    let open = Shape::block([0.0; 3], [8.0, 6.0, 3.0])
        .without(|corners| corners.iter().all(|at| at.x == 0.0));
    let (inside, under) = ([4.0, 3.0, 1.0], [4.0, 3.0, -1.0]);
    let solid =
        check(device, "box", &open, &[(inside, -1.0), (under, 1.0), ([-2.0, 3.0, 1.5], 2.5)]);
    assert_eq!((solid.solid, solid.holes), (Some(true), Some(1)));
    let desk = Shape::block([6.0, 1.0, 0.5], [7.0, 2.0, 1.5]);
    let room = check(
        device,
        "room",
        &open.reversed().with(desk),
        &[(inside, 1.0), (under, -1.0), ([6.5, 1.5, 1.2], -0.3)],
    );
    assert_eq!((room.solids, room.sheets, room.inside_out), (Some(1), Some(1), false));
}

fn fragments_that_close_a_solid_between_them_are_one(device: Device) {
    let (ball, cube) = (Shape::sphere(8), Shape::cube(1));
    let halves = Shape::soup(ball.triangles().map(|corners| {
        let lift = 0.04f64.copysign(corners.iter().map(|at| at.z).sum());
        corners.map(|at| at + Vec3::AXES[2] * lift)
    }));
    let lid = Shape::soup(cube.triangles().map(|corners| {
        let is_lid = corners.iter().all(|at| at.z == 1.0);
        corners.map(|at| at + Vec3::AXES[2] * if is_lid { 0.1 } else { 0.0 })
    }));
    for (name, shape) in [("halves", halves), ("lid", lid), ("wide gaps", ball.shrunk(0.15))] {
        let backends = Backends::new(device, name, &shape);
        let points = in_box(&mut Rng::with_seed(0), 500, 1.5);
        assert_eq!(
            (backends.surface.pieces().solids, backends.surface.pieces().sheets),
            (1, 0),
            "{name}"
        );
        assert!(
            signed(&backends, &points, SignMethod::Auto)
                == signed(&backends, &points, SignMethod::Winding)
        );
    }
}

fn a_mesh_with_no_side_says_so(device: Device) {
    let mut rng = Rng::with_seed(0);
    let loose = Shape::soup((0..200).map(|_| [(); 3].map(|()| uniform(&mut rng))));
    let both_ways = Shape::terrain(6).with(Shape::terrain(6).reversed());
    for (shape, cause) in [
        (Shape::moebius_strip(), Undefined::OneSided),
        (Shape::moebius_strip().shrunk(1e-6), Undefined::OneSided),
        (loose, Undefined::Loose),
        (both_ways, Undefined::DoubleSided),
    ] {
        let [first, again] = [0, 1].map(|run| Backends::new(device, run, &shape));
        let points = in_box(&mut rng, 300, 2.5);
        assert_eq!(first.surface.pieces().undefined, Some(cause));
        assert!(
            signed(&first, &points, SignMethod::Auto) == signed(&again, &points, SignMethod::Auto)
        );
    }
}

fn damage_changes_no_sign_away_from_it(device: Device) {
    let hollow = Shape::sphere(10).with(Shape::torus(24, 8).placed(0.5, [0.0; 3]).reversed());
    let joined = Shape::cube(8).with(Shape::sphere(6).placed(0.6, [0.1, -0.1, 0.05]));
    let solids =
        [Shape::torus(50, 16), Shape::cube(10), hollow, joined, Shape::tube_through_itself()];
    let kinds = DAMAGES.iter().zip(0..);
    for (((name, damage), kind), round) in
        kinds.flat_map(|kind| (0..rounds()).map(move |round| (kind, round)))
    {
        let mut rng = Rng::with_seed(100 * round + kind);
        let whole = &solids[rng.usize(..solids.len())];
        let pose = Pose::of_round(round, &mut rng);
        let near = |_| {
            (whole.point_on(&mut rng) + uniform(&mut rng) * power_of_ten(&mut rng, -2.0, 0.6))
                .to_array()
        };
        let points: Vec<Point> = (0..300).map(near).collect();
        let expected =
            Backends::new(device, "whole", whole).reference_distances(&points, SignMethod::Winding);

        let Damaged { shape, damaged_balls } = damage(whole, &mut rng);
        let label = format!("{name} in round {round}");
        let backends = Backends::new(device, &label, &shape.posed(&pose).shuffled(&mut rng));
        let posed = pose.apply_all(&points);
        let found = signed(&backends, &posed, SignMethod::Auto);
        let inside = backends.contains(&posed);
        assert_eq!(
            (backends.surface.pieces().sheets, backends.surface.pieces().undefined),
            (0, None),
            "{label}"
        );
        let mut clear = 0;
        for (row, &point) in points.iter().enumerate() {
            assert_eq!(found[row] < 0.0, inside[row], "{label} at {point:?}");
            let is_clear =
                damaged_balls.iter().all(|&(middle, size)| (middle - point.into()).length() > size);
            if is_clear && expected[row].abs() > 0.005 {
                assert_eq!(found[row] < 0.0, expected[row] < 0.0, "{label} at {point:?}");
                clear += 1;
            }
        }
        assert!(clear > 50, "{label}: {clear}");
        if backends.surface.pieces().plainest() == SignMethod::Winding {
            assert!(found == backends.reference_distances(&posed, SignMethod::Winding), "{label}");
        }
    }
}

/// The reach of a face must end before the surface that spans a hole.
fn dense_points_about_holes_get_the_winding_sign_mostly_by_pseudonormals(device: Device) {
    for round in 0..rounds() {
        let mut rng = Rng::with_seed(round);
        let ball = Shape::sphere(24).without(|[a, ..]| a.z > 0.9 || rng.f64() < 0.002);
        let near = |_| {
            let way = uniform(&mut rng).unit_or_zero();
            (way * (1.0 + (rng.f64() - 0.5) * power_of_ten(&mut rng, -2.0, 0.0))).to_array()
        };
        let points: Vec<Point> = (0..30_000).map(near).collect();
        let pose = Pose::of_round(round, &mut rng);
        let backends = Backends::new(device, round, &ball.posed(&pose));
        let points = pose.apply_all(&points);
        let expected = backends.fastest_nearest(&points, search(SignMethod::Winding));
        backends.check_nearest(&points, search(SignMethod::Auto), &expected);
        let Signer::Sides(_, sides, _) = backends.surface.signer(SignMethod::Auto) else {
            panic!()
        };
        assert!(
            sides.faces.iter().filter(|side| side.solid_reach == 0).count() < sides.faces.len() / 5
        );
    }
}

tests! {
    DISTANCES:
        a_sharp_edge_keeps_its_side_across_a_gap_and_a_t_junction,
        a_stray_face_changes_nothing_beside_it,
        bodies_that_coincide_are_their_union_however_their_faces_are_cut,
        a_wall_between_two_cells_is_no_border_however_it_is_stored,
        a_double_sided_solid_has_an_inside_though_its_sides_differ,
        a_flipped_patch_of_a_thin_pipe_is_turned,
        cracked_faces_that_face_either_way_are_one_solid_however_thin,
        furniture_is_no_lid_for_the_door_of_a_room,
        under_a_solid_that_stands_on_a_sheet_is_below_the_sheet,
        a_reversed_body_is_a_cavity_only_if_it_is_within_another,
        a_shell_that_cuts_itself_is_found_and_gets_the_winding_sign,
        nested_fans_are_clean_unless_they_touch,
        ragged_ground_is_positive_above_and_negative_below,
        a_whole_sheet_follows_its_normals_but_at_its_border,
        a_box_with_an_open_side_is_a_solid_unless_it_faces_inwards,
        fragments_that_close_a_solid_between_them_are_one,
        a_mesh_with_no_side_says_so,
        dense_points_about_holes_get_the_winding_sign_mostly_by_pseudonormals;
    RAYS:
        what_is_stored_both_ways_counts_once_but_a_shared_wall_cancels,
        solids_stand_on_a_sheet,
        damage_changes_no_sign_away_from_it;
}
