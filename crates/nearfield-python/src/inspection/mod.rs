//! Runs the inspection tasks through the engine's pipeline.

mod change;
mod distance;
mod filter;
mod reconstruct;
mod volume;

use std::cell::OnceCell;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use nearfield::declared::{Options, Output};
use nearfield::front_end::{self, Input, InspectFiles, Outcome, Pipeline};
use nearfield::inspection::{
    AlignOptions, ChangeOptions, CompareOptions, DeviationOptions, InspectOptions,
    ReconstructOptions, ThicknessOptions, VolumeOptions,
};
use nearfield::{Error, IndexOptions, TextOptions, Transform, UnitOptions};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{FaceArray, PointArray, fields};
use crate::cloud::PyCloudIndex;
use crate::mesh::PyMeshIndex;
use crate::parts::{Choice, Division};
use crate::signals::interruptible;
use crate::units::Plain;
use crate::{declared, index_options, raise};

type Keywords<'py> = Bound<'py, PyDict>;
/// The fields of a result, and those of its warnings that a file's reader gave.
type Found<'py> = PyResult<(Bound<'py, PyAny>, Vec<String>)>;

#[derive(FromPyObject)]
enum Data<'py> {
    MeshIndex(Bound<'py, PyMeshIndex>),
    CloudIndex(Bound<'py, PyCloudIndex>),
    Points(PointArray<'py>),
    Mesh(PointArray<'py>, #[pyo3(from_py_with = face_rows)] Faces<'py>, Division),
    File(PathBuf),
}

/// The package's `Input`: the data, the path that it was read from, what it declares, and the scan and
/// the normal of each point.
#[derive(FromPyObject)]
pub struct Given<'py>(
    Data<'py>,
    Option<PathBuf>,
    Plain,
    Option<PyReadonlyArray1<'py, u32>>,
    Option<PointArray<'py>>,
);

impl Given<'_> {
    pub fn input(&self) -> PyResult<Input<'_>> {
        let Self(data, path, declaration, scans, normals) = self;
        let input = match data {
            Data::MeshIndex(mesh) => Input::index(&*mesh.get().0),
            Data::CloudIndex(cloud) => Input::index(&cloud.get().0),
            Data::Points(points) => Input::points(points.view()?),
            Data::Mesh(vertices, (faces, rows), Division { parts, tessellation }) => {
                let vertices = vertices.view()?;
                let converted = faces.to_rows(vertices.len()).map_err(raise)?;
                Input::mesh(vertices, rows.get_or_init(|| converted)).parts(parts, *tessellation)
            }
            Data::File(path) => {
                let mut text = TextOptions::default();
                text.spelling =
                    Some(|option| format!("the argument `{}` of `read`", option.replace('-', "_")));
                Input::file(path).text(&text)
            }
        };
        let scans = scans.as_ref().map_or(Ok(&[][..]), |scans| scans.as_slice())?;
        let normals = normals.as_ref().map(PointArray::view).transpose()?;
        Ok(input.origin(path.as_deref(), declaration.clone().into()).scans(scans).normals(normals))
    }
}

/// An array of faces, and the place for its rows as the engine takes them.
type Faces<'py> = (FaceArray<'py>, OnceCell<Vec<[u32; 3]>>);

fn face_rows<'py>(faces: &Bound<'py, PyAny>) -> PyResult<Faces<'py>> {
    Ok((faces.extract()?, OnceCell::new()))
}

/// One call of a task, as the package gives it.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Call<'py> {
    inputs: Vec<Given<'py>>,
    keywords: Keywords<'py>,
    choice: Option<Choice>,
    device: String,
    threads: Option<NonZeroUsize>,
    report: Option<PathBuf>,
    command: String,
    overwrite: bool,
}

impl<'py> Call<'py> {
    fn options<O: Options>(&self) -> PyResult<O> {
        declared::options(&self.keywords)
    }

    /// A keyword that the options do not declare.
    fn keyword<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<T> {
        self.keywords.as_any().get_item(name)?.extract().map_err(Into::into)
    }

    fn transform(&self) -> PyResult<Option<Transform>> {
        self.keyword::<Option<_>>("transform")?.map(Transform::new).transpose().map_err(raise)
    }

    fn index_options(&self) -> PyResult<IndexOptions> {
        index_options(&self.device, self.threads)
    }

    fn input(&self, place: usize) -> PyResult<Input<'_>> {
        self.optional_input(place)?.ok_or_else(|| PyTypeError::new_err("an input is missing"))
    }

    fn optional_input(&self, place: usize) -> PyResult<Option<Input<'_>>> {
        self.inputs.get(place).map(Given::input).transpose()
    }

    fn run<T: Outcome + Into<Output> + Send>(
        &self,
        task: impl FnOnce(&mut Pipeline) -> Result<T, Error> + Send,
    ) -> Found<'py> {
        let py = self.keywords.py();
        let index_options = self.index_options()?;
        let units = self.options::<UnitOptions>()?;
        let Self { report, command, overwrite, .. } = self;
        let model_options = self.choice.clone().map_or_else(nearfield::further_model, Into::into);
        let (done, reader_warnings) = interruptible(py, || {
            let mut pipeline = Pipeline::in_memory(index_options)
                .units(units)
                .model_options(&model_options)
                .overwrite(*overwrite)
                .report(report.as_deref(), Some(command));
            let done = pipeline.run(nearfield::unobserved, task)?;
            Ok((done, pipeline.reader_warnings().to_vec()))
        })?;
        Ok((declared::result(py, done)?, reader_warnings))
    }
}

/// A task, and what its declared options say.
#[pyclass(frozen, name = "Task", module = "nearfield._nearfield")]
pub struct PyTask {
    #[pyo3(get)]
    defaults: Py<PyDict>,
    plain: for<'py> fn(&Keywords<'py>) -> PyResult<Keywords<'py>>,
    run: for<'py> fn(&Call<'py>) -> Found<'py>,
}

impl PyTask {
    fn new<O: Options>(
        py: Python<'_>,
        run: for<'py> fn(&Call<'py>) -> Found<'py>,
    ) -> PyResult<Self> {
        Ok(Self {
            defaults: declared::defaults::<O>(py)?.unbind(),
            plain: declared::plain::<O>,
            run,
        })
    }
}

#[pymethods]
impl PyTask {
    /// The keywords as built-in values.
    fn plain<'py>(&self, keywords: Keywords<'py>) -> PyResult<Keywords<'py>> {
        declared::plain::<UnitOptions>(&(self.plain)(&keywords)?)
    }

    fn run<'py>(&self, call: Call<'py>) -> Found<'py> {
        (self.run)(&call)
    }
}

/// All the tasks, by their names.
pub fn tasks(py: Python<'_>) -> PyResult<Keywords<'_>> {
    Ok(fields!(py,
        align: PyTask::new::<AlignOptions>(py, align)?,
        change: PyTask::new::<ChangeOptions>(py, change::change)?,
        compare: PyTask::new::<CompareOptions>(py, compare)?,
        distance: PyTask::new::<DeviationOptions>(py, distance::distance)?,
        filter: filter::task(py)?,
        inspect: PyTask::new::<InspectOptions>(py, inspect)?,
        reconstruct: PyTask::new::<ReconstructOptions>(py, reconstruct::reconstruct)?,
        thickness: PyTask::new::<ThicknessOptions>(py, thickness)?,
        volume: PyTask::new::<VolumeOptions>(py, volume::volume)?,
    ))
}

fn align<'py>(call: &Call<'py>) -> Found<'py> {
    let options = call.options::<AlignOptions>()?.transform(call.transform()?);
    let [cloud, reference] = [call.input(0)?, call.input(1)?];
    call.run(|pipeline| front_end::align(pipeline, cloud, reference, &options))
}

fn compare<'py>(call: &Call<'py>) -> Found<'py> {
    let options = call.options::<CompareOptions>()?.report(call.report.is_some());
    let [a, b] = [call.input(0)?, call.input(1)?];
    call.run(|pipeline| front_end::compare(pipeline, a, b, &options))
}

fn inspect<'py>(call: &Call<'py>) -> Found<'py> {
    let sections = call.keyword::<Vec<String>>("section")?;
    let sections = sections.iter().map(|text| text.parse()).collect::<Result<Vec<_>, _>>();
    let options = (call.options::<InspectOptions>()?)
        .transform(call.transform()?)
        .align(call.keyword("align")?)
        .viewpoints(call.keyword::<Vec<[f64; 3]>>("viewpoint")?)
        .sections(sections.map_err(raise)?)
        .title(call.keyword::<Option<String>>("title")?)
        .report(call.report.is_some());
    let [scan, model] = [call.input(0)?, call.input(1)?];
    let table = call.keyword::<Option<PathBuf>>("table")?;
    let files = InspectFiles { table: table.as_deref(), output: None };
    call.run(|pipeline| front_end::inspect(pipeline, scan, model, &options, files))
}

fn thickness<'py>(call: &Call<'py>) -> Found<'py> {
    let options = call.options::<ThicknessOptions>()?.index_options(call.index_options()?);
    let options = options.report(call.report.is_some());
    let mesh = call.input(0)?;
    let _held = call.inputs[0].1.as_deref().map(nearfield::hold).transpose().map_err(raise)?;
    if !mesh.is_mesh().map_err(raise)? {
        return Err(PyTypeError::new_err("mesh must be a Mesh(vertices, faces), not a cloud"));
    }
    call.run(|pipeline| front_end::thickness(pipeline, mesh, &options, None))
}
