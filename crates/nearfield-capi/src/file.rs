//! Clouds and meshes from files.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};

use nearfield::{Attribute, Column, Geometry, Mesh, TextOptions};
use nearfield_core::runtime::threads::Threads;

use crate::array::*;
use crate::cancel::cancellable;
use crate::coordinates::{
    Conversion, Meaning, nearfield_coordinate_options, nearfield_coordinates_description,
};
use crate::parts::{
    Division, nearfield_model_options, nearfield_part, nearfield_parts_description,
};
use crate::status::{
    Outcome, answer, bad_argument, c_text, create, destroy, guard, nearfield_status, optional_text,
    required, text_list,
};

/// Settles the layout of delimited text. What is left zero is worked out from the first rows.
#[repr(C)]
pub struct nearfield_text_options {
    /// The columns of x, y and z, each by its name in the header or by its number from 1.
    columns: [*const c_char; 3],
    /// Columns that are read as text even if their first rows are numbers. NULL ends the list.
    labels: *const *const c_char,
    /// "point" or "comma".
    decimal: *const c_char,
    /// "comma", "semicolon", "tab", "space", or the character itself.
    separator: *const c_char,
    /// The lines to skip at the top.
    skip_lines: u64,
}

impl nearfield_text_options {
    fn convert(&self) -> Outcome<TextOptions> {
        // SAFETY: only C makes these options, and vouches for each text that is not NULL.
        let text = |text: *const c_char| unsafe { optional_text(text) };
        let mut options = TextOptions::default();
        options.columns = match self.columns.map(text) {
            [Some(x), Some(y), Some(z)] => Some([x, y, z]),
            [None, None, None] => None,
            _ => return Err(bad_argument("columns must name all of x, y and z, or none")),
        };
        // SAFETY: C vouches for the list as far as its first NULL.
        options.labels = unsafe { text_list(self.labels) };
        options.decimal =
            text(self.decimal).map(|name| name.parse()).transpose().map_err(bad_argument)?;
        let separator = text(self.separator).map(|name| TextOptions::separator_named(&name));
        options.separator = separator.transpose().map_err(bad_argument)?;
        options.skip_lines = self.skip_lines;
        Ok(options)
    }
}

/// What `nearfield_read` has found in a file.
pub struct nearfield_file {
    points: Vec<[f64; 3]>,
    faces: Option<Vec<[u32; 3]>>,
    division: Division,
    attributes: Vec<(CString, Values)>,
    crs: CString,
    meaning: Meaning,
    warnings: CString,
}

enum Values {
    Numbers(Column),
    /// The texts, and a pointer to each.
    Texts(#[allow(dead_code)] Vec<CString>, Vec<*const c_char>),
}

impl nearfield_file {
    fn new(path: &Path, geometry: Geometry, conversion: &Conversion) -> Outcome<Self> {
        let mut changes = Vec::new();
        let (mut geometry, meaning) = conversion.apply(path, geometry, &mut changes)?;
        let division = match &mut geometry {
            Geometry::Mesh(mesh) => Division::take_from(mesh),
            _ => Division::default(),
        };
        let (points, faces, attributes, metadata, warnings) = match geometry {
            Geometry::Cloud(it) => (it.points, None, it.attributes, it.metadata, it.warnings),
            Geometry::Mesh(Mesh { vertices, faces, attributes, metadata, warnings, .. }) => {
                (vertices, Some(faces), attributes, metadata, warnings)
            }
            _ => return Err(bad_argument("the file holds neither a cloud nor a mesh")),
        };
        let convert = |Attribute { name, values, .. }| {
            let Column::Text(texts) = values else {
                return (c_text(&name), Values::Numbers(values));
            };
            let texts: Vec<CString> = texts.iter().map(c_text).collect();
            let pointers = texts.iter().map(|text| text.as_ptr()).collect();
            (c_text(&name), Values::Texts(texts, pointers))
        };
        Ok(Self {
            points,
            faces,
            division,
            attributes: attributes.into_iter().map(convert).collect(),
            crs: c_text(metadata.crs.as_ref().map_or("", |crs| crs.text())),
            meaning,
            warnings: c_text(&[warnings, changes].concat().join("\n")),
        })
    }
}

fn to_path(text: &CStr) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(text.to_bytes()).into();
    #[cfg(not(unix))]
    text.to_string_lossy().into_owned().into()
}

/// Reads a whole cloud or mesh, in any format that nearfield reads. `options` may be NULL.
///
/// The points are fit for measuring: heights are converted to the unit of x and y, a withheld point
/// keeps its row as NaN, and degrees are refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nearfield_read(
    path: *const c_char,
    options: Option<&nearfield_text_options>,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_file>>>>,
) -> nearfield_status {
    // SAFETY: the caller vouches for the same path.
    unsafe { nearfield_read_with(path, options, None, out) }
}

/// `nearfield_read`, with a choice of what the coordinates become. `text` and `coordinates` may be
/// NULL. To measure one file against another, read the second with `units_of` the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nearfield_read_with(
    path: *const c_char,
    text: Option<&nearfield_text_options>,
    coordinates: Option<&nearfield_coordinate_options>,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_file>>>>,
) -> nearfield_status {
    // SAFETY: the caller vouches for the same path.
    unsafe { nearfield_read_model(path, text, coordinates, None, out) }
}

/// `nearfield_read_with`, with a choice of a mesh's parts and of its tessellation. `model` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nearfield_read_model(
    path: *const c_char,
    text: Option<&nearfield_text_options>,
    coordinates: Option<&nearfield_coordinate_options>,
    model: Option<&nearfield_model_options>,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_file>>>>,
) -> nearfield_status {
    create(out, || {
        // SAFETY: the caller vouches for a text that is not NULL.
        let path = required((!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }), "path")?;
        let path = to_path(path);
        let mut text = text.map(|given| given.convert()).transpose()?.unwrap_or_default();
        text.spelling = Some(|option| format!("the option `{}`", option.replace('-', "_")));
        let conversion = coordinates.map(Conversion::new).transpose()?.unwrap_or_default();
        let model = model.map(nearfield_model_options::convert).unwrap_or_default();
        let geometry = cancellable(|| nearfield::read_with_options(&path, &text, &model))?;
        nearfield_file::new(&path, geometry, &conversion)
    })
}

/// What a file holds. The texts last as long as its handle.
#[repr(C)]
pub struct nearfield_file_description {
    /// Whether it is a mesh, and not a cloud.
    is_mesh: bool,
    /// The points of a cloud, or the vertices of a mesh.
    points: usize,
    /// The triangles, into which polygons have been cut.
    faces: usize,
    /// The number of attributes.
    attributes: usize,
    /// The coordinate system, or an empty text.
    crs: *const c_char,
    /// What the reader had to guess, to convert or to leave out, one warning a line.
    warnings: *const c_char,
}

/// Describes a file.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_file_describe(
    file: Option<&nearfield_file>,
    out: Option<&mut MaybeUninit<nearfield_file_description>>,
) -> nearfield_status {
    answer(out, || {
        let file = required(file, "file")?;
        Ok(nearfield_file_description {
            is_mesh: file.faces.is_some(),
            points: file.points.len(),
            faces: file.faces.as_ref().map_or(0, Vec::len),
            attributes: file.attributes.len(),
            crs: file.crs.as_ptr(),
            warnings: file.warnings.as_ptr(),
        })
    })
}

/// Describes a file's units, its withheld points and its scanners.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_file_describe_coordinates(
    file: Option<&nearfield_file>,
    out: Option<&mut MaybeUninit<nearfield_coordinates_description>>,
) -> nearfield_status {
    answer(out, || Ok(required(file, "file")?.meaning.describe()))
}

/// Describes the parts and the tessellation of a file's mesh.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_file_describe_parts(
    file: Option<&nearfield_file>,
    out: Option<&mut MaybeUninit<nearfield_parts_description>>,
) -> nearfield_status {
    answer(out, || Ok(required(file, "file")?.division.describe()))
}

/// One of the parts of a file's mesh, by its number from 0.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_file_part(
    file: Option<&nearfield_file>,
    number: usize,
    out: Option<&mut MaybeUninit<nearfield_part>>,
) -> nearfield_status {
    answer(out, || required(file, "file")?.division.part(number))
}

/// Copies the points or vertices, and the faces. Both have 3 columns.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_file_copy(
    file: Option<&nearfield_file>,
    points: nearfield_array,
    faces: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let file = required(file, "file")?;
        let count = file.points.len();
        let rows = file.faces.as_deref().unwrap_or_default();
        let of = |rows: usize| Results { rows, threads: Threads::default() };
        let points = of(count).reals(points, "points", 3)?;
        let faces = of(rows.len()).indices(faces, "faces", 3, (0, count))?;
        points.write_reals(file.points.as_flattened());
        faces.write_integers(rows.as_flattened(), i64::from);
        Ok(())
    })
}

/// A value for each point of a file. The name and the values last as long as its handle.
#[repr(C)]
pub struct nearfield_attribute {
    /// The name, as the file spells it.
    name: *const c_char,
    /// The type that the file has the values in.
    r#type: nearfield_type,
    /// The values, one after another.
    values: *const c_void,
}

/// One of a file's attributes, by its number from 0.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_file_attribute(
    file: Option<&nearfield_file>,
    number: usize,
    out: Option<&mut MaybeUninit<nearfield_attribute>>,
) -> nearfield_status {
    answer(out, || {
        let all = &required(file, "file")?.attributes;
        let absent = || bad_argument(format!("number must be below {}, not {number}", all.len()));
        let (name, values) = all.get(number).ok_or_else(absent)?;
        let (r#type, values) = match values {
            Values::Texts(_, pointers) => (NEARFIELD_TEXT, pointers.as_ptr().cast()),
            Values::Numbers(Column::F64(all)) => (NEARFIELD_FLOAT64, all.as_ptr().cast()),
            Values::Numbers(Column::F32(all)) => (NEARFIELD_FLOAT32, all.as_ptr().cast()),
            Values::Numbers(Column::I8(all)) => (NEARFIELD_INT8, all.as_ptr().cast()),
            Values::Numbers(Column::U8(all)) => (NEARFIELD_UINT8, all.as_ptr().cast()),
            Values::Numbers(Column::I16(all)) => (NEARFIELD_INT16, all.as_ptr().cast()),
            Values::Numbers(Column::U16(all)) => (NEARFIELD_UINT16, all.as_ptr().cast()),
            Values::Numbers(Column::I32(all)) => (NEARFIELD_INT32, all.as_ptr().cast()),
            Values::Numbers(Column::U32(all)) => (NEARFIELD_UINT32, all.as_ptr().cast()),
            Values::Numbers(Column::I64(all)) => (NEARFIELD_INT64, all.as_ptr().cast()),
            Values::Numbers(Column::U64(all)) => (NEARFIELD_UINT64, all.as_ptr().cast()),
            Values::Numbers(other) => unreachable!("{:?} has no C type", other.kind()),
        };
        Ok(nearfield_attribute { name: name.as_ptr(), r#type, values })
    })
}

/// Frees what was read, or does nothing with NULL.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_file_free(file: Option<Box<nearfield_file>>) {
    destroy(file);
}
