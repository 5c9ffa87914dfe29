//! The inspection jobs. Each returns the keyword arguments of its result class.

use std::num::NonZeroUsize;

use nearfield::Transform;
use nearfield::inspection::{
    self, AlignOptions, ChangeOptions, CompareOptions, DeviationOptions, Direction, Fate,
    FilterOptions, Outliers, Reference, ThicknessOptions,
};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{FaceArray, PointArray, counts, fields, rows};
use crate::cloud::{PyCloudIndex, orientation};
use crate::mesh::PyMeshIndex;
use crate::signals::attend;
use crate::summary::{Limits, PyReport, PyStatistics, check, tolerance};
use crate::{index_options, raise};

type Outcome<'py> = PyResult<Bound<'py, PyDict>>;

#[derive(FromPyObject)]
pub enum Index<'py> {
    Mesh(Bound<'py, PyMeshIndex>),
    Cloud(Bound<'py, PyCloudIndex>),
}

impl Index<'_> {
    pub fn reference(&self) -> Reference<'_> {
        match self {
            Self::Mesh(mesh) => Reference::Mesh(&mesh.get().0),
            Self::Cloud(cloud) => Reference::Cloud(&cloud.get().0),
        }
    }
}

/// The defaults that the package's signatures show.
pub fn defaults(py: Python<'_>) -> Outcome<'_> {
    let (align, thickness) = (AlignOptions::default(), ThicknessOptions::default());
    Ok(fields!(py,
        align_samples: align.samples,
        iterations: align.iterations,
        k: Outliers::default().k,
        sigma: Outliers::default().sigma,
        min_neighbors: FilterOptions::default().min_neighbors,
        thickness_samples: thickness.samples,
        angle: thickness.angle,
        compare_samples: CompareOptions::default().samples,
    ))
}

#[pyfunction]
pub fn align<'py>(
    py: Python<'py>,
    points: PointArray<'py>,
    reference: Index<'py>,
    settings: (Option<[[f64; 4]; 4]>, Option<f64>, usize, usize),
) -> Outcome<'py> {
    let (start, max_distance, samples, iterations) = settings;
    let start = start.map(Transform::new).transpose().map_err(raise)?;
    let options = AlignOptions::default()
        .transform(start)
        .max_distance(max_distance)
        .samples(samples)
        .iterations(iterations);
    let (points, reference) = (points.view()?, reference.reference());
    let done =
        attend(py, || inspection::align(points, reference, &options, nearfield::unobserved))?;
    let free =
        done.free.iter().map(|motion| (motion.kind(), <(f64, f64, f64)>::from(motion.axis())));
    Ok(fields!(py,
        transform: PyArray1::from_slice(py, done.transform.rows().as_flattened()).reshape([4, 4])?,
        rms: done.rms,
        converged: done.converged,
        count: done.count,
        inliers: done.inliers,
        inlier_distance: done.inlier_distance,
        iterations: done.iterations,
        free: free.collect::<Vec<_>>(),
        device: done.device.name(),
        warnings: done.warnings,
    ))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct DeviationSettings {
    tolerance: Option<Limits>,
    require: Option<f64>,
    sign: String,
    flip: bool,
    max_distance: Option<f64>,
    plane: Option<usize>,
    exclude_boundary: bool,
}

impl DeviationSettings {
    pub fn options(self) -> PyResult<DeviationOptions> {
        Ok(DeviationOptions::default()
            .tolerance(tolerance(self.tolerance)?)
            .require(self.require)
            .sign(self.sign.parse().map_err(raise)?)
            .flip(self.flip)
            .max_distance(self.max_distance)
            .plane(self.plane)
            .exclude_boundary(self.exclude_boundary))
    }
}

#[pyfunction]
pub fn distance<'py>(
    py: Python<'py>,
    points: PointArray<'py>,
    reference: Index<'py>,
    settings: DeviationSettings,
    report: bool,
) -> Outcome<'py> {
    let options = settings.options()?.report(report);
    let (points, reference) = (points.view()?, reference.reference());
    let done =
        attend(py, || inspection::distance(points, reference, &options, nearfield::unobserved))?;
    Ok(fields!(py,
        distance: done.distance.into_pyarray(py),
        statistics: PyStatistics(done.summary.statistics),
        check: check(py, done.summary.check)?,
        skipped: done.summary.skipped,
        beyond: done.summary.beyond,
        boundary: done.summary.boundary,
        sign: done.summary.sign.name(),
        sign_summary: done.summary.sign_summary,
        device: done.summary.device.name(),
        warnings: done.summary.warnings,
        report: done.report.map(PyReport),
    ))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct FilterSettings {
    within: Option<f64>,
    beyond: Option<f64>,
    duplicates: bool,
    outliers: Option<(usize, f64)>,
    radius: Option<f64>,
    min_neighbors: usize,
    thin: Option<f64>,
}

#[pyfunction]
pub fn filter<'py>(
    py: Python<'py>,
    points: PointArray<'py>,
    reference: Option<Index<'py>>,
    settings: FilterSettings,
    device: &str,
    threads: Option<NonZeroUsize>,
) -> Outcome<'py> {
    let options = FilterOptions::default()
        .within(settings.within)
        .beyond(settings.beyond)
        .duplicates(settings.duplicates)
        .outliers(settings.outliers.map(|(k, sigma)| Outliers::default().k(k).sigma(sigma)))
        .radius(settings.radius)
        .min_neighbors(settings.min_neighbors)
        .thin(settings.thin)
        .index_options(index_options(device, threads)?);
    let (points, reference) = (points.view()?, reference.as_ref().map(Index::reference));
    let done =
        attend(py, || inspection::filter(points, reference, &options, nearfield::unobserved))?;
    Ok(fields!(py,
        keep: PyArray1::from_iter(py, done.fate.iter().map(|&fate| fate == Fate::Kept)),
        fate: PyArray1::from_iter(py, done.fate.iter().map(|&fate| fate as u8)),
        outlier_threshold: done.summary.outlier_threshold,
        warnings: done.summary.warnings,
        device: done.summary.device.name(),
    ))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ThicknessSettings {
    method: String,
    minimum: Option<f64>,
    require: Option<f64>,
    samples: usize,
    angle: f64,
}

#[pyfunction]
pub fn thickness<'py>(
    py: Python<'py>,
    mesh: (PointArray<'py>, FaceArray<'py>),
    settings: ThicknessSettings,
    report: bool,
    device: &str,
    threads: Option<NonZeroUsize>,
) -> Outcome<'py> {
    let options = ThicknessOptions::default()
        .method(settings.method.parse().map_err(raise)?)
        .minimum(settings.minimum)
        .require(settings.require)
        .samples(settings.samples)
        .angle(settings.angle)
        .report(report)
        .index_options(index_options(device, threads)?);
    let vertices = mesh.0.view()?;
    let faces = mesh.1.to_rows(vertices.len()).map_err(raise)?;
    let done =
        attend(py, || inspection::thickness(vertices, &faces, &options, nearfield::unobserved))?;
    Ok(fields!(py,
        vertex: done.vertex.into_pyarray(py),
        face: done.face.into_pyarray(py),
        statistics: PyStatistics(done.statistics),
        check: check(py, done.check)?,
        thinnest: <(f64, f64, f64)>::from(done.thinnest),
        skipped: done.skipped,
        beyond: done.beyond,
        device: done.device.name(),
        warnings: done.warnings,
        report: done.report.map(PyReport),
    ))
}

#[pyfunction]
pub fn compare<'py>(
    py: Python<'py>,
    shapes: (Index<'py>, Index<'py>),
    threshold: Option<f64>,
    samples: usize,
    report: bool,
) -> Outcome<'py> {
    let options = CompareOptions::default().threshold(threshold).samples(samples).report(report);
    let (a, b) = (shapes.0.reference(), shapes.1.reference());
    let done = attend(py, || inspection::compare(a, b, &options, nearfield::unobserved))?;
    let statistics = |way: &Direction| PyStatistics(way.statistics.clone());
    Ok(fields!(py,
        hausdorff: done.hausdorff(),
        hausdorff_bound: done.hausdorff_bound(),
        chamfer: done.chamfer(),
        f_score: done.f_score(),
        precision: done.a_to_b.share(),
        recall: done.b_to_a.share(),
        threshold: done.threshold,
        a_to_b: statistics(&done.a_to_b),
        b_to_a: statistics(&done.b_to_a),
        farthest: rows(py, vec![done.a_to_b.farthest, done.b_to_a.farthest])?,
        skipped: (done.a_to_b.skipped, done.b_to_a.skipped),
        device: done.device.name(),
        warnings: done.warnings,
        report: done.report.map(PyReport),
    ))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ChangeSettings {
    normal_radius: Vec<f64>,
    cylinder_radius: Option<f64>,
    max_distance: Option<f64>,
    registration_error: f64,
    viewpoint: Option<[f64; 3]>,
    axis: Option<[f64; 3]>,
}

#[pyfunction]
pub fn change<'py>(
    py: Python<'py>,
    before: &PyCloudIndex,
    after: &PyCloudIndex,
    core: Option<PointArray<'py>>,
    settings: ChangeSettings,
    report: bool,
) -> Outcome<'py> {
    let options = ChangeOptions::default()
        .normal_radius(settings.normal_radius)
        .cylinder_radius(settings.cylinder_radius)
        .max_distance(settings.max_distance)
        .registration_error(settings.registration_error)
        .orientation(orientation(settings.viewpoint, settings.axis)?)
        .report(report);
    let core = core.as_ref().map(PointArray::view).transpose()?;
    let done = attend(py, || {
        inspection::change(&before.0, &after.0, core, &options, nearfield::unobserved)
    })?;
    let (pairs, summary) = ([done.distance.len(), 2], done.summary);
    Ok(fields!(py,
        distance: done.distance.into_pyarray(py),
        level_of_detection: done.level_of_detection.into_pyarray(py),
        significant: done.significant.into_pyarray(py),
        spread: done.spread.into_flattened().into_pyarray(py).reshape(pairs)?,
        count: counts(py, done.count.into_flattened()).reshape(pairs)?,
        normal: rows(py, done.normal)?,
        statistics: PyStatistics(summary.statistics),
        skipped: summary.skipped,
        degenerate: summary.degenerate,
        beyond: summary.beyond,
        normal_radius: summary.normal_radius,
        cylinder_radius: summary.cylinder_radius,
        max_distance: summary.max_distance,
        device: summary.device.name(),
        warnings: summary.warnings,
        report: done.report.map(PyReport),
    ))
}
