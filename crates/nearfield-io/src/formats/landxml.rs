//! The surfaces of LandXML 1.0 to 2.0, each as a part: points with northing before easting, and
//! triangles or quadrilaterals that name them.

use foldhash::HashMap;
use nearfield_core::runtime::shortage::grow;

use super::xml::{self, Node};
use super::{Head, MeshReader, OpenCloud, model};
use crate::token::Words;
use crate::{
    Crs, Fault, Input, Mesh, MeshBuilder, Metadata, Part, Place, Result, Unit, excerpt, parts,
};

pub(super) const MESH: MeshReader = MeshReader { has_faces: |_| Ok(true), read_mesh };
const METRES_PER_MILE: f64 = 1609.344;

pub(super) fn recognises(head: &Head) -> bool {
    let is_root = |at: usize| matches!(head.bytes[..at].last(), Some(b'<' | b':'));
    head.bytes.trim_ascii_start().starts_with(b"<")
        && memchr::memmem::find_iter(head.bytes, b"LandXML").any(is_root)
}

pub(super) fn open(mut input: Input) -> Result<OpenCloud> {
    let mut header = Header::default();
    xml::visit(&xml::text_of(&mut input)?, &["Surfaces"], |node| header.take(node))?;
    let metadata = Metadata { crs: header.crs(), ..Metadata::default() };
    Ok(model::open(input.rewind()?, metadata, read_mesh))
}

fn read_mesh(mut input: Input) -> Result<Mesh> {
    let document = xml::text_of(&mut input)?;
    drop(input);
    let (mut header, mut surfaces) = (Header::default(), Surfaces::default());
    xml::visit(&document, &["SourceData"], |node| {
        header.take(node)?;
        surfaces.take(node)
    })?;
    drop(document);
    if !surfaces.has_faces {
        return Err(Fault::content(
            "the LandXML file has no surface with visible faces; export its points and faces",
        ));
    }
    let mut mesh = surfaces.mesh.finish()?;
    // The corners of invisible faces may lie far outside the surface.
    parts::drop_unused(&mut mesh.vertices, &mut mesh.faces)?;
    Ok(Mesh { crs: header.crs(), ..mesh })
}

#[derive(Default)]
struct Header {
    system: Option<Crs>,
    linear_unit: Option<Unit>,
    elevation_unit: Option<Unit>,
}

impl Header {
    fn take(&mut self, node: &Node) -> Result<()> {
        match node.path {
            [_, "Units", "Metric" | "Imperial"] => {
                self.linear_unit = unit(node, "linearUnit")?;
                self.elevation_unit = unit(node, "elevationUnit")?;
            }
            [_, "CoordinateSystem"] => {
                let code = node.attribute("epsgCode").and_then(|code| Crs::new(&code));
                let code = code.and_then(|crs| crs.epsg().map(|code| format!("EPSG:{code}")));
                let wkt = || node.attribute("ogcWktCode").map(String::from);
                self.system = code.or_else(wkt).and_then(|text| Crs::new(&text));
            }
            _ => {}
        }
        Ok(())
    }

    /// The schema gives heights in metres by default, but programs write them in the linear unit.
    fn crs(&self) -> Option<Crs> {
        let declared = self.system.as_ref().and_then(Crs::units).map(|units| units.horizontal);
        let linear = self.linear_unit.map(|unit| unit.or_survey_foot(declared));
        let heights = self.elevation_unit.map(|unit| unit.or_survey_foot(linear)).or(linear);
        Crs::in_units(self.system.clone(), linear, heights)
    }
}

fn unit(node: &Node, attribute: &str) -> Result<Option<Unit>> {
    let Some(name) = node.attribute(attribute) else { return Ok(None) };
    let mile = || Unit::from_metres(METRES_PER_MILE).filter(|_| name.starts_with("mile"));
    let unknown = || Fault::content(format!("the {attribute} {} is not known", excerpt(&*name)));
    Unit::named(&name).or_else(mile).map(Some).ok_or_else(unknown)
}

#[derive(Default)]
struct Surfaces {
    mesh: MeshBuilder,
    has_faces: bool,
    /// The file's `CgPoint`s, to which a surface's points may refer.
    named_points: HashMap<String, [f64; 3]>,
    /// Of the surface that is being read: its points, their rows by id, and its faces.
    points: Vec<[f64; 3]>,
    rows: HashMap<u64, u32>,
    faces: Vec<([u32; 4], usize)>,
}

impl Surfaces {
    fn take(&mut self, node: &Node) -> Result<()> {
        match node.path {
            [.., "CgPoint"] => {
                if let (Some(name), Ok(point)) = (node.attribute("name"), point(node.text)) {
                    self.named_points.insert(name.into(), point);
                }
                Ok(())
            }
            [.., "Definition", "Pnts", "P"] => self.add_point(node),
            [.., "Definition", "Faces", "F"] => self.add_face(node),
            [.., "Surfaces", "Surface"] => self.end_surface(node),
            _ => Ok(()),
        }
    }

    fn add_point(&mut self, node: &Node) -> Result<()> {
        let id = node.attribute("id").ok_or_else(|| Fault::content("a point has no id"))?;
        let named = node.attribute("pntRef").filter(|_| node.text.is_empty());
        let named = named.and_then(|name| self.named_points.get(&*name).copied());
        let point = named.map_or_else(|| point(node.text), Ok)?;
        if let Some(row) = self.rows.insert(whole(&id)?, self.points.len() as u32)
            && self.points[row as usize] != point
        {
            return Err(Fault::content(format!("two points have the id {}", id.trim())));
        }
        grow(&mut self.points, 1)?;
        self.points.push(point);
        Ok(())
    }

    fn add_face(&mut self, node: &Node) -> Result<()> {
        if node.attribute("i").is_some_and(|it| matches!(it.trim(), "1" | "true")) {
            return Ok(());
        }
        let count = node.text.split_whitespace().count();
        if !(3..=4).contains(&count) {
            return Err(Fault::content(format!("a face has {count} corners, and not 3 or 4")));
        }
        let mut corners = [0; 4];
        for (corner, id) in corners.iter_mut().zip(node.text.split_whitespace()) {
            let absent =
                || Fault::content(format!("a face uses the point {id}, which its surface lacks"));
            *corner = *self.rows.get(&whole(id)?).ok_or_else(absent)?;
        }
        grow(&mut self.faces, 1)?;
        self.faces.push((corners, count));
        Ok(())
    }

    /// Programs wind their faces either way, so each is turned up. An upright one follows the rest.
    fn end_surface(&mut self, node: &Node) -> Result<()> {
        let (points, faces) = (std::mem::take(&mut self.points), std::mem::take(&mut self.faces));
        self.rows.clear();
        let name = parts::name(node.attribute("name").unwrap_or_default().as_bytes());
        let part = self.mesh.add_part(Part::named(name))?;
        self.mesh.enter_part(part);
        let first = self.mesh.vertex_count() as u32;
        // The checks that would report this place have been made.
        let place = Place::Line(1);
        points.iter().for_each(|&point| self.mesh.add_vertex(point, place));
        let area = |(corners, count): &([u32; 4], usize)| {
            let [a, b, c, d] = [0, 1, 2, 3 % count].map(|at| points[corners[at] as usize]);
            (c[0] - a[0]) * (d[1] - b[1]) - (c[1] - a[1]) * (d[0] - b[0])
        };
        let total: f64 = faces.iter().map(area).sum();
        for face @ (corners, count) in &faces {
            let corners = &mut corners.map(|corner| first + corner)[..*count];
            if area(face) < 0.0 || (area(face) == 0.0 && total < 0.0) {
                corners.reverse();
            }
            self.mesh.add_face(corners, place);
            self.has_faces = true;
        }
        Ok(())
    }
}

fn whole(id: &str) -> Result<u64> {
    id.trim().parse().map_err(|_| Fault::content(format!("{} is no id of a point", excerpt(id))))
}

fn point(text: &str) -> Result<[f64; 3]> {
    let [northing, easting, elevation] = Words(text.as_bytes()).point(Place::Line(1))?;
    let point = [easting, northing, elevation];
    match point.iter().all(|value| value.is_finite()) {
        true => Ok(point),
        false => Err(Fault::content("a point is not finite")),
    }
}
