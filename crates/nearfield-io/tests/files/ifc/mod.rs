//! IFC, from files that are written here.

mod damage;
mod elements;
mod shapes;

use std::collections::HashMap;

use nearfield_io::{Error, Mesh, ModelOptions, read_mesh_with};

use crate::scratch::{Scratch, area_vectors};

const METRES: &str = "[SiUnit(*,.LENGTHUNIT.,$,.METRE.)]";

/// A file of these records. A record in square brackets is added to the file and referred to, and
/// `<1,2,3>` and `{0,0,1}` stand for a point and a direction. `records` start on line 3.
fn file(units: &str, records: &str) -> String {
    let nested =
        format!("{records}\n#900=IFCPROJECT('p',$,$,$,$,$,$,$,[UnitAssignment(({units}))]);\n");
    let spellings = [("<", "[CartesianPoint(("), (">", "))]"), ("{", "[Direction(("), ("}", "))]")];
    let nested = spellings.iter().fold(nested, |text, (short, long)| text.replace(short, long));
    let (mut open, mut added) = (vec![String::new()], Vec::new());
    for character in nested.chars() {
        match character {
            '[' => open.push(String::new()),
            ']' => {
                let (id, record) = (1000 + added.len(), open.pop().unwrap());
                let (name, values) = record.split_once('(').unwrap();
                added.push(format!("#{id}=IFC{}({values};\n", name.to_uppercase()));
                *open.last_mut().unwrap() += &format!("#{id}");
            }
            other => open.last_mut().unwrap().push(other),
        }
    }
    let header = "ISO-10303-21;HEADER;FILE_SCHEMA(('IFC4'));ENDSEC;\nDATA;\n";
    format!("{header}{}{}ENDSEC;\nEND-ISO-10303-21;\n", open[0], added.concat())
}

fn body(items: &str) -> String {
    format!("[ShapeRepresentation($,'Body',$,({items}))]")
}

/// A product on one line, whose GUID is `g` and its number.
fn product(id: u32, kind: &str, place: &str, items: &str) -> String {
    let (kind, shape) = (kind.to_uppercase(), body(items));
    format!(
        "#{id}=IFC{kind}('g{id}',$,'n{id}',$,$,{place},[ProductDefinitionShape($,$,({shape}))]);\n"
    )
}

fn at(point: &str) -> String {
    format!("[Axis2Placement3D(<{point}>,$,$)]")
}

fn block(corner: &str, size: &str) -> String {
    format!("[Block({},{size})]", at(corner))
}

fn extruded(profile: &str, depth: f64) -> String {
    format!("[ExtrudedAreaSolid({profile},$,{{0,0,1}},{depth:?})]")
}

fn read(text: &str, tessellation: Option<f64>) -> Result<Mesh, Error> {
    let mut options = ModelOptions::default();
    options.tessellation = tessellation;
    read_mesh_with(&Scratch::holding("a.ifc", text).path, &options)
}

/// A model in metres of one wall with these items.
fn wall(items: &str, tessellation: Option<f64>) -> Result<Mesh, Error> {
    read(&file(METRES, &product(1, "Wall", "$", items)), tessellation)
}

/// It also checks that the mesh is closed.
#[track_caller]
fn volume(mesh: &Mesh) -> f64 {
    let mut edges: HashMap<[u32; 2], i32> = HashMap::new();
    for [a, b] in mesh.faces.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]) {
        *edges.entry([a.min(b), a.max(b)]).or_default() += if a < b { 1 } else { -1 };
    }
    assert!(edges.values().all(|&surplus| surplus == 0), "the mesh is open");
    let height =
        |face: &[u32; 3]| face.iter().map(|&at| mesh.vertices[at as usize][2]).sum::<f64>();
    area_vectors(mesh).zip(&mesh.faces).map(|(area, face)| area[2] * height(face) / 3.0).sum()
}

fn bounds(mesh: &Mesh) -> [[f64; 3]; 2] {
    [f64::min, f64::max].map(|end| {
        [0, 1, 2].map(|axis| mesh.vertices.iter().map(|it| it[axis]).reduce(end).unwrap())
    })
}

#[track_caller]
fn assert_volume(mesh: Result<Mesh, Error>, expected: f64, share: f64) {
    let found = volume(&mesh.unwrap());
    assert!((found / expected - 1.0).abs() <= share, "{found} is not {expected}");
}
