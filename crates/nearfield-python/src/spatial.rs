//! The tree of `nearfield.spatial`, and the Python containers that SciPy's users get from it.

use std::num::NonZeroUsize;

use nearfield::Error;
use nearfield::spatial::{Histogram, KdTree, Layout, Link, Links};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList, PySet};

use crate::arrays::counts;
use crate::signals::interruptible;
use crate::{index_options, raise};

/// The items of a container between two looks for Ctrl-C.
const SIGNAL_STRIDE: usize = 1 << 14;
/// About what CPython takes for an item of a set or a dict of pairs, while its table grows.
const HASHED_PAIR_BYTES: usize = 180;
/// The same for a list, and for each of its items.
const LIST_BYTES: [usize; 2] = [112, 8];

/// Float64 in C order, as `python/nearfield/spatial` has made it.
type Numbers<'py> = PyReadonlyArrayDyn<'py, f64>;
type Object<'py> = PyResult<Bound<'py, PyAny>>;

/// One radius, or one for each query.
#[derive(FromPyObject)]
enum Radii<'py> {
    Same(Bound<'py, pyo3::types::PyFloat>),
    Each(Numbers<'py>),
}

/// Brief work skips what it takes to be interrupted.
fn run<R: Send>(
    py: Python<'_>,
    is_brief: bool,
    work: impl FnOnce() -> Result<R, Error> + Send,
) -> PyResult<R> {
    if is_brief {
        py.detach(|| nearfield::within_memory(work)).map_err(raise)
    } else {
        interruptible(py, work)
    }
}

#[pyclass(frozen, name = "KDTree", module = "nearfield._nearfield")]
struct PyKdTree(KdTree);

#[pymethods]
impl PyKdTree {
    #[new]
    fn new(
        py: Python<'_>,
        data: Numbers<'_>,
        dimensions: usize,
        boxsize: Option<PyReadonlyArray1<'_, f64>>,
        device: &str,
        threads: Option<NonZeroUsize>,
    ) -> PyResult<Self> {
        let (data, options) = (data.as_slice()?, index_options(device, threads)?);
        let boxsize = boxsize.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let is_brief = KdTree::builds_briefly(data.len() / dimensions.max(1), options);
        run(py, is_brief, || KdTree::new(data, dimensions, boxsize, options)).map(Self)
    }

    fn node_count(&self, py: Python<'_>) -> PyResult<usize> {
        interruptible(py, || self.0.node_count())
    }

    fn leaf_order<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        Ok(interruptible(py, || self.0.leaf_order())?.into_pyarray(py))
    }

    /// The distances and the indices, row after row.
    fn nearest<'py>(&self, py: Python<'py>, x: Numbers<'py>, k: usize, bound: f64) -> Object<'py> {
        let x = x.as_slice()?;
        let (distance, index) = run(py, self.is_brief(x), || self.0.nearest(x, k, bound))?;
        (distance.into_pyarray(py), index.into_pyarray(py)).into_bound_py_any(py)
    }

    fn ball_counts<'py>(&self, py: Python<'py>, x: Numbers<'py>, radii: Radii<'py>) -> Object<'py> {
        let found = self.with_balls(py, &x, &radii, KdTree::ball_counts)?;
        Ok(counts(py, found).into_any())
    }

    /// A list for each query.
    fn balls<'py>(
        &self,
        py: Python<'py>,
        x: Numbers<'py>,
        radii: Radii<'py>,
        is_sorted: bool,
    ) -> Object<'py> {
        let layout = if is_sorted { Layout::SortedLists } else { Layout::Lists };
        let links =
            self.with_balls(py, &x, &radii, |tree, x, radii| tree.balls(x, radii, layout))?;
        into_python(py, links, self.0.len())
    }

    /// The pairs with `other`, in the container that `output` names.
    fn links<'py>(&self, py: Python<'py>, other: &Self, radius: f64, output: &str) -> Object<'py> {
        let points = self.0.len().max(other.0.len());
        let layout = match output {
            "lists" => Layout::SortedLists,
            "pairs" | "set" => Layout::Pairs,
            "records" | "dict" => Layout::Records,
            "coo32" if i32::try_from(points).is_ok() => Layout::Coo32,
            _ => Layout::Coo64,
        };
        let is_brief = self.0.pairs_briefly(&other.0);
        match (run(py, is_brief, || self.0.links(&other.0, radius, layout))?, output) {
            (Links::Pairs(pairs), "set") => set_of(py, &pairs, points),
            (Links::Records(records), "dict") => dict_of(py, &records, points),
            (links, _) => into_python(py, links, points),
        }
    }

    fn pair_histogram<'py>(
        &self,
        py: Python<'py>,
        other: &Self,
        radii: Numbers<'py>,
        own_weights: Option<Numbers<'py>>,
        other_weights: Option<Numbers<'py>>,
    ) -> Object<'py> {
        let [own, theirs] = [&own_weights, &other_weights]
            .map(|weights| weights.as_ref().map(Numbers::as_slice).transpose());
        let (radii, weights) = (radii.as_slice()?, [own?, theirs?]);
        let is_brief = self.0.pairs_briefly(&other.0);
        Ok(match run(py, is_brief, || self.0.pair_histogram(&other.0, radii, weights))? {
            Histogram::Counts(pairs) => counts(py, pairs).into_any(),
            Histogram::Sums(sums) => sums.into_pyarray(py).into_any(),
        })
    }
}

impl PyKdTree {
    fn is_brief(&self, x: &[f64]) -> bool {
        self.0.answers_briefly(x.len() / self.0.dimensions())
    }

    fn with_balls<R: Send>(
        &self,
        py: Python<'_>,
        x: &Numbers<'_>,
        radii: &Radii<'_>,
        search: impl FnOnce(&KdTree, &[f64], &[f64]) -> Result<R, Error> + Send,
    ) -> PyResult<R> {
        let x = x.as_slice()?;
        let radii = match radii {
            Radii::Same(radius) => &[radius.value()],
            Radii::Each(radii) => radii.as_slice()?,
        };
        run(py, self.is_brief(x), || search(&self.0, x, radii))
    }
}

/// Lists become lists, and all else arrays that take over the memory. Indices are below `points`.
fn into_python(py: Python<'_>, links: Links, points: usize) -> Object<'_> {
    match links {
        Links::Lists(found, rows) => {
            admit(found.len(), rows.len() * LIST_BYTES[0] + found.len() * LIST_BYTES[1], points)?;
            let (mut ints, lists) = (Ints::new(py, points, found.len()), PyList::empty(py));
            let mut signals = SignalCheck::default();
            for row in rows {
                signals.after(py, 1 + row.len())?;
                lists.append(PyList::new(py, found[row].iter().map(|&at| ints.get(at.into())))?)?;
            }
            Ok(lists.into_any())
        }
        Links::Pairs(pairs) => {
            let shape = [pairs.len(), 2];
            Ok(pairs.into_flattened().into_pyarray(py).reshape(shape)?.into_any())
        }
        Links::Records(records) => Ok(Link::words_of(records).into_pyarray(py).into_any()),
        Links::Coo32(rows, columns, values) => {
            let places = (rows.into_pyarray(py), columns.into_pyarray(py));
            (values.into_pyarray(py), places).into_bound_py_any(py)
        }
        Links::Coo64(rows, columns, values) => {
            let places = (rows.into_pyarray(py), columns.into_pyarray(py));
            (values.into_pyarray(py), places).into_bound_py_any(py)
        }
    }
}

fn set_of<'py>(py: Python<'py>, pairs: &[[i64; 2]], points: usize) -> Object<'py> {
    admit(pairs.len(), pairs.len() * HASHED_PAIR_BYTES, points)?;
    let (mut ints, set) = (Ints::new(py, points, 2 * pairs.len()), PySet::empty(py)?);
    let mut signals = SignalCheck::default();
    for &[first, second] in pairs {
        signals.after(py, 1)?;
        set.add((ints.get(first), ints.get(second)))?;
    }
    Ok(set.into_any())
}

fn dict_of<'py>(py: Python<'py>, records: &[Link], points: usize) -> Object<'py> {
    admit(records.len(), records.len() * HASHED_PAIR_BYTES, points)?;
    let (mut ints, dict) = (Ints::new(py, points, 2 * records.len()), PyDict::new(py));
    let mut signals = SignalCheck::default();
    for link in records {
        signals.after(py, 1)?;
        dict.set_item((ints.get(link.first), ints.get(link.second)), link.distance)?;
    }
    Ok(dict.into_any())
}

/// Fails unless there is room for `bytes`, and for the `int` of each point that is in a pair.
fn admit(pairs: usize, bytes: usize, points: usize) -> PyResult<()> {
    let bytes = bytes as u128 + 40 * points.min(2 * pairs) as u128;
    let what = format_args!("the Python objects of {pairs} pairs");
    nearfield::admit_memory(bytes, what, "ask for an array, or for a count").map_err(raise)
}

/// One `int` for each point, which all its mentions share.
struct Ints<'py> {
    py: Python<'py>,
    /// Empty if most points are never mentioned.
    made: Vec<Option<Bound<'py, PyInt>>>,
}

impl<'py> Ints<'py> {
    fn new(py: Python<'py>, points: usize, mentions: usize) -> Self {
        Self { py, made: vec![None; if mentions > 2 * points { points } else { 0 }] }
    }

    #[inline]
    fn get(&mut self, index: i64) -> Bound<'py, PyInt> {
        let make = || PyInt::new(self.py, index);
        self.made
            .get_mut(index as usize)
            .map_or_else(make, |int| int.get_or_insert_with(make).clone())
    }
}

/// Looks for Ctrl-C now and then, in a loop that holds the GIL.
#[derive(Default)]
struct SignalCheck {
    items: usize,
}

impl SignalCheck {
    #[inline]
    fn after(&mut self, py: Python<'_>, items: usize) -> PyResult<()> {
        self.items += items;
        if self.items < SIGNAL_STRIDE {
            return Ok(());
        }
        self.items = 0;
        py.check_signals()
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyKdTree>()
}
