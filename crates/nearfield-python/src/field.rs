//! A field on its device.

use std::num::NonZeroUsize;
use std::sync::Arc;

use nearfield::field::{
    CloudDistance, CudaField, Expression, Field, FieldKind, Grid, GridLayout, Region, Resolution,
    SampleOptions, Sampler, Source, SurfaceOptions, marching_cubes,
};
use nearfield::{Device, Error, IndexOptions};
use numpy::{IntoPyArray, PyArray3, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{fields, index_rows, rows};
use crate::cloud::PyCloudIndex;
use crate::gpu::{Answer, Given};
use crate::grid::{Layout, PyGrid, mesh_to_python};
use crate::mesh::PyMeshIndex;
use crate::{index_options, raise, signals};

/// The lowest and the highest corner of a box.
pub type Corners = [[f64; 3]; 2];

/// A device and a number of threads.
type Placement = (String, Option<NonZeroUsize>);

#[derive(FromPyObject)]
enum ResolutionArgument {
    #[pyo3(from_item_all)]
    Longest { resolution: usize },
    #[pyo3(from_item_all)]
    Spacing { spacing: f64 },
    #[pyo3(from_item_all)]
    Shape { shape: [usize; 3] },
}

#[pyclass(frozen, name = "Field", module = "nearfield._nearfield")]
pub struct PyField {
    field: Arc<dyn Field>,
    sampler: Sampler,
    options: IndexOptions,
    stored: Option<Arc<Grid>>,
}

impl PyField {
    fn build(
        py: Python<'_>,
        (device, threads): Placement,
        make: impl FnOnce() -> Result<Arc<dyn Field>, Error> + Send,
    ) -> PyResult<Self> {
        let options = index_options(&device, threads)?;
        let field = signals::interruptible(py, make)?;
        let sampler = signals::interruptible(py, || Sampler::shared(field.clone(), options))?;
        Ok(Self { field, sampler, options, stored: None })
    }

    /// Does work that Ctrl-C can stop, without the GIL.
    pub fn run<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Sampler) -> Result<R, Error> + Send,
    ) -> PyResult<R> {
        signals::interruptible(py, || work(&self.sampler))
    }

    /// The box that is named, or else the one around the surface.
    pub fn region(
        sampler: &Sampler,
        named: Option<Corners>,
        level: Option<f64>,
        padding: Option<f64>,
    ) -> Result<Region, Error> {
        let level = level.unwrap_or(sampler.field().level());
        let padding = padding.unwrap_or(Source::PADDING);
        match named {
            Some([min, max]) => Ok(Region { min, max }),
            None => sampler.region_around(level, padding),
        }
    }
}

#[pymethods]
impl PyField {
    #[staticmethod]
    fn of_mesh(
        py: Python<'_>,
        mesh: &PyMeshIndex,
        kind: &str,
        sign: &str,
        tolerance: Option<f64>,
        on: Placement,
    ) -> PyResult<Self> {
        Self::build(py, on, || kind.parse::<FieldKind>()?.of(&mesh.0, sign.parse()?, tolerance))
    }

    #[staticmethod]
    fn of_cloud(py: Python<'_>, cloud: &PyCloudIndex, on: Placement) -> PyResult<Self> {
        Self::build(py, on, || Ok(Arc::new(CloudDistance::new(&cloud.0)?)))
    }

    #[staticmethod]
    fn of_grid(py: Python<'_>, grid: &PyGrid, on: Placement) -> PyResult<Self> {
        let field = Self::build(py, on, || Ok(grid.0.clone()))?;
        Ok(Self { stored: Some(grid.0.clone()), ..field })
    }

    #[staticmethod]
    fn of_text(
        py: Python<'_>,
        text: &str,
        leaves: Vec<(String, Py<Self>)>,
        on: Placement,
    ) -> PyResult<Self> {
        let leaves = leaves.iter().map(|(name, leaf)| (name.as_str(), leaf.get().field.clone()));
        Self::build(py, on, || Ok(Arc::new(Expression::with_leaves(text, leaves)?)))
    }

    #[staticmethod]
    fn of_cuda(
        py: Python<'_>,
        code: &str,
        is_ptx: bool,
        arrays: Vec<PyReadonlyArray1<'_, u8>>,
        on: Placement,
    ) -> PyResult<Self> {
        let arrays = arrays.iter().map(|array| array.as_slice()).collect::<Result<Vec<_>, _>>()?;
        let load = if is_ptx { CudaField::from_ptx } else { CudaField::compile };
        // SAFETY: the user answers for the code, as the docstring of `CudaField` says.
        Self::build(py, on, || Ok(Arc::new(unsafe { load(code, &arrays) }?)))
    }

    /// The same field on another device. `auto` keeps its device, and `None` its threads.
    fn on(&self, py: Python<'_>, on: Placement) -> PyResult<Self> {
        let (device, threads) = on;
        let mut options = index_options(&device, threads.or(self.options.threads))?;
        if options.device == Device::Auto {
            options.device = self.options.device;
        }
        let sampler = if options == self.options {
            self.sampler.clone()
        } else {
            py.detach(|| Sampler::shared(self.field.clone(), options)).map_err(raise)?
        };
        Ok(Self { field: self.field.clone(), sampler, options, stored: self.stored.clone() })
    }

    fn values<'py>(&self, py: Python<'py>, given: Given<'py>) -> Answer<'py> {
        given.per_point(
            py,
            |points, out| self.sampler.values_on_gpu(points, out),
            |points| self.sampler.values(points),
        )
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        layout: Layout,
        band: Option<f64>,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let layout = GridLayout::from(layout);
        let grid = self.run(py, |sampler| match band {
            Some(width) => sampler.sample_clamped(layout, width),
            None => sampler.sample(layout),
        })?;
        grid.into_values().into_pyarray(py).reshape(layout.shape)
    }

    fn sample_band<'py>(
        &self,
        py: Python<'py>,
        layout: Layout,
        width: f64,
    ) -> PyResult<Bound<'py, PyDict>> {
        let band = self.run(py, |sampler| sampler.sample_band(layout.into(), width))?;
        Ok(fields!(py, index: index_rows(py, &band.index)?, values: band.values.into_pyarray(py)))
    }

    /// The samples for a surface. A stored grid keeps its own, unless others are asked for.
    fn layout(
        &self,
        py: Python<'_>,
        level: Option<f64>,
        fineness: Option<ResolutionArgument>,
        named: Option<Corners>,
        padding: Option<f64>,
    ) -> PyResult<(Layout, Option<String>)> {
        if let (None, Some(grid), None) = (&fineness, &self.stored, named) {
            return Ok((grid.layout().into(), None));
        }
        let resolution = fineness.map(|fineness| match fineness {
            ResolutionArgument::Longest { resolution } => Resolution::Longest(resolution),
            ResolutionArgument::Spacing { spacing } => Resolution::Spacing(spacing),
            ResolutionArgument::Shape { shape } => Resolution::Shape(shape),
        });
        self.run(py, |sampler| {
            let region = Self::region(sampler, named, level, padding)?;
            let (layout, warning) = sampler.layout_for_surface(region, level, resolution)?;
            Ok((layout.into(), warning))
        })
    }

    fn surface<'py>(
        &self,
        py: Python<'py>,
        layout: Layout,
        level: Option<f64>,
        cap: bool,
    ) -> PyResult<Bound<'py, PyDict>> {
        let layout = layout.into();
        let options = SurfaceOptions::default().level(level).cap(cap);
        let mesh = self.run(py, |sampler| match &self.stored {
            Some(grid) if grid.layout() == layout => {
                marching_cubes(layout, grid.values(), options, self.options)
            }
            _ => sampler.surface(layout, options),
        })?;
        mesh_to_python(py, mesh)
    }

    fn training_samples<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        seed: u64,
        near: Option<f64>,
        spread: Option<f64>,
        named: Option<Corners>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let usual = SampleOptions::default();
        let options = usual.seed(seed).near(near.unwrap_or(usual.near)).spread(spread);
        let samples = self.run(py, |sampler| {
            sampler.training_samples(count, Self::region(sampler, named, None, None)?, options)
        })?;
        Ok(fields!(py,
            points: rows(py, samples.points)?,
            values: samples.values.into_pyarray(py),
            near: samples.near,
        ))
    }

    fn corners(
        &self,
        py: Python<'_>,
        level: Option<f64>,
        padding: Option<f64>,
    ) -> PyResult<Corners> {
        self.run(py, |sampler| Self::region(sampler, None, level, padding))
            .map(|found| [found.min, found.max])
    }

    pub fn level(&self) -> f64 {
        self.field.level()
    }

    fn device(&self) -> &'static str {
        self.sampler.device().name()
    }
}
