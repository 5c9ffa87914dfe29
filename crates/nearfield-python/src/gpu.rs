//! The points of a query, on the host or on a GPU, and results that stay on that GPU.
//!
//! The owner of device arrays also allocates the results, through the package's `Exchange`. A query
//! names its columns once, with [`allocate`], and their types follow from the result's struct.

use nearfield::batches::Meshes;
use nearfield::gpu_arrays::{
    self, ArrayError, DeviceErrorKind, DeviceMeshes, DevicePoints, DeviceQueries, DeviceSlice,
    DeviceStream, Strided,
};
use nearfield::{Error, Points};
use numpy::{Element, IntoPyArray};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{create_exception, intern};

use crate::arrays::PointArray;
use crate::dlpack;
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
        let (gpu, handle) = given.getattr(intern!(py, "stream"))?.extract()?;
        Ok(Self::Gpu(Exchange {
            stream: DeviceStream { gpu, handle },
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
    stream: DeviceStream,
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
scalars!(f64 = "float64", i64 = "int64", i32 = "int32", i8 = "int8", bool = "bool");

/// The name, shape and type of a result's array.
pub type Column<'a> = (&'static str, &'a [usize], &'static str);

/// The type of a struct's column.
pub fn dtype<'a, Arrays, T: Scalar + 'a>(_: fn(Arrays) -> DeviceSlice<'a, T>) -> &'static str {
    T::DTYPE
}

/// Gives the [`Call`] and the struct of its result's arrays, whose fields get these shapes. Any
/// optional [`Column`] after it is allocated too.
macro_rules! allocate {
    ($exchange:expr, $arrays:ident { $($field:ident: $shape:expr),+ $(,)? } $(, $optional:expr)?) => {{
        let call = $exchange.start(&[&[
            $((stringify!($field), &$shape[..], $crate::gpu::dtype(|all: $arrays| all.$field))),+
        ][..] $(, $optional.as_slice())?].concat())?;
        // SAFETY: each column is taken once, with the type that it was allocated for.
        let arrays = unsafe { $arrays { $($field: call.column(stringify!($field))),+ } };
        (call, arrays)
    }};
}
pub(crate) use allocate;

impl<'py> Exchange<'py> {
    /// Allocates the results. They and the inputs are then ready for the work on the call's stream.
    pub fn start(&self, columns: &[Column<'_>]) -> PyResult<Call<'py>> {
        let py = self.object.py();
        let shared = self.object.call_method1(intern!(py, "share"), (columns.to_vec(),))?;
        let (inputs, results, addresses): (_, _, Vec<u64>) = shared.extract()?;
        let place = |(&(name, shape, _), address): (&Column<'_>, _)| {
            (name, address, shape.iter().product())
        };
        let places = columns.iter().zip(addresses).map(place).collect();
        Ok(Call { stream: self.stream, inputs, results, places })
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
    stream: DeviceStream,
    /// Each a DLPack capsule; or the address, rows, two strides and narrowness of a tensor that the
    /// `Exchange` holds.
    inputs: Vec<Bound<'py, PyAny>>,
    results: Bound<'py, PyDict>,
    /// The name, the address and the length of each result.
    places: Vec<(&'static str, u64, usize)>,
}

/// The layout and the rows of each array that a call is given.
pub struct Inputs<'a> {
    pub stream: DeviceStream,
    arrays: &'a [(Strided, usize)],
}

impl<'a> Inputs<'a> {
    pub fn points(&self, place: usize) -> DevicePoints<'a> {
        let (layout, rows) = self.arrays[place];
        // SAFETY: the framework answers for the array and the stream, and the call keeps both.
        unsafe { DevicePoints::new(self.stream, rows, layout) }
    }

    /// The vertices and the faces. An index cannot name a vertex beyond 32 bits.
    pub fn mesh(&self) -> DeviceMeshes<'a> {
        let [(vertices, vertex_count), (faces, face_count)] = [0, 1].map(|place| {
            (self.arrays[place].0, self.arrays[place].1.try_into().unwrap_or(u32::MAX))
        });
        let layout = Meshes { vertices, faces, items: 1, vertex_count, face_count, is_padded: 0 };
        // SAFETY: as for points.
        unsafe { DeviceMeshes::new(self.stream, layout) }
    }

    /// The given points, or else the cloud's own.
    pub fn queries(&self, exclude_self: bool) -> DeviceQueries<'a> {
        let own = DeviceQueries::Own { stream: self.stream, exclude_self };
        self.arrays.first().map_or(own, |_| DeviceQueries::Given(self.points(0)))
    }
}

impl<'py> Call<'py> {
    /// # Safety
    /// The column must have been allocated for `T`, be taken once, and not outlive this call.
    pub unsafe fn column<'a, T>(&self, name: &str) -> DeviceSlice<'a, T> {
        let &(_, start, len) =
            self.places.iter().find(|place| place.0 == name).expect("it was allocated");
        // SAFETY: no one else has seen the array yet, and the caller answers for the rest.
        unsafe { DeviceSlice::new(self.stream.gpu, start, len) }
    }

    /// Runs work on the call's points, without the GIL.
    pub fn run<R: Send>(
        &self,
        work: impl FnOnce(&Inputs<'_>) -> Result<R, ArrayError> + Send,
    ) -> PyResult<R> {
        self.run_with_faces(None, work)
    }

    /// The same where the array at one place holds integers.
    pub fn run_with_faces<R: Send>(
        &self,
        faces: Option<usize>,
        work: impl FnOnce(&Inputs<'_>) -> Result<R, ArrayError> + Send,
    ) -> PyResult<R> {
        let layout = |(place, input): (usize, &Bound<'_, PyAny>)| {
            if !input.is_instance_of::<PyTuple>() {
                return dlpack::rows(input.cast()?, faces == Some(place));
            }
            let (start, rows, point_stride, axis_stride, is_single) = input.extract()?;
            Ok((Strided { start, item_stride: 0, point_stride, axis_stride, is_single }, rows))
        };
        let arrays = &self.inputs.iter().enumerate().map(layout).collect::<PyResult<Vec<_>>>()?;
        let inputs = Inputs { stream: self.stream, arrays };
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

pub fn raise_for_arrays(error: ArrayError) -> PyErr {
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
