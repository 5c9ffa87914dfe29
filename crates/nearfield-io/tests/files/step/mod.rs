//! STEP: units, assemblies, names, voids, limits and damage.

mod file;
mod surfaces;

use std::io::{Cursor, Write};

use nearfield_io::Mesh;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::parts::{chosen, extents, names};
use crate::scratch::{Scratch, assert_fails, cloud, mesh};
use file::{File, MILLIMETRE, X, Z};

fn read(text: impl AsRef<[u8]>) -> Mesh {
    mesh("a.step", text).unwrap()
}

fn cube() -> String {
    let mut file = File::default();
    let cube = file.cube("", 2.0);
    file.with_part(&[&cube])
}

/// Each part is a cube with this least corner and side.
#[track_caller]
fn assert_cubes(mesh: &Mesh, expected: &[([f64; 3], f64)]) {
    assert_eq!(mesh.parts.list.len(), expected.len());
    for (found, &(low, side)) in extents(mesh).iter().zip(expected) {
        assert!(found.misses([low, low.map(|it| it + side)]) < 1e-9, "{found:?}");
        assert!((found.volume / side.powi(3) - 1.0).abs() < 1e-9, "{found:?}");
    }
}

#[test]
fn every_unit_gives_millimetres() {
    let mut file = File::default();
    let inch = file.inch();
    for unit in [MILLIMETRE, "SI_UNIT($,.METRE.)", "SI_UNIT(.CENTI.,.METRE.)", &inch] {
        let cube = file.cube("", 2.0);
        file.product("cube", &[&cube], unit);
    }
    let model = read(file.text());
    assert_cubes(&model, &[2.0, 2000.0, 20.0, 50.8].map(|side| ([0.0; 3], side)));
    assert!(model.parts.are_bodies && model.warnings.is_empty());
    let points = cloud("a.stp", file.text()).unwrap();
    assert_eq!(points.chunk.points, model.vertices);
    assert_eq!(points.metadata.units().unwrap().to_string(), "mm");

    let unknown = cube().replace(MILLIMETRE, "CONTEXT_DEPENDENT_UNIT('cubit')");
    assert_fails(mesh("a.step", unknown), "a unit of length of unknown size");
}

#[test]
fn an_assembly_places_each_instance_in_the_unit_of_its_parent() {
    let mut file = File::default();
    let (cube, inch) = (file.cube("Fillet3", 1.0), file.inch());
    let cube = file.product("cube", &[&cube], &inch);
    let pair = file.product("pair", &[], "SI_UNIT($,.METRE.)");
    for x in [1.0, 2.0] {
        let frame = file.frame([x, 0.0, 0.0], Z, X);
        file.place(&cube, &pair, &frame);
    }
    let top = file.product("top", &[], MILLIMETRE);
    let turned = file.frame([0.0, 0.0, 7.0], Z, [0.0, 1.0, 0.0]);
    file.place(&pair, &top, &turned);
    let below = file.level(-100.0);
    file.place(&cube, &top, &below);

    let scratch = Scratch::holding("a.step", file.text());
    let model = chosen(&scratch, &[], &[]).unwrap();
    assert_eq!(names(&model), ["cube:1", "cube:2", "cube:3"]);
    let cubes =
        [[-25.4, 1000.0, 7.0], [-25.4, 2000.0, 7.0], [0.0, 0.0, -100.0]].map(|at| (at, 25.4));
    assert_cubes(&model, &cubes);
    assert_cubes(&chosen(&scratch, &["pair"], &[]).unwrap(), &cubes[..2]);
    assert_cubes(&chosen(&scratch, &[], &["PAIR"]).unwrap(), &cubes[2..]);
}

/// A cube of one inch at the heights 10, 20..., in occurrences of these names.
fn stack(occurrences: &[&str]) -> String {
    let mut file = File::default();
    let (cube, inch) = (file.cube("", 1.0), file.inch());
    let (cube, top) = (file.product("cube", &[&cube], &inch), file.product("top", &[], MILLIMETRE));
    for level in 1..=occurrences.len() {
        let frame = file.level(10.0 * level as f64);
        file.place(&cube, &top, &frame);
    }
    occurrences.iter().fold(file.text(), |text, name| {
        text.replacen("OCCURRENCE('',''", &format!("OCCURRENCE('7','{name}'"), 1)
    })
}

#[test]
fn instances_have_distinct_names_whichever_are_chosen() {
    for (occurrences, expected) in [
        (&["left"][..], &["cube"][..]),
        (&["cube:7", "left", "J1"], &["cube:7", "left", "J1"]),
        (&["NAUO1", "=>[0:1:1:3]", "cube"], &["cube:1", "cube:2", "cube:3"]),
        (&["", "cube:1", "twin", "twin"], &["cube:2", "cube:1", "cube:3", "cube:4"]),
        (&["cube:2", "cube:2"], &["cube:1", "cube:2"]),
    ] {
        let file = Scratch::holding("a.step", stack(occurrences));
        assert_eq!(names(&chosen(&file, &["cube"], &[]).unwrap()), expected);
        for (level, name) in (1..).zip(expected) {
            let one = chosen(&file, &[name], &[]).unwrap();
            assert_eq!(names(&one), [*name]);
            assert_cubes(&one, &[([0.0, 0.0, 10.0 * f64::from(level)], 25.4)]);
        }
    }
    let file = Scratch::holding("a.step", stack(&["", "", ""]));
    assert_eq!(names(&chosen(&file, &[], &["cube:2"]).unwrap()), ["cube:1", "cube:3"]);
    let file = Scratch::holding("a.step", stack(&["left"]));
    assert_eq!(names(&chosen(&file, &["left"], &[]).unwrap()), ["cube"]);
}

#[test]
fn a_misspelt_type_is_refused_or_changes_nothing() {
    let mut file = File::default();
    let (faces, origin) = (file.cube_faces(0.0, 1.0), file.level(0.0));
    let shell = file.shell(&faces);
    let surfaces = file.add(format!("SHELL_BASED_SURFACE_MODEL('',({shell}))"));
    let shape = file.shape(&[&surfaces], MILLIMETRE);
    let map = file.add(format!("REPRESENTATION_MAP({origin},{shape})"));
    let items = [5.0, 9.0].map(|height| {
        let frame = file.level(height);
        file.add(format!("MAPPED_ITEM('',{map},{frame})"))
    });
    let mapped = file.with_part(&items.each_ref().map(String::as_str));
    let sorted = |mut mesh: Mesh| {
        mesh.vertices.sort_by(|a, b| a.partial_cmp(b).unwrap());
        mesh.vertices
    };
    for text in [stack(&["a"]), stack(&["a", "b"]), mapped] {
        let clean = sorted(read(&text));
        let ends = text.match_indices('(').map(|(at, _)| at);
        for end in ends.filter(|&at| text.as_bytes()[at - 1].is_ascii_uppercase()) {
            let damaged = format!("{}X{}", &text[..end - 1], &text[end..]);
            let line = damaged[..end].lines().last().unwrap();
            match mesh("a.step", &damaged) {
                Ok(found) => assert_eq!(sorted(found), clean, "{line}"),
                Err(error) => assert!(error.to_string().contains(": line "), "{line}: {error}"),
            }
        }
    }
}

#[test]
fn a_surface_model_that_no_product_holds_is_named() {
    let mut file = File::default();
    let (faces, cube) = (file.cube_faces(0.0, 1.0), file.cube("", 1.0));
    let shell = file.shell(&faces);
    file.add(format!("SHELL_BASED_SURFACE_MODEL('lid',({shell}))"));
    let model = read(file.with_part(&[&cube]));
    assert!(matches!(&model.warnings[..], [only] if only.contains("lid")), "{:?}", model.warnings);
}

#[test]
fn a_mapped_item_may_mirror_and_scale() {
    let mut file = File::default();
    let (cube, origin) = (file.cube("block", 1.0), file.level(0.0));
    let shape = file.shape(&[&cube, &origin], MILLIMETRE);
    let map = file.add(format!("REPRESENTATION_MAP({origin},{shape})"));
    let [x, y, z] = [X, [0.0, -1.0, 0.0], Z].map(|axis| file.direction(axis));
    let at = file.point([5.0, 0.0, 0.0]);
    let mirror =
        file.add(format!("CARTESIAN_TRANSFORMATION_OPERATOR_3D('','','',{x},{y},{at},3.,{z})"));
    let item = file.add(format!("MAPPED_ITEM('',{map},{mirror})"));
    assert_cubes(&read(file.with_part(&[&item])), &[([5.0, -3.0, 0.0], 3.0)]);
}

#[test]
fn names_are_decoded_and_several_solids_keep_their_own() {
    let mut file = File::default();
    let written =
        [r"Geh\X2\00E4\X0\use \X2\87BA6813\X0\", r"\X\E9 \S\d it''s", r"C:\X2\parts", "NONE"];
    let solids = written.map(|name| file.cube(name, 1.0));
    let text = file.with_part(&solids.each_ref().map(String::as_str));
    assert_eq!(names(&read(text)), ["Gehäuse 螺栓", "é ä it's", r"C:\X2\parts", "part"]);
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let text = cube().replace("'part'", "'für'");
    let wrapped: Vec<_> = text.chars().filter(|&it| it != '\n').collect();
    let wrapped = Vec::from_iter(wrapped.chunks(72).map(String::from_iter)).join("\r\n");
    let utf16 = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    let clean = read(&text);
    for (name, saved) in [
        ("a.STP", text.replace('\n', "\r").into_bytes()),
        ("a.p21", format!("\u{feff}/* it's; */\n{}", text.to_lowercase()).into_bytes()),
        ("a.step", wrapped.into_bytes()),
        ("a.step", text.chars().map(|latin| latin as u8).collect()),
        ("a.step", utf16.collect()),
        ("a.stpZ", zipped(&["a.stp"], &text)),
    ] {
        let found = mesh(name, saved).unwrap();
        assert_eq!((&found.vertices, names(&found)), (&clean.vertices, vec!["für"]));
    }
}

fn zipped(members: &[&str], text: &str) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for name in members {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_void_is_hollow_whichever_way_the_shells_face() {
    for case in 0..8 {
        let mut file = File::default();
        let [outer, void] = [(1, 0.0, 3.0), (2, 1.0, 2.0)].map(|(bit, low, high)| {
            let faces = if case & bit == 0 {
                file.cube_faces(low, high)
            } else {
                file.cube_faces(high, low)
            };
            file.shell(&faces)
        });
        let void =
            file.add(format!("ORIENTED_CLOSED_SHELL('',*,{void},.{}.)", ["F", "T"][case / 4]));
        let solid = file.add(format!("BREP_WITH_VOIDS('',{outer},({void}))"));
        let volume = extents(&read(file.with_part(&[&solid])))[0].volume;
        assert!((volume - 26.0).abs() < 1e-9, "case {case}: {volume}");
    }
}

#[test]
fn a_void_outside_its_solid_is_a_further_lump() {
    let mut file = File::default();
    let [outer, lump] =
        [file.cube_faces(0.0, 3.0), file.cube_faces(6.0, 4.0)].map(|it| file.shell(&it));
    let solid = file.add(format!("BREP_WITH_VOIDS('',{outer},({lump}))"));
    assert!((extents(&read(file.with_part(&[&solid])))[0].volume - 35.0).abs() < 1e-9);
}

#[test]
fn a_bad_solid_is_named_and_stops_the_job_unless_it_is_left_out() {
    type Maker = fn(&mut File) -> String;
    let cases: [(Maker, &str); 5] = [
        (
            |file| {
                let faces = file.cube_faces(0.0, 1.0);
                file.solid("", &faces[1..])
            },
            "its shell does not close",
        ),
        (|file| file.drum("BLEND_SURFACE('')", [1.0; 2], 1.0), "BLEND_SURFACE, which is not read"),
        (
            |file| {
                let wall = format!("CYLINDRICAL_SURFACE('',{},2.)", file.level(0.0));
                file.drum(&wall, [1.0; 2], 1.0)
            },
            "edges 1.000 mm off its surface",
        ),
        (|file| file.add("MANIFOLD_SOLID_BREP('',#999)"), "#999 is used, but not defined"),
        (
            |file| file.add("EXTRUDED_AREA_SOLID('',$,$,1.)"),
            "EXTRUDED_AREA_SOLID, which is not read",
        ),
    ];
    for (make, cause) in cases {
        let mut file = File::default();
        let (good, bad) = (file.cube("", 1.0), make(&mut file));
        file.product("good", &[&good], MILLIMETRE);
        file.product("bad", &[&bad], MILLIMETRE);
        let scratch = Scratch::holding("a.step", file.text());
        for expected in [": line ", "the part \"bad\" cannot be read", cause, "skip_parts"] {
            assert_fails(chosen(&scratch, &[], &[]), expected);
        }
        assert_eq!(names(&chosen(&scratch, &[], &["bad"]).unwrap()), ["good"]);
    }
}

#[test]
fn open_shells_are_a_part_of_a_surface_model_and_a_warning_beside_a_solid() {
    for has_solid in [false, true] {
        let mut file = File::default();
        let faces = file.cube_faces(0.0, 1.0);
        let shell = file.add(format!("OPEN_SHELL('',({}))", faces[..2].join(",")));
        let closed = file.shell(&faces);
        let mut items = vec![file.add(format!("SHELL_BASED_SURFACE_MODEL('',({shell},{closed}))"))];
        items.extend(has_solid.then(|| file.cube("", 1.0)));
        let model = read(file.with_part(&Vec::from_iter(items.iter().map(String::as_str))));
        let expected = if has_solid { (24, 1) } else { (16, 0) };
        assert_eq!((model.faces.len(), model.warnings.len()), expected);
    }
}

#[test]
fn tessellated_geometry_is_taken_as_it_is() {
    let mut file = File::default();
    let points = file.add("COORDINATES_LIST('',4,((0.,0.,0.),(6.,0.,0.),(0.,1.,0.),(0.,0.,1.)))");
    let list = file.add(format!("TRIANGULATED_FACE('',{points},3,(),$,(1,3,2),((1,2,3)))"));
    let fan =
        file.add(format!("COMPLEX_TRIANGULATED_FACE('',{points},4,(),$,(),(),((4,1,2,3,1)))"));
    let solid = file.add(format!("TESSELLATED_SOLID('',({list},{fan}),$)"));
    let model = read(file.with_part(&[&solid]));
    assert_eq!((model.faces.len(), extents(&model)[0].volume, model.tessellation), (4, 1.0, None));
}

#[test]
fn a_cut_or_corrupt_file_gets_its_line() {
    let text = cube();
    for length in (20..text.find("ENDSEC;\nEND").unwrap()).step_by(7) {
        let line = text[..length].trim_end().lines().count();
        assert_fails(
            mesh("a.step", &text[..length]),
            &format!("line {line}: the file is cut short"),
        );
    }
    for (from, to, expected) in [
        ("#3=", "#3", "line 8: expected '='"),
        ("#3=", "#2=", "line 8: #2 defined twice"),
        ("#3=CARTESIAN_POINT('',(0.0", "#3=CARTESIAN_POINT('',(1e999", "line 8: the part"),
        ("#3=CARTESIAN_POINT", "#3=DIRECTION", "#3 is a DIRECTION, not a CARTESIAN_POINT"),
    ] {
        assert_fails(mesh("a.step", text.replace(from, to)), expected);
    }
    assert_fails(mesh("a.step", File::default().text()), "no solids and no faces");
    let archive = zipped(&["a.stp"], &text);
    assert_fails(mesh("a.stpz", &archive[..archive.len() / 2]), "cut short or damaged");
}

/// Assemblies that each hold the next `copies` times, down to a cube.
fn nested(levels: usize, copies: usize) -> String {
    let mut file = File::default();
    let (cube, frame) = (file.cube("", 1.0), file.level(1.0));
    let mut child = file.product("cube", &[&cube], MILLIMETRE);
    for _ in 0..levels {
        let parent = file.product("level", &[], MILLIMETRE);
        (0..copies).for_each(|_| file.place(&child, &parent, &frame));
        child = parent;
    }
    file.text()
}

#[test]
fn nesting_instancing_and_archives_have_limits() {
    assert_cubes(&read(nested(64, 1)), &[([0.0, 0.0, 64.0], 1.0)]);
    assert_fails(mesh("a.step", nested(65, 1)), "nest over 64 deep");
    assert_fails(mesh("a.step", nested(60, 2)), "over 1000000 placed solids");

    let mut file = File::default();
    let (cube, frame) = (file.cube("", 1.0), file.level(0.0));
    let product = file.product("loop", &[&cube], MILLIMETRE);
    file.place(&product, &product, &frame);
    assert_fails(mesh("a.step", file.text()), "an assembly that holds itself");

    let lists = self::cube().replace("(0.0,0.0,0.0)", &"(".repeat(100_000));
    assert_fails(mesh("a.step", lists), "line 6: lists nested too deeply");
    let padded = self::cube() + &" ".repeat(4 << 20);
    assert_fails(mesh("a.stpz", zipped(&["a.stp"], &padded)), "over 200 times its size");
    assert_fails(mesh("a.stpz", zipped(&["a.stp", "b.stp"], &self::cube())), "holds 2 STEP files");
}
