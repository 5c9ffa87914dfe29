//! 3MF: placing, naming, slicers' volumes, limits and damage.

use std::io::{Cursor, Write};

use nearfield_io::{Error, Mesh};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::parts::{chosen, names};
use crate::scratch::{Scratch, area_vectors, assert_fails, cloud, mesh};

const SCHEMAS: &str = "http://schemas.microsoft.com/3dmanufacturing";
const ITEM: &str = "<item objectid='1'/>";

/// The root model is `3D/a b.model`.
fn package(root: &str, others: &[(&str, &str)]) -> Vec<u8> {
    let relationships = format!(
        "<Relationships><Relationship Target='/t.png' Type='thumbnail'/>\
         <Relationship Target='/3d/A%20b.model' Type='{SCHEMAS}/2013/01/3dmodel'/></Relationships>"
    );
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in
        [("_rels/.rels", &*relationships), ("3D/a b.model", root)].iter().chain(others)
    {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn model(attributes: &str, objects: &str, items: &str) -> String {
    format!(
        "<model xmlns='{SCHEMAS}/core/2015/02' xmlns:q='{SCHEMAS}/production/2015/06' \
         xmlns:b='{SCHEMAS}/beamlattice/2017/02' xmlns:p='urn:other' {attributes}>\
         <resources>{objects}</resources><build>{items}</build></model>"
    )
}

fn read(objects: &str, items: &str) -> Result<Mesh, Error> {
    mesh("a.3mf", package(&model("", objects, items), &[]))
}

/// An object of tetrahedra, each with its right angle at `[x; 3]`. A negative size turns one inside out.
fn tetrahedra(attributes: &str, shells: &[(f64, f64)]) -> String {
    let (mut vertices, mut triangles) = (String::new(), String::new());
    for (&(x, size), first) in shells.iter().zip((0..).step_by(4)) {
        let far = x + size.abs();
        for [x, y, z] in [[x, x, x], [far, x, x], [x, far, x], [x, x, far]] {
            vertices += &format!("<vertex x='{x}' y='{y}' z=' {z}'/>");
        }
        for face in [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]] {
            let [a, b, c] = face.map(|corner| first + corner);
            let (b, c) = if size < 0.0 { (c, b) } else { (b, c) };
            triangles += &format!("<triangle v1='{a}' v2='{b}' v3='{c}'/>");
        }
    }
    format!(
        "<object {attributes}><mesh><vertices>{vertices}</vertices><triangles>{triangles}</triangles></mesh></object>"
    )
}

fn tetrahedron(attributes: &str) -> String {
    tetrahedra(attributes, &[(0.0, 1.0)])
}

fn assembly(id: usize, components: &str) -> String {
    format!("<object id='{id}'><components>{components}</components></object>")
}

/// Six times the signed volume of each tetrahedron.
fn volumes(mesh: &Mesh) -> Vec<f64> {
    let cone = |(area, face): ([f64; 3], &[u32; 3])| {
        2.0 * (0..3).map(|axis| area[axis] * mesh.vertices[face[0] as usize][axis]).sum::<f64>()
    };
    let cones: Vec<_> = area_vectors(mesh).zip(&mesh.faces).map(cone).collect();
    cones.chunks(4).map(|shell| shell.iter().sum()).collect()
}

#[test]
fn the_build_places_components_of_any_model_in_millimetres() {
    let other = model("unit='meter'", &tetrahedron("id='1' name='A &amp; ü'"), ITEM);
    let objects = tetrahedron("id='1'")
        + &tetrahedron("id='3' name='never placed'")
        + &assembly(
            2,
            "<component objectid='1' p:path='/nothing' transform='-1 0 0 0 1 0 0 0 1 5 0 0'/>\
             <component objectid='1' q:path='/3D/b.model'/>",
        );
    let items = "<item objectid='2' transform='0 1 0 -1 0 0 0 0 1 0 0 7'/><p:item objectid='3'/>";
    let root = model("unit='centimeter' requiredextensions='q'", &objects, items);
    let file = package(&root, &[("3D/b.model", &other)]);
    let read = mesh("a.3MF", &file).unwrap();
    assert_eq!(names(&read), ["1", "A & ü"]);
    assert!(read.parts.are_bodies && read.warnings.is_empty());
    assert_eq!(read.vertices[..3], [[0.0, 50.0, 70.0], [0.0, 40.0, 70.0], [-10.0, 50.0, 70.0]]);
    assert_eq!(read.vertices[5], [0.0, 1000.0, 70.0]);
    assert_eq!(volumes(&read), [1e3, 1e9]);
    let points = cloud("a.3mf", &file).unwrap();
    assert_eq!(points.chunk.points, read.vertices);
    assert_eq!(points.metadata.units().unwrap().to_string(), "mm");
}

#[test]
fn objects_that_share_a_name_are_numbered() {
    let objects = tetrahedron("id='1' name='pin'") + &tetrahedron("id='2' name='pin:2'");
    let items = [ITEM, ITEM, "<item objectid='2'/>", ITEM].concat();
    let file = Scratch::holding("a.3mf", package(&model("", &objects, &items), &[]));
    assert_eq!(names(&chosen(&file, &[], &[]).unwrap()), ["pin:1", "pin:3", "pin:2", "pin:4"]);
    assert_eq!(names(&chosen(&file, &["pin"], &["pin:1"]).unwrap()), ["pin:3", "pin:4"]);
}

#[test]
fn a_mesh_without_a_name_of_its_own_takes_that_of_its_component() {
    for (own, owner, expected) in [
        ("", "arm (left)", "arm (left)"),
        ("name='hand'", "arm (left)", "hand"),
        ("name='body418'", "arm (left)(Default)Display State 1", "arm (left)"),
        ("name='body418'", "arm", "body418"),
    ] {
        let outer = assembly(1, "<component objectid='2'/>");
        let outer = outer.replace("<object ", &format!("<object name='{owner}' "));
        let objects = tetrahedron(&format!("id='2' {own}")) + &outer;
        assert_eq!(names(&read(&objects, ITEM).unwrap()), [expected]);
    }
}

#[test]
fn what_only_stands_in_for_slices_is_refused() {
    let sliced = |resolution: &str, shells: usize| {
        let own =
            format!("id='1' xmlns:s='{SCHEMAS}/slice/2015/07' s:slicestackid='2' {resolution}");
        read(&tetrahedra(&own, &vec![(0.0, 1.0); shells]), ITEM)
    };
    assert_fails(sliced("", 3), "needs the slice extension");
    assert_fails(sliced("s:meshresolution='lowres'", 4), "needs the slice extension");
    assert_eq!(sliced("", 4).unwrap().faces.len(), 16);
    assert_eq!(sliced("s:meshresolution='fullres'", 3).unwrap().faces.len(), 12);
}

#[test]
fn coordinates_keep_float64() {
    let far = 5_400_000.123_456_789;
    assert_eq!(read(&tetrahedra("id='1'", &[(far, 1.0)]), ITEM).unwrap().vertices[0], [far; 3]);
}

#[test]
fn each_body_faces_outwards_and_its_voids_inwards() {
    let both = format!("{ITEM}<item objectid='2'/>");
    let nested = tetrahedra("id='1'", &[(0.0, 8.0)]) + &tetrahedra("id='2'", &[(1.0, -2.0)]);
    assert_eq!(volumes(&read(&nested, &both).unwrap()), [512.0, 8.0]);
    for (shells, expected) in [
        ([(0.0, 8.0), (1.0, -2.0)], [512.0, -8.0]),
        ([(0.0, -8.0), (1.0, 2.0)], [512.0, -8.0]),
        ([(0.0, 8.0), (1.0, 2.0)], [512.0, 8.0]),
        ([(0.0, 8.0), (9.0, -2.0)], [512.0, 8.0]),
    ] {
        assert_eq!(volumes(&read(&tetrahedra("id='1'", &shells), ITEM).unwrap()), expected);
    }
    let one_turned = tetrahedron("id='1'").replace("v2='2' v3='3'", "v2='3' v3='2'");
    assert_eq!(volumes(&read(&one_turned, ITEM).unwrap()), [1.0]);
}

#[test]
fn supports_are_read_only_if_asked_for() {
    let objects = tetrahedron("id='1' name='a'") + &tetrahedron("id='2' name='b' type='support'");
    let root = model("", &objects, &format!("{ITEM}<item objectid='2'/>"));
    let file = Scratch::holding("a.3mf", package(&root, &[]));
    let plain = chosen(&file, &[], &[]).unwrap();
    assert_eq!(names(&plain), ["a"]);
    assert!(plain.warnings[0].contains("1 object, such as \"b\" of the type \"support\""));
    assert_eq!(names(&chosen(&file, &["*", "support"], &[]).unwrap()), ["a", "b"]);
    assert_eq!(names(&chosen(&file, &["B"], &[]).unwrap()), ["b"]);
    assert!(chosen(&file, &[], &["b"]).unwrap().warnings.is_empty());
    assert_fails(chosen(&file, &["c"], &[]), "no part has the name");
}

#[test]
fn the_modifiers_of_slicers_are_no_material_and_negative_volumes_stop_the_job() {
    let prusa = |kind: &str| {
        let settings = format!(
            "<config><object id='1'><metadata key='name' value='body'/><volume firstid='0' lastid='3'>\
             <metadata key='name' value='hole'/><metadata key='volume_type' value='{kind}'/></volume>\
             <volume firstid='4' lastid='7'/></object></config>"
        );
        let root = model("", &tetrahedra("id='1'", &[(0.0, 1.0), (0.0, 2.0)]), ITEM);
        Scratch::holding("a.3mf", package(&root, &[("Metadata/Slic3r_PE_model.config", &settings)]))
    };
    let bambu = |kind: &str| {
        let settings = format!(
            "<config><object id='1'><part id='2' subtype='{kind}'><metadata key='name' value='hole'/></part>\
             <part id='2' subtype='normal_part'><metadata key='name' value='body'/></part></object></config>"
        );
        let components = "<component objectid='2'/><component objectid='2' transform='2 0 0 0 2 0 0 0 2 0 0 0'/>";
        let root = model("", &(tetrahedron("id='2'") + &assembly(1, components)), ITEM);
        Scratch::holding("a.3mf", package(&root, &[("Metadata/model_settings.config", &settings)]))
    };
    let is_body = |read: Mesh| {
        names(&read) == ["body"] && volumes(&read) == [8.0] && read.vertices.len() == 4
    };
    for file in [prusa("ParameterModifier"), bambu("support_blocker")] {
        assert!(is_body(chosen(&file, &[], &[]).unwrap()));
    }
    for file in [prusa("NegativeVolume"), bambu("negative_part")] {
        assert_fails(chosen(&file, &["body"], &[]), "negative volume \"hole\" is not cut out");
        assert!(is_body(chosen(&file, &[], &["hole"]).unwrap()));
        assert!(is_body(chosen(&file, &[], &["negative volume"]).unwrap()));
    }
}

#[test]
fn extensions_that_change_shapes_are_refused_by_name() {
    for (prefix, name) in
        [("b", "the beam lattice extension"), ("p", "the extension \"urn:other\"")]
    {
        let root = model(&format!("requiredextensions='q {prefix}'"), &tetrahedron("id='1'"), ITEM);
        assert_fails(mesh("a.3mf", package(&root, &[])), &format!("the file requires {name}"));
    }
    let lattice = tetrahedron("id='1'").replace("</mesh>", "<b:beamlattice/></mesh>");
    assert_fails(read(&lattice, ITEM), "the shape of \"1\" needs the beam lattice extension");
}

#[test]
fn nesting_instancing_and_unpacking_have_limits() {
    let tower = |levels: usize, copies: usize| {
        let level =
            |id: usize| assembly(id, &format!("<component objectid='{}'/>", id + 1).repeat(copies));
        String::from_iter((1..=levels).map(level)) + &tetrahedron(&format!("id='{}'", levels + 1))
    };
    assert_eq!(read(&tower(64, 1), ITEM).unwrap().faces.len(), 4);
    assert_fails(read(&tower(65, 1), ITEM), "nested over 64 deep");
    assert_fails(
        read(&tower(65, 1), &format!("<item objectid='30'/>{ITEM}")),
        "nested over 64 deep",
    );
    assert_fails(read(&tower(60, 10), ITEM), "over 1000000 objects, which is the limit");
    let heavy = tetrahedra("id='6'", &[(0.0, 1.0); 30]);
    let heavy = tower(5, 10).replace(&tetrahedron("id='6'"), &heavy);
    assert_fails(read(&heavy, ITEM), "triangles, which is the limit for a file of its size");
    assert_fails(read(&assembly(1, "<component objectid='1'/>"), ITEM), "object 1 contains itself");
    assert_fails(read(&"<a>".repeat(100), ITEM), "the XML is nested over 64 deep");
    assert_fails(read(&" ".repeat(17 << 20), ITEM), "over 16 MiB long");

    let file = package(&model("", &tetrahedron("id='1'"), ITEM), &[]);
    let size = file.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap() + 24;
    for (declared, expected) in [(1u32 << 30, "unpacks to 1073741824 bytes"), (100, "the member")] {
        let mut file = file.clone();
        file[size..size + 4].copy_from_slice(&declared.to_le_bytes());
        assert_fails(mesh("a.3mf", file), expected);
    }
}

#[test]
fn faults_name_their_place() {
    let root = model("", &tetrahedron("id='1'"), ITEM);
    let at = root.find("<vertex x='1'").unwrap();
    for (from, to, expected) in [
        (
            "x='1'",
            "x='1,5'",
            &*format!("byte {at} of the member \"/3d/A%20b.model\": the element vertex"),
        ),
        ("x='1'", "x='nan'", "the invalid x \"nan\""),
        ("v3='3'", "v3='4'", "a triangle uses vertex 4, but there are 4"),
        ("objectid='1'", "objectid='2'", "object 2 is used, but not defined"),
        ("objectid='1'", "objectid='1' q:path='/b'", "the archive lacks the member \"/b\""),
        ("objectid='1'", "objectid='1' transform='1 0 0'", "the invalid transform"),
        ("<model", "<model unit='ell'", "the invalid unit \"ell\""),
        ("<model", "<!DOCTYPE a><model", "3MF allows no DTD"),
        ("</build></model>", "", "the XML is cut short"),
        (ITEM, "", "the build places no object"),
    ] {
        assert_fails(mesh("a.3mf", package(&root.replace(from, to), &[])), expected);
    }
}

#[test]
fn a_cut_or_corrupt_file_never_gives_another_shape() {
    let file = package(&model("", &tetrahedron("id='1'"), ITEM), &[]);
    let whole = mesh("a.3mf", &file).unwrap();
    for at in 0..file.len() {
        assert_eq!(mesh("a.3mf", &file[..at]).unwrap_err().to_string().lines().count(), 1);
        let mut damaged = file.clone();
        damaged[at] ^= 0x11;
        match mesh("a.3mf", damaged) {
            Ok(read) => assert_eq!(read, whole),
            Err(error) => assert_eq!(error.to_string().lines().count(), 1),
        }
    }
}
