//! The points of a query, on the host or on a GPU, and results that stay on that GPU.
//!
//! The owner of device arrays also allocates the results, through the package's `Exchange`. A query
//! names its columns once, with [`allocate`], and their types follow from the result's struct.

use std::collections::HashMap;

use nearfield::gpu_arrays::{
    self, ArrayError, DeviceErrorKind, DevicePoints, DeviceQueries, DeviceSlice,
};
use nearfield::{Error, Points};
use numpy::{Element, IntoPyArray};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use pyo3::{create_exception, intern};

use crate::arrays::PointArray;
use crate::dlpack::{self, Capsule};
use crate::raise;
use crate::signals::interruptible;

create_exception!(nearfield._nearfield, GpuMemoryError, PyMemoryError);

/// An array, or a dict of them.
pub type Answer<'py> = PyResult<Bound<'py, PyAny>>;

/// The arrays of points that a query is given: none, one or two.
pub enum Given<'py> {
    /// A list of NumPy arrays.
    Host(Vec<PointArray<'py>>),
    Gpu(Exchange<'py>),
}

impl<'py> FromPyObject<'_, 'py> for Given<'py> {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if given.is_instance_of::<PyList>() {
            return given.extract().map(Self::Host);
        }
        let py = given.py();
        Ok(Self::Gpu(Exchange {
            gpu: given.getattr(intern!(py, "gpu"))?.extract()?,
            rows: given.getattr(intern!(py, "rows"))?.extract()?,
            object: given.to_owned(),
        }))
    }
}

impl<'py> Given<'py> {
    /// Answers a query that gives one value for each point, where the points are.
    pub fn per_point<T: Scalar + Element>(
        self,
        py: Python<'py>,
        on_gpu: impl FnOnce(DevicePoints, DeviceSlice<T>) -> Result<(), ArrayError> + Send,
        on_host: impl FnOnce(Points) -> Result<Vec<T>, Error> + Send,
    ) -> Answer<'py> {
        match self {
            Self::Gpu(gpu) => gpu.single(&[gpu.rows], |at, out| on_gpu(at.points(0), out)),
            Self::Host(arrays) => {
                let points = nth(&arrays, 0)?.view()?;
                Ok(interruptible(py, || on_host(points))?.into_pyarray(py).into_any())
            }
        }
    }
}

/// The array at a place in a query's list.
pub fn nth<T>(arrays: &[T], place: usize) -> PyResult<&T> {
    arrays.get(place).ok_or_else(|| PyValueError::new_err("expected another array of points"))
}

/// The package's `Exchange`, for arrays on a GPU.
pub struct Exchange<'py> {
    object: Bound<'py, PyAny>,
    gpu: usize,
    /// Those of the result.
    pub rows: usize,
}

/// A number that a result can hold.
pub trait Scalar {
    const DTYPE: &str;
}

macro_rules! scalars {
    ($($type:ty = $name:literal),+) => {
        $(impl Scalar for $type { const DTYPE: &str = $name; })+
    };
}
scalars!(f64 = "float64", i64 = "int64", i8 = "int8", bool = "bool");

/// The name, shape and type of a result's array.
pub type Column<'a> = (&'static str, &'a [usize], &'static str);

/// The type of a struct's column.
pub fn dtype<'a, Arrays, T: Scalar + 'a>(_: fn(Arrays) -> DeviceSlice<'a, T>) -> &'static str {
    T::DTYPE
}

/// Gives the [`Call`] and the struct of its result's arrays, whose fields get these shapes.
macro_rules! allocate {
    ($exchange:expr, $arrays:ident { $($field:ident: $shape:expr),+ $(,)? }) => {{
        let call = $exchange.start(&[
            $((stringify!($field), &$shape, $crate::gpu::dtype(|all: $arrays| all.$field))),+
        ])?;
        // SAFETY: each column is taken once, with the type that it was allocated for.
        let arrays = unsafe { $arrays { $($field: call.column(stringify!($field))),+ } };
        (call, arrays)
    }};
}
pub(crate) use allocate;

impl<'py> Exchange<'py> {
    /// Allocates the results, and has our stream wait for them and for the points.
    pub fn start(&self, columns: &[Column<'_>]) -> PyResult<Call<'py>> {
        let py = self.object.py();
        let shared = self.object.call_method1(intern!(py, "share"), (columns.to_vec(),))?;
        let (capsules, results, addresses): (_, _, HashMap<String, u64>) = shared.extract()?;
        let place =
            |&(name, shape, _): &Column<'_>| (name, (addresses[name], shape.iter().product()));
        Ok(Call { gpu: self.gpu, capsules, results, places: columns.iter().map(place).collect() })
    }

    /// Runs a query whose result is one array.
    pub fn single<T: Scalar + Send>(
        &self,
        shape: &[usize],
        query: impl FnOnce(&Inputs<'_>, DeviceSlice<'_, T>) -> Result<(), ArrayError> + Send,
    ) -> Answer<'py> {
        let call = self.start(&[("values", shape, T::DTYPE)])?;
        // SAFETY: the column has this type, and is taken once.
        let values = unsafe { call.column("values") };
        call.fill(|inputs| query(inputs, values))?.get_item("values")
    }
}

/// The arrays of one call on a GPU, which it keeps alive.
pub struct Call<'py> {
    gpu: usize,
    capsules: Vec<Capsule<'py>>,
    results: Bound<'py, PyDict>,
    /// The address and the length of each result.
    places: HashMap<&'static str, (u64, usize)>,
}

/// The points of a call.
pub struct Inputs<'a> {
    gpu: usize,
    points: Vec<DevicePoints<'a>>,
}

impl<'a> Inputs<'a> {
    pub fn points(&self, place: usize) -> DevicePoints<'a> {
        self.points[place]
    }

    /// The given points, or else the cloud's own.
    pub fn queries(&self, exclude_self: bool) -> DeviceQueries<'a> {
        let own = DeviceQueries::Own { gpu: self.gpu, exclude_self };
        self.points.first().copied().map_or(own, DeviceQueries::Given)
    }
}

impl<'py> Call<'py> {
    /// # Safety
    /// The column must have been allocated for `T`, be taken once, and not outlive this call.
    pub unsafe fn column<'a, T>(&self, name: &str) -> DeviceSlice<'a, T> {
        let (start, len) = self.places[name];
        // SAFETY: no one else has seen the array yet, and the caller answers for the rest.
        unsafe { DeviceSlice::new(self.gpu, start, len) }
    }

    /// Runs work on the call's points, without the GIL.
    pub fn run<R: Send>(
        &self,
        work: impl FnOnce(&Inputs<'_>) -> Result<R, ArrayError> + Send,
    ) -> PyResult<R> {
        let points = self.capsules.iter().map(dlpack::points).collect::<PyResult<_>>()?;
        let inputs = Inputs { gpu: self.gpu, points };
        interruptible(self.results.py(), || Ok(work(&inputs)))?.map_err(raise_for_arrays)
    }

    /// The same for work that fills the results, which it gives by name.
    pub fn fill(
        self,
        work: impl FnOnce(&Inputs<'_>) -> Result<(), ArrayError> + Send,
    ) -> Answer<'py> {
        self.run(work)?;
        Ok(self.results.into_any())
    }
}

fn raise_for_arrays(error: ArrayError) -> PyErr {
    match error {
        ArrayError::Device(error) if error.kind == DeviceErrorKind::OutOfMemory => {
            GpuMemoryError::new_err(error.message)
        }
        ArrayError::Device(error) => raise(error.into()),
        ArrayError::Other(error) => raise(error),
    }
}

/// The stream that a producer must have wait for its arrays.
#[pyfunction]
pub fn gpu_stream(number: usize) -> PyResult<usize> {
    gpu_arrays::stream(number).map_err(|error| raise(error.into()))
}
