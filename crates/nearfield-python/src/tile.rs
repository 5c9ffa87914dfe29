//! Measures one file of a folder against a reference that all its files share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use nearfield::front_end::{self, Input, Pipeline};
use nearfield::inspection::DeviationOptions;
use nearfield::{
    Declaration, Device, Error, ExtraField, IndexOptions, Stretch, TextOptions, Tolerance, Unit,
    unobserved,
};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{fields, index_rows, rows};
use crate::inspection::Given;
use crate::parts::{Choice, Division};
use crate::signals::interruptible;
use crate::units::Plain;
use crate::{declared, raise};

/// Reads a reference as a task would, but in its stored units: its `points` or `vertices`,
/// `faces` and `division`, and the reader's warnings.
#[pyfunction]
pub fn read_reference<'py>(
    py: Python<'py>,
    reference: Given<'py>,
    choice: Choice,
) -> PyResult<(Bound<'py, PyDict>, Vec<String>)> {
    let input = reference.input()?.model(&choice.into());
    let (shape, warnings) = interruptible(py, || {
        let mut pipeline = Pipeline::default();
        Ok((pipeline.load(&input)?, pipeline.reader_warnings().to_vec()))
    })?;
    let points = rows(py, shape.points)?;
    let arrays = match shape.faces.is_empty() {
        true => fields!(py, points: points),
        false => fields!(py, vertices: points,
            faces: index_rows(py, &shape.faces)?,
            division: Division { parts: shape.parts, tessellation: shape.tessellation },
        ),
    };
    Ok((arrays, warnings))
}

/// The other files that are read with this one.
#[pyfunction]
pub fn companions(py: Python<'_>, path: PathBuf) -> PyResult<Vec<PathBuf>> {
    interruptible(py, || Ok(front_end::companions(&path)?))
}

/// Whether a file is STEP, IFC or 3MF.
#[pyfunction]
pub fn is_model(py: Python<'_>, path: PathBuf) -> PyResult<bool> {
    let declaration = interruptible(py, || Declaration::read(&path, &TextOptions::default()))?;
    Ok(declaration.format.is_some_and(front_end::is_model))
}

/// A name as the engine's messages show it.
#[pyfunction]
pub fn printable(name: PathBuf) -> String {
    front_end::printable(&name.to_string_lossy())
}

/// Raises what would fail every tile.
#[pyfunction]
pub fn check_tiles(
    py: Python<'_>,
    reference: Given<'_>,
    keywords: Bound<'_, PyDict>,
) -> PyResult<()> {
    let options: DeviationOptions = declared::options(&keywords)?;
    let reference = reference.input()?;
    let try_one_point = |extras: &[ExtraField]| {
        interruptible(py, || {
            Pipeline::default().run(unobserved, |pipeline| {
                let point = Input::points(&[[0.0; 3]]);
                front_end::distance(pipeline, point, reference.clone(), &options, None, extras)
            })
        })
    };
    try_one_point(&[])?;
    let tried = extras(&keywords).and_then(|extras| try_one_point(&extras));
    tried.map(drop).map_err(|error| PyValueError::new_err(format!("extras: {}", error.value(py))))
}

fn extras(keywords: &Bound<'_, PyDict>) -> PyResult<Vec<ExtraField>> {
    let names: Vec<String> = keywords.as_any().get_item("extras")?.extract()?;
    names.iter().map(|name| name.parse()).collect::<Result<_, Error>>().map_err(raise)
}

/// Checks the options, and gives the limits of the tolerance in the unit of so many metres.
#[pyfunction]
pub fn tolerance_in(
    keywords: Bound<'_, PyDict>,
    metres: Option<f64>,
) -> PyResult<Option<(f64, f64)>> {
    let options: DeviationOptions = declared::options(&keywords)?;
    let options =
        options.check().and_then(|()| options.in_unit(metres.and_then(Unit::from_metres)));
    Ok(options.map_err(raise)?.tolerance.map(|limits| (limits.lower, limits.upper)))
}

/// The error to which a model's file is cut for a tolerance, in the unit in which it is read. Its
/// lengths grow by `factor` on their way into the unit of the tolerance, which has these `metres`.
#[pyfunction]
pub fn tessellation_for(
    py: Python<'_>,
    path: PathBuf,
    choice: Choice,
    limits: (f64, f64),
    factor: f64,
    metres: Option<f64>,
) -> PyResult<Option<f64>> {
    let choose = || {
        let format = Declaration::read(&path, &TextOptions::default())?.format;
        let tolerance = Tolerance::new(limits.0, limits.1)?;
        front_end::tessellation_for(
            &choice.into(),
            format,
            tolerance,
            factor,
            metres.and_then(Unit::from_metres),
        )
    };
    interruptible(py, choose)
}

/// The reference's name and declaration, the metres in the unit of measuring, and the factors for
/// x, y and z of the tile and of the reference.
#[derive(FromPyObject)]
pub struct Conversion(PathBuf, Plain, Option<f64>, [[f64; 3]; 2]);

impl Conversion {
    /// A tile, and the `reference`, which is converted already.
    fn inputs<'a>(&self, tile: &'a Path, reference: Input<'a>) -> [Input<'a>; 2] {
        let Self(name, declaration, _, factors) = self;
        let [of_tile, of_reference] =
            factors.map(|[horizontal, _, vertical]| Stretch { horizontal, vertical });
        // The format decides whether a reference is tried with y up.
        let ends_in = |end| name.extension().is_some_and(|own| own.eq_ignore_ascii_case(end));
        let format = (ends_in("gltf") || ends_in("glb")).then_some("glTF");
        let declaration = Declaration { format, ..declaration.clone().into() };
        let tile = Input::file(tile).text(&TextOptions::default()).settled(of_tile);
        [tile, reference.origin(None, declaration).settled(of_reference)]
    }

    /// The keywords hold the options for units, and `threads`.
    fn pipeline(
        &self,
        keywords: &Bound<'_, PyDict>,
    ) -> PyResult<impl FnOnce() -> Pipeline + Send + use<>> {
        let threads: Option<NonZeroUsize> = keywords.as_any().get_item("threads")?.extract()?;
        let index_options = IndexOptions::default().device(Device::Cpu).threads(threads);
        let (units, unit) = (declared::options(keywords)?, self.2.and_then(Unit::from_metres));
        Ok(move || Pipeline::for_files(index_options, false).units(units).in_unit(unit))
    }
}

/// Whether the reference has a wall that is thin for the tolerance.
#[pyfunction]
pub fn needs_sides(reference: Given<'_>, keywords: Bound<'_, PyDict>) -> PyResult<bool> {
    let options: DeviationOptions = declared::options(&keywords)?;
    let reference = reference.input()?;
    interruptible(keywords.py(), || {
        front_end::needs_sides(&mut Pipeline::default(), reference, &options)
    })
}

/// The sample by which sides are judged, as points and normals: that of a tile, which
/// the `factors` convert, or of several samples as one cloud.
#[pyfunction]
pub fn sample_sides<'py>(
    py: Python<'py>,
    cloud: Given<'py>,
    factors: [f64; 3],
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let [horizontal, _, vertical] = factors;
    let cloud =
        cloud.input()?.text(&TextOptions::default()).settled(Stretch { horizontal, vertical });
    let [points, normals] =
        interruptible(py, || front_end::sample_sides(&mut Pipeline::default(), cloud))?;
    Ok((rows(py, points)?.into_any(), rows(py, normals)?.into_any()))
}

/// The points of a tile that are below and above the tolerance on their own side of a wall, though
/// within it of the other.
#[pyfunction]
pub fn count_wrong_sides(
    tile: PathBuf,
    reference: Given<'_>,
    sample: Given<'_>,
    keywords: Bound<'_, PyDict>,
    conversion: Conversion,
) -> PyResult<[u64; 2]> {
    let options: DeviationOptions = declared::options(&keywords)?;
    let [tile, reference] = conversion.inputs(&tile, reference.input()?);
    let (sample, pipeline) = (sample.input()?, conversion.pipeline(&keywords)?);
    interruptible(keywords.py(), || {
        front_end::count_wrong_sides(&mut pipeline(), [tile, reference, sample], &options)
    })
}

/// Distances to a cloud that is spread over the cluster, and the corners of its box.
type Measured<'py> = (PyReadonlyArray1<'py, f64>, [[f64; 3]; 2]);

/// The `reference` is converted already. The keywords also hold `threads`, and what is `measured`.
#[pyfunction]
pub fn measure_tile<'py>(
    tile: PathBuf,
    output: PathBuf,
    reference: Given<'py>,
    keywords: Bound<'py, PyDict>,
    conversion: Conversion,
) -> PyResult<Bound<'py, PyAny>> {
    let options: DeviationOptions = declared::options(&keywords)?;
    let extras = extras(&keywords)?;
    let measured: Option<Measured<'py>> = keywords.as_any().get_item("measured")?.extract()?;
    let [tile, reference] = conversion.inputs(&tile, reference.input()?);
    let measured = match &measured {
        Some((distances, corners)) => Some((distances.as_slice()?, *corners)),
        None => None,
    };
    let task = |pipeline: &mut Pipeline| match measured {
        Some((distances, corners)) => front_end::run_measured(
            pipeline, tile, reference, corners, distances, &options, &output,
        ),
        None => front_end::distance(pipeline, tile, reference, &options, Some(&output), &extras),
    };
    let pipeline = conversion.pipeline(&keywords)?;
    let done = interruptible(keywords.py(), || pipeline().run(unobserved, task))?;
    declared::result(keywords.py(), done.summary)
}
