//! Files in and out, as dictionaries of arrays.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nearfield::{Attribute, Cloud, Column, Crs, Declaration, Geometry, Mesh, TextOptions, Texts};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyList, PyString};

use crate::arrays::{FaceArray, admit, copy, fields, index_rows, rows};
use crate::parts::{Choice, Division};
use crate::raise;
use crate::units::Plain;

#[pyclass(frozen, module = "nearfield._nearfield")]
pub struct Metadata(nearfield::Metadata);

#[pymethods]
impl Metadata {
    /// The format's unit and the scanners.
    fn declared(&self) -> Plain {
        let mut metadata = self.0.clone();
        metadata.crs = None;
        Declaration::from(&metadata).into()
    }

    fn contents(&self) -> Vec<String> {
        self.0.contents()
    }
}

/// The layout of delimited text: columns, labels, decimal sign, separator and lines to skip.
#[derive(FromPyObject)]
pub struct Text(Option<[String; 3]>, Vec<String>, Option<String>, Option<String>, u64);

impl Text {
    fn into_options(self) -> PyResult<TextOptions> {
        let Self(columns, labels, decimal, separator, skip_lines) = self;

        let mut options = TextOptions::default();
        options.columns = columns;
        options.labels = labels;
        options.decimal =
            decimal.as_deref().map(str::parse).transpose().map_err(PyValueError::new_err)?;
        let separator = separator.as_deref().map(TextOptions::separator_named);
        options.separator = separator.transpose().map_err(PyValueError::new_err)?;
        options.skip_lines = skip_lines;
        options.spelling = Some(|option| format!("the argument `{}`", option.replace('-', "_")));
        Ok(options)
    }
}

/// Writes the conversions between a column and a NumPy array, or a list of strings.
macro_rules! columns {
    ($($variant:ident: $number:ty),+) => {
        fn column_to_python(py: Python<'_>, column: Column) -> PyResult<Bound<'_, PyAny>> {
            match column {
                $(Column::$variant(numbers) => Ok(numbers.into_pyarray(py).into_any()),)+
                Column::Text(texts) => texts_to_python(py, &texts),
                other => Err(PyTypeError::new_err(format!("{:?} has no NumPy type", other.kind()))),
            }
        }

        fn column_from_python(values: &Bound<'_, PyAny>) -> PyResult<Column> {
            $(if let Ok(array) = values.extract::<PyReadonlyArray1<'_, $number>>() {
                return Ok(Column::$variant(copy(&array)?));
            })+
            texts_from_python(values).map(Column::Text)
        }
    };
}
columns!(I8: i8, U8: u8, I16: i16, U16: u16, I32: i32, U32: u32, I64: i64, U64: u64, F32: f32, F64: f64);

/// PyO3's own conversion panics where Python has no memory for a string.
fn texts_to_python<'py>(py: Python<'py>, texts: &Texts) -> PyResult<Bound<'py, PyAny>> {
    let list = PyList::empty(py);
    texts.iter().try_for_each(|text| list.append(PyString::from_bytes(py, text.as_bytes())?))?;
    Ok(list.into_any())
}

fn texts_from_python(values: &Bound<'_, PyAny>) -> PyResult<Texts> {
    let collect = || values.try_iter()?.map(|text| text?.extract::<PyBackedStr>()).collect();
    nearfield::within_memory(|| Ok(collect())).map_err(raise)?
}

fn cloud_to_python(py: Python<'_>, cloud: Cloud) -> PyResult<Bound<'_, PyDict>> {
    let attributes = PyDict::new(py);
    for Attribute { name, values, .. } in cloud.attributes {
        attributes.set_item(name, column_to_python(py, values)?)?;
    }
    Ok(fields!(py,
        points: rows(py, cloud.points)?,
        attributes: attributes,
        crs: cloud.metadata.crs.as_ref().map(Crs::text),
        metadata: Metadata(cloud.metadata.clone()),
        warnings: cloud.warnings,
    ))
}

/// Points, attributes by name, a coordinate system and metadata.
#[derive(FromPyObject)]
pub struct Parts<'py>(
    PyReadonlyArray2<'py, f64>,
    Vec<(String, Bound<'py, PyAny>)>,
    Option<String>,
    Option<Bound<'py, Metadata>>,
);

impl Parts<'_> {
    pub fn into_cloud(self) -> PyResult<Cloud> {
        let Self(points, attributes, crs, metadata) = self;
        // Python may have spent the margin on its strings, so even a small part is checked.
        admit(points.len().saturating_mul(size_of::<f64>()).max(1 << 20)).map_err(raise)?;
        let view = points.as_array();
        let rows = view.rows().into_iter().map(|row| [row[0], row[1], row[2]]);
        let mut cloud = Cloud::new(rows.collect());
        for (name, values) in attributes {
            cloud.attributes.push(Attribute::new(name, column_from_python(&values)?));
        }
        cloud.metadata = metadata.map(|given| given.get().0.clone()).unwrap_or_default();
        cloud.metadata.crs = crs.as_deref().and_then(Crs::new);
        Ok(cloud)
    }

    pub fn into_mesh(self, faces: &FaceArray<'_>) -> PyResult<Mesh> {
        let Cloud { points, attributes, metadata, .. } = self.into_cloud()?;
        let faces = faces.to_rows(points.len()).map_err(raise)?;
        let mut mesh = Mesh::new(points, faces);
        mesh.attributes = attributes;
        mesh.metadata = metadata;
        Ok(mesh)
    }
}

#[pyfunction]
pub fn read(
    py: Python<'_>,
    path: PathBuf,
    text: Text,
    choice: Choice,
) -> PyResult<Bound<'_, PyDict>> {
    let (text, model) = (text.into_options()?, choice.into());
    match crate::signals::interruptible(py, || nearfield::read_with_options(path, &text, &model))? {
        Geometry::Cloud(cloud) => cloud_to_python(py, cloud),
        Geometry::Mesh(mesh) => {
            let mut vertices = Cloud::new(mesh.vertices);
            vertices.attributes = mesh.attributes;
            vertices.metadata = mesh.metadata;
            vertices.warnings = mesh.warnings;
            let parts = cloud_to_python(py, vertices)?;
            parts.set_item("faces", index_rows(py, &mesh.faces)?)?;
            parts.set_item(
                "division",
                Division { parts: mesh.parts, tessellation: mesh.tessellation },
            )?;
            Ok(parts)
        }
        _ => Err(PyValueError::new_err("the file holds neither a cloud nor a mesh")),
    }
}

#[pyfunction]
pub fn write_mesh(
    py: Python<'_>,
    path: PathBuf,
    vertices: Parts<'_>,
    faces: FaceArray<'_>,
    division: Division,
    overwrite: bool,
) -> PyResult<Option<String>> {
    let mut mesh = vertices.into_mesh(&faces)?;
    mesh.parts = division.parts;
    py.detach(|| nearfield::write(path, &mesh.into(), overwrite)).map_err(raise)
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pyclass(frozen, module = "nearfield._nearfield")]
pub struct CloudReader(Mutex<nearfield::CloudReader>);

#[pymethods]
impl CloudReader {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, text: Text) -> PyResult<Self> {
        let options = text.into_options()?;
        let reader = py.detach(|| nearfield::CloudReader::with_options(path, &options));
        Ok(Self(reader.map_err(raise)?.into()))
    }

    fn read<'py>(&self, py: Python<'py>, size: usize) -> PyResult<Option<Bound<'py, PyDict>>> {
        let chunk = py.detach(|| lock(&self.0).read(size)).map_err(raise)?;
        chunk.map(|chunk| cloud_to_python(py, chunk)).transpose()
    }

    fn warnings(&self, py: Python<'_>) -> Vec<String> {
        py.detach(|| lock(&self.0).warnings())
    }
}

#[pyclass(frozen, module = "nearfield._nearfield")]
pub struct CloudWriter(Mutex<Option<nearfield::CloudWriter>>);

#[pymethods]
impl CloudWriter {
    #[new]
    fn new(path: PathBuf, overwrite: bool) -> Self {
        Self(Some(nearfield::CloudWriter::new(path, overwrite)).into())
    }

    fn write(&self, py: Python<'_>, chunk: Parts<'_>) -> PyResult<()> {
        let chunk = chunk.into_cloud()?;
        py.detach(|| lock(&self.0).as_mut().map_or(Ok(()), |writer| writer.write(&chunk)))
            .map_err(raise)
    }

    fn finish(&self, py: Python<'_>) -> PyResult<Option<String>> {
        py.detach(|| lock(&self.0).take().map_or(Ok(None), |writer| writer.finish())).map_err(raise)
    }

    /// Drops an output that has not been finished.
    fn close(&self, py: Python<'_>) {
        py.detach(|| drop(lock(&self.0).take()));
    }
}
