//! Tells a cloud from the remains of a mesh, and from the control points of curved surfaces.

use super::is_among;
use crate::{Fault, Place, Result};

#[derive(Default)]
pub(super) struct Outline {
    vertices: u64,
    normals: u64,
    /// Whether a line or a point uses the vertices.
    has_elements: bool,
    pub(super) has_faces: bool,
    has_groups: bool,
    has_curves: bool,
    has_material_library: bool,
    /// The first statement that serves only faces.
    prepares_faces: Option<&'static str>,
    /// The highest number of faces that a comment gives.
    declared_faces: Option<u64>,
}

impl Outline {
    #[inline]
    pub(super) fn add(&mut self, keyword: &[u8], place: Place) -> Result<()> {
        match keyword {
            b"v" => self.vertices += 1,
            b"vn" => self.normals += 1,
            b"f" => self.has_faces = true,
            b"g" | b"o" => self.has_groups = true,
            b"l" | b"p" => self.has_elements = true,
            b"vt" => _ = self.prepares_faces.get_or_insert("texture coordinates"),
            b"usemtl" => _ = self.prepares_faces.get_or_insert("a material"),
            b"s" => _ = self.prepares_faces.get_or_insert("a smoothing group"),
            b"mtllib" => self.has_material_library = true,
            b"surf" | b"bsp" | b"bzp" | b"cdp" => return Err(free_form("surfaces").at(place)),
            b"cstype" | b"curv" | b"cdc" => self.has_curves = true,
            _ => {}
        }
        Ok(())
    }

    /// Only groups of faces become parts.
    pub(super) fn has_groups_of_points(&self) -> bool {
        self.has_groups && !self.has_faces
    }

    /// Notes a count as exporters print them: `Faces: 12`, or `8 vertices, 12 triangles`.
    pub(super) fn add_comment(&mut self, comment: &[u8]) {
        const FACES: &str = "faces triangles polygons facets";
        const OTHERS: &str = "number of total vertex vertices normals texture coords";
        let comment = comment.to_ascii_lowercase();
        let words = comment.split(|byte| !byte.is_ascii_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).take(32).collect();
        let count = |word: &[u8]| str::from_utf8(word).ok()?.parse::<u64>().ok();
        let is_expected =
            |w: &&[u8]| count(w).is_some() || is_among(w, FACES) || is_among(w, OTHERS);
        if let Some(last) = words.last().filter(|_| words.iter().all(is_expected)) {
            let (noun, figure) = if count(last).is_some() { (0, 1) } else { (1, 0) };
            let pairs = words.windows(2).filter(|pair| is_among(pair[noun], FACES));
            self.declared_faces =
                pairs.map(|pair| count(pair[figure])).fold(self.declared_faces, Ord::max);
        }
    }

    /// Refuses a whole file whose vertices are all that is left of a mesh, or are control points.
    pub(super) fn check_end(&self, ends_within_line: bool) -> Result<()> {
        let sign = match (self.declared_faces, self.prepares_faces) {
            _ if self.has_faces => return Ok(()),
            _ if self.has_curves => return Err(free_form("curves and surfaces")),
            (Some(count @ 1..), _) => format!("a comment counts {count} of them"),
            _ if self.has_elements || self.declared_faces == Some(0) => return Ok(()),
            (_, Some(what)) => format!("it has {what} for them"),
            _ if self.normals != 0 && self.normals != self.vertices => {
                format!("it has {} normals for {} vertices", self.normals, self.vertices)
            }
            _ if self.has_material_library && ends_within_line => {
                "it has materials for them, and ends within a line".into()
            }
            _ => return Ok(()),
        };
        Err(Fault::content(format!(
            "the file seems cut short before its faces: {sign}; if it is a cloud, keep only the \
             lines that start with \"v \""
        )))
    }
}

fn free_form(what: &str) -> Fault {
    Fault::unsupported(format!(
        "free-form {what} (NURBS) are not read, and their control points do not lie on them; \
         export a polygon mesh"
    ))
}
