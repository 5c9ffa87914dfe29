//! A mesh, a cloud and a field on their devices. Each query tells `auto` its size.

use std::sync::Arc;

use nearfield_core::backend::icp::Target;
use nearfield_core::backend::{FacingSearch, Found, Search};
use nearfield_core::cloud::pairs::Pairs;
use nearfield_core::cloud::probe::{BALL_SUMS, CYLINDER_SUMS, Probe};
use nearfield_core::cloud::{Queries, Radius, Table};
use nearfield_core::cpu::{CpuCloud, SimdLevel};
use nearfield_core::field::Descriptor;

use super::IndexOptions;
use super::arrays::ARRAY_DEVICE;
use super::capabilities::*;
use super::cost_model::Load;
use super::placement::{Placement, is_standby};

/// The bytes of a neighbour's distance and index.
pub const ENTRY_BYTES: u128 = 16;
/// The entries of a result that cost as much as their query.
const ENTRIES_PER_QUERY: usize = 8;
/// The queries for one neighbour that cost as much as the sums of a ball or a cylinder.
const QUERIES_PER_PROBE: usize = 3;
/// Fewer rows leave most of a GPU idle, however long they are.
const MIN_ROWS_TO_FILL_A_GPU: usize = 4096;

fn first_site(options: IndexOptions) -> Site {
    Site { gpu: 0, threads: options.pool() }
}

pub type PlacedMesh = Placement<dyn Mesh>;

impl PlacedMesh {
    /// `earlier` is the same mesh before it moved.
    pub fn of_mesh(
        surface: Arc<Surface>,
        options: IndexOptions,
        earlier: Option<&Self>,
    ) -> Outcome<Self> {
        let workload = Workload::Mesh { faces: surface.triangles.len() };
        let backend = options.device.backend()?;
        let state = earlier.and_then(|earlier| earlier.on_any_gpu()?.refit_state());
        let primary = backend.mesh(
            &surface,
            state.as_ref(),
            first_site(options),
            is_standby(options, workload),
        )?;
        let replicate = move |_: &_, other: &dyn Backend, site| {
            other.mesh(&surface, state.as_ref(), site, false)
        };
        Ok(Self::new(primary, (backend.device(), 0), options, Some(workload), replicate))
    }

    /// On the arrays' GPU, whichever device the options name.
    pub fn of_arrays(mesh: DeviceMeshes<'_>, options: IndexOptions) -> Result<Self, BatchError> {
        let primary = ARRAY_DEVICE.backend()?.mesh_from_arrays(mesh, options.pool())?;
        Ok(Self::built_on(mesh.stream().gpu, primary, options))
    }

    /// Around a mesh that a GPU has built from its arrays.
    pub fn built_on(gpu: usize, primary: Box<dyn Mesh>, options: IndexOptions) -> Self {
        let replicate = |primary: &(dyn Mesh + 'static), other: &dyn Backend, site| {
            other.mesh(primary.arrays()?.surface()?, None, site, false)
        };
        Self::new(primary, (ARRAY_DEVICE, gpu), options, None, replicate)
    }

    pub(super) fn load(&self, queries: usize, for_rays: bool) -> Load {
        Load { queries, bytes: 0, pending_build: self.primary.pending_build(for_rays) }
    }

    /// Has `ask` find the closest points of so many `queries`.
    fn closest<R>(
        &self,
        queries: usize,
        ask: impl Fn(&dyn SurfaceBackend) -> Outcome<R>,
    ) -> Outcome<R> {
        self.run(self.load(queries, false), |mesh| ask(mesh))
    }

    /// Has `ask` follow rays, which cost as much as so many `queries` for a distance.
    pub fn rays<R>(
        &self,
        queries: usize,
        ask: impl Fn(&dyn RayBackend) -> Outcome<R>,
    ) -> Outcome<R> {
        self.run(self.load(queries, true), |mesh| ask(mesh))
    }

    /// Runs `work`, which pairs about `count` points with the mesh's `surface`.
    pub fn with_pairing<R>(
        &self,
        surface: &Surface,
        count: usize,
        mut work: impl FnMut(&dyn Pairing) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.run_job(self.load(count, false), |mesh| match mesh.pairing() {
            Some(own) => work(&*own),
            None => work(&HostPairing(Target::Mesh(mesh, surface), self.options.pool())),
        })
    }
}

impl SurfaceBackend for PlacedMesh {
    fn nearest(&self, points: Points<'_>, search: Search) -> Outcome<Found> {
        self.closest(points.len(), |backend| backend.nearest(points, search))
    }

    fn nearest_facing(
        &self,
        points: Points<'_>,
        normals: Points<'_>,
        search: FacingSearch,
    ) -> Outcome<Found> {
        self.closest(points.len(), |backend| backend.nearest_facing(points, normals, search))
    }
}

pub struct PlacedCloud {
    pub placement: Placement<dyn Cloud>,
    pub len: usize,
    /// If it has a periodic axis, only the queries that know of images are answered.
    pub cell: Cell,
}

impl PlacedCloud {
    pub fn new(points: Points<'_>, cell: Cell, options: IndexOptions) -> Outcome<Self> {
        let is_standby = is_standby(options, Workload::Cloud { points: points.len() });
        let backend = options.device.backend()?;
        let primary = build_cloud(backend, points, cell, first_site(options), is_standby)?;
        Ok(Self::around(primary, (backend.device(), 0), (points.len(), cell), options))
    }

    /// On the points' GPU, whichever device the options name.
    pub fn from_arrays(
        points: DevicePoints<'_>,
        cell: Cell,
        options: IndexOptions,
    ) -> Outcome<Self> {
        let primary = ARRAY_DEVICE.backend()?.cloud_from_arrays(points, cell, options.pool())?;
        Ok(Self::around(primary, (ARRAY_DEVICE, points.gpu()), (points.rows(), cell), options))
    }

    fn around(
        primary: Box<dyn Cloud>,
        at: (Device, usize),
        (len, cell): (usize, Cell),
        options: IndexOptions,
    ) -> Self {
        let replicate = move |primary: &(dyn Cloud + 'static), backend: &dyn Backend, site| {
            build_cloud(backend, Vec3::as_rows(&primary.points()?).into(), cell, site, false)
        };
        let workload = Some(Workload::Cloud { points: len });
        Self { placement: Placement::new(primary, at, options, workload, replicate), len, cell }
    }

    fn check_open(&self) -> Outcome<()> {
        let refusal = || DeviceError::unsupported("this call takes no index with a periodic cell");
        (self.cell.axes == 0).then_some(()).ok_or_else(refusal)
    }

    /// The CPU's BVH, which is built for a device that has none.
    pub fn host_bvh(&self) -> Outcome<Arc<CpuCloud>> {
        self.check_open()?;
        if let Some(bvh) = self.placement.primary.host_bvh()? {
            return Ok(bvh);
        }
        let points = self.placement.primary.points()?;
        let threads = self.placement.options.pool();
        CpuCloud::new(Vec3::as_rows(&points).into(), threads, SimdLevel::chosen()?).map(Arc::new)
    }

    /// Runs `work`, which pairs about `count` points with the cloud's `points` and their `normals`.
    pub fn with_pairing<R>(
        &self,
        points: &[Vec3],
        normals: &[Vec3],
        count: usize,
        mut work: impl FnMut(&dyn Pairing) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.check_open()?;
        self.placement.run_job(self.load(count), |cloud| {
            work(&*cloud.pairing(points, normals, self.placement.options.pool())?)
        })
    }

    pub(super) fn load(&self, queries: usize) -> Load {
        Load { queries, bytes: 0, pending_build: self.placement.primary.pending_build() }
    }

    #[inline]
    fn search<R>(
        &self,
        load: Load,
        mut ask: impl FnMut(&dyn NeighborBackend) -> Outcome<R>,
    ) -> Outcome<R> {
        self.check_open()?;
        self.placement.run(load, |cloud| ask(cloud.neighbors()?))
    }

    fn search_images<R>(
        &self,
        load: Load,
        mut ask: impl FnMut(&dyn ImageBackend) -> Outcome<R>,
    ) -> Outcome<R> {
        let refusal = || refuse(self.placement.primary_device, "a list of pairs");
        self.placement.run(load, |cloud| cloud.images().map_or_else(refusal, &mut ask))
    }

    /// This and the next two are as in [`ImageBackend`], with a cell or with none.
    pub fn count_images(&self, queries: Queries<'_>, radius: Radius<'_>) -> Outcome<Vec<u64>> {
        let load = self.load(queries.len(self.len));
        match (self.cell.axes, radius) {
            (0, Radius::Same(radius)) => self.count(queries, radius),
            (0, _) => self.search(load, |backend| backend.count_each(queries, radius)),
            _ => self.search_images(load, |backend| backend.count_images(queries, radius)),
        }
    }

    #[inline]
    pub fn fill_images(
        &self,
        queries: Queries<'_>,
        radius: f64,
        table: &mut Table<'_>,
    ) -> Outcome<()> {
        if self.cell.axes == 0 {
            return self.fill(queries, radius, table);
        }
        let load = self.fill_load(queries, table);
        self.search_images(load, |backend| backend.fill_images(queries, radius, table))
    }

    /// The CPU lists pairs faster than a bus would bring them, so `auto` weighs nothing.
    pub fn pairs(&self, radius: f64, is_full: bool) -> Outcome<Pairs> {
        self.search_images(Load::default(), |backend| backend.pairs(radius, is_full))
    }

    /// This and the following queries are as in [`NeighborBackend`].
    pub fn distance_sums(&self, queries: Queries<'_>, k: usize) -> Outcome<Vec<f64>> {
        let load = self.load(queries.len(self.len) * (1 + k / ENTRIES_PER_QUERY));
        self.search(load, |backend| backend.distance_sums(queries, k))
    }

    pub fn ball_sums(&self, centres: Points<'_>, probe: Probe) -> Outcome<Vec<[f64; BALL_SUMS]>> {
        let load = self.load(centres.len() * QUERIES_PER_PROBE);
        self.search(load, |backend| backend.ball_sums(centres, probe))
    }

    pub fn cylinder_sums(
        &self,
        centres: Points<'_>,
        axes: Points<'_>,
        probe: Probe,
    ) -> Outcome<Vec<[f64; CYLINDER_SUMS]>> {
        let load = self.load(centres.len() * QUERIES_PER_PROBE);
        self.search(load, |backend| backend.cylinder_sums(centres, axes, probe))
    }

    pub fn count(&self, queries: Queries<'_>, radius: f64) -> Outcome<Vec<u64>> {
        self.search(self.load(queries.len(self.len)), |backend| backend.count(queries, radius))
    }

    pub fn fill(&self, queries: Queries<'_>, radius: f64, table: &mut Table<'_>) -> Outcome<()> {
        self.search(self.fill_load(queries, table), |backend| backend.fill(queries, radius, table))
    }

    fn fill_load(&self, queries: Queries<'_>, table: &Table<'_>) -> Load {
        let rows = queries.len(self.len);
        let entries = if rows < MIN_ROWS_TO_FILL_A_GPU { 0 } else { table.rows.start(rows) };
        Load {
            bytes: entries * ENTRY_BYTES as usize,
            ..self.load(rows + entries / ENTRIES_PER_QUERY)
        }
    }
}

fn build_cloud(
    backend: &dyn Backend,
    points: Points<'_>,
    cell: Cell,
    site: Site,
    is_standby: bool,
) -> Outcome<Box<dyn Cloud>> {
    match cell.axes {
        0 => backend.cloud(points, site, is_standby),
        _ => backend.periodic_cloud(points, cell, site),
    }
}

pub struct PlacedField {
    pub placement: Placement<dyn Evaluator>,
    pub field: Arc<dyn Field>,
}

impl PlacedField {
    pub fn new(field: Arc<dyn Field>, options: IndexOptions) -> Outcome<Self> {
        let needs_cpu = field.descriptor().any(&|part| matches!(part, Descriptor::Host));
        let needs_cuda = field.descriptor().any(&|part| matches!(part, Descriptor::Device(_)));
        let picks_cuda = options.device == Device::Auto && needs_cuda;
        let backend = if picks_cuda { Device::Cuda } else { options.device }.backend()?;
        let primary = backend.field(&field, first_site(options))?;
        let shared = field.clone();
        let replicate = move |_: &_, other: &dyn Backend, site| other.field(&shared, site);
        let workload = (!needs_cpu).then_some(Workload::Field);
        let placement =
            Placement::new(primary, (backend.device(), 0), options, workload, replicate);
        Ok(Self { placement, field })
    }

    /// Has `ask` do work that takes about so many `values` of the field.
    pub fn evaluate<R>(
        &self,
        values: usize,
        mut ask: impl FnMut(&dyn FieldBackend) -> Outcome<R>,
    ) -> Outcome<R> {
        // A winding number's cost is known only once its boundary is, so only `auto` asks.
        let cost = if self.placement.has_choice() { self.field.descriptor().cost() } else { 1.0 };
        let load = Load { queries: (values as f64 * cost) as usize, ..Load::default() };
        self.placement.run(load, |field| ask(field))
    }
}
