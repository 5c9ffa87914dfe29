//! A batch of meshes on the GPU, with each part that signs need built by the first call that asks.
//!
//! The GPU works out the signs of [`Regular`] meshes. The others go to the host, which has the rules
//! for cracks, turned faces, shared walls and nested bodies.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytemuck::Zeroable;
use nearfield_core::backend::arrays::Strided;
use nearfield_core::backend::batch::{BatchError, Meshes, RefitState};
use nearfield_core::backend::{DeviceError, NO_FACE};
use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::sign::open_shell::Uniform;
use nearfield_core::mesh::sign::{Side, SignFlaws, SignMethod, Signer};
use nearfield_core::mesh::surface::{Need, Surface};
use nearfield_core::mesh::winding::curtain::RUNS;
use nearfield_core::mesh::winding::{Question, Weight};
use nearfield_core::runtime::memory::large_vec;
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::threads::Threads;

use super::geometry::{FaceOrder, Geometry, one_mesh};
use super::signs::{DeviceNormals, MAX_REACH_PAIRS, SideSearch};
use super::topology::{DeviceTopology, Regular};
use super::upload::{HostMesh, UploadedSigns};
use crate::driver::{Current, DeviceBuffer, Gpu, Result};
use crate::kernels::triangles::Outline;
use crate::kernels::{Signs, SurfaceView};

/// The queries for each face whose rays cost as much as finding the sides of solids: on the GPU, and
/// on the host.
const RAYS_PER_FACE: [usize; 2] = [8, 64];

/// What the next build of the same faces starts from.
#[derive(Clone)]
pub struct Earlier {
    /// Work on another stream could come before this has been written.
    stream: Option<usize>,
    gpu: usize,
    order: Arc<FaceOrder>,
    topology: Option<Arc<DeviceTopology>>,
    hosts: Vec<Arc<Surface>>,
}

impl Earlier {
    /// What a state holds for a call, if it is of any use there.
    pub fn of<'a>(state: Option<&'a RefitState>, current: &Current) -> Option<&'a Self> {
        let earlier = state?.downcast_ref::<Self>()?;
        let is_ready = earlier.stream.is_none() || earlier.stream == current.callers_stream;
        (is_ready && earlier.gpu == current.gpu.number && !current.is_capturing())
            .then_some(earlier)
    }
}

/// The host's signs that can be copied.
#[derive(Clone, Copy)]
enum Upload {
    Normals,
    /// The winding number of all the faces.
    Winding,
    /// That of [`Surface::interior`].
    Interior,
    Default,
}

struct DeviceBoundary {
    weights: DeviceBuffer<Weight>,
    steps: DeviceBuffer<[[f64; RUNS]; 3]>,
    joined: DeviceBuffer<u8>,
}

pub struct DeviceSurface {
    pub geometry: Geometry,
    /// Empty if the meshes were not waited for. They then have no signs.
    pub outlines: Vec<Outline>,
    gpu: &'static Gpu,
    threads: Threads,
    /// The caller's stream, for meshes that live within one of its calls. Any other's parts are built
    /// on the shared stream, and are ready for all.
    stream: Option<usize>,
    earlier_topology: Option<Arc<DeviceTopology>>,
    earlier_hosts: Vec<Arc<Surface>>,
    has_signed: AtomicBool,
    hosts: OnceLock<Vec<HostMesh>>,
    topology: OnceLock<Arc<DeviceTopology>>,
    regular: OnceLock<Option<Regular>>,
    normals: OnceLock<DeviceNormals>,
    sides: OnceLock<Option<DeviceBuffer<Side>>>,
    uploads: [OnceLock<UploadedSigns>; 4],
    fronts: OnceLock<DeviceBuffer<Vec3>>,
    boundary: OnceLock<DeviceBoundary>,
}

/// Fills a cell on first use. If another thread was first, its part serves as well.
pub(crate) fn lazily<T>(cell: &OnceLock<T>, build: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| build().map(|part| cell.get_or_init(|| part)), Ok)
}

impl DeviceSurface {
    /// Builds meshes for the rest of this call. Unless they `are_checked`, nothing waits for the GPU.
    ///
    /// # Safety
    /// The arrays must be on the GPU until the call's work is done.
    pub unsafe fn transient(
        current: &Current,
        meshes: &Meshes,
        earlier: Option<&Earlier>,
        are_checked: bool,
        threads: Threads,
    ) -> Result<Self, BatchError> {
        let order = earlier.map(|earlier| &*earlier.order);
        // SAFETY: the caller answers for the arrays.
        let (geometry, outlines) = unsafe {
            match are_checked {
                true => Geometry::checked(current, meshes, order)?,
                false => (Geometry::queue(current, meshes, order)?, Vec::new()),
            }
        };
        Ok(Self {
            geometry,
            outlines,
            gpu: current.gpu,
            threads,
            stream: current.callers_stream,
            earlier_topology: earlier.and_then(|earlier| earlier.topology.clone()),
            earlier_hosts: earlier.map(|earlier| earlier.hosts.clone()).unwrap_or_default(),
            has_signed: false.into(),
            hosts: OnceLock::new(),
            topology: OnceLock::new(),
            regular: OnceLock::new(),
            normals: OnceLock::new(),
            sides: OnceLock::new(),
            uploads: Default::default(),
            fronts: OnceLock::new(),
            boundary: OnceLock::new(),
        })
    }

    /// Builds one mesh that any stream may use at once.
    ///
    /// # Safety
    /// The arrays must be on the GPU during the call.
    pub unsafe fn kept(
        current: &Current,
        mesh: &Meshes,
        earlier: Option<&RefitState>,
        threads: Threads,
    ) -> Result<Self, BatchError> {
        current.check_may_wait()?;
        // SAFETY: the caller answers for the arrays.
        let built =
            unsafe { Self::transient(current, mesh, Earlier::of(earlier, current), true, threads) };
        Ok(Self { stream: None, ..built? })
    }

    /// The same from the host's mesh, with the current thread pool's help.
    pub fn of_host(
        current: &Current,
        surface: &Arc<Surface>,
        earlier: Option<&RefitState>,
        threads: Threads,
    ) -> Result<Self> {
        let vertices = DeviceBuffer::copy_of(current, &surface.vertices())?;
        let faces = DeviceBuffer::copy_of(current, &surface.faces)?;
        let mesh = one_mesh(Strided::dense(vertices.address, 0), vertices.len, &faces);
        // SAFETY: both arrays have these rows.
        let built =
            unsafe { Self::kept(current, &mesh, earlier, threads) }.map_err(
                |error| match error {
                    BatchError::Device(error) => error,
                    BatchError::Mesh { error, .. } => {
                        DeviceError::unsupported(format!("cuda: {error}"))
                    }
                },
            )?;
        let hosts = vec![HostMesh { surface: surface.clone(), rows: Vec::new() }].into();
        Ok(Self { hosts, earlier_hosts: Vec::new(), ..built })
    }

    pub fn refit_state(&self) -> RefitState {
        let surfaces =
            |hosts: &Vec<HostMesh>| hosts.iter().map(|own| own.surface.clone()).collect();
        Arc::new(Earlier {
            stream: self.stream,
            gpu: self.gpu.number,
            order: self.geometry.order.clone(),
            topology: self.topology.get().or(self.earlier_topology.as_ref()).cloned(),
            hosts: self.hosts.get().map_or_else(|| self.earlier_hosts.clone(), surfaces),
        })
    }

    /// Builds a part on its first use.
    fn part<'a, T>(
        &self,
        cell: &'a OnceLock<T>,
        build: impl FnOnce(&Current) -> Result<T>,
    ) -> Result<&'a T> {
        lazily(cell, || {
            let current = self.gpu.enter_on(self.stream)?;
            let part = build(&current)?;
            current.hand_over().map(|()| part)
        })
    }

    /// The same for one that takes the host's threads.
    fn host_part<'a, T: Send + Sync>(
        &self,
        cell: &'a OnceLock<T>,
        build: impl FnOnce(&Current) -> Result<T> + Send,
    ) -> Result<&'a T> {
        cell.get().map_or_else(|| self.threads.run(|| self.part(cell, build))?, Ok)
    }

    /// The meshes on the host, if they have been there.
    pub fn known_hosts(&self) -> Option<&[HostMesh]> {
        self.hosts.get().map(Vec::as_slice)
    }

    /// The meshes on the host, with what a call needs built.
    pub fn hosts(&self, need: Need) -> Result<&[HostMesh]> {
        let hosts = self.host_part(&self.hosts, |current| {
            let vertices = self.geometry.vertices(current)?.to_vec(current)?;
            let faces = self.geometry.faces.to_vec(current)?;
            let SurfaceView { face_count, vertex_count, .. } = self.geometry.view;
            let items = vertices
                .par_chunks(vertex_count as usize)
                .zip(faces.par_chunks(face_count as usize));
            let earlier = |item: usize| self.earlier_hosts.get(item).map(Arc::as_ref);
            items
                .enumerate()
                .map(|(item, (vertices, faces))| host_mesh(earlier(item), vertices, faces))
                .collect()
        })?;
        match &hosts[..] {
            [only] => only.surface.prepare(need, self.threads)?,
            _ => self.threads.run(|| {
                hosts.par_iter().try_for_each(|own| own.surface.prepare(need, self.threads))
            })??,
        }
        Ok(hosts)
    }

    fn regular(&self) -> Result<Option<&Regular>> {
        let regular = self.part(&self.regular, |current| {
            let topology = lazily(&self.topology, || {
                DeviceTopology::new(current, &self.geometry, self.earlier_topology.as_ref())
            })?;
            Regular::new(current, &self.geometry, topology, &self.outlines, self.threads)
        });
        regular.map(Option::as_ref)
    }

    fn uploaded(&self, upload: Upload) -> Result<SurfaceView> {
        let cell = &self.uploads[upload as usize];
        let signs = lazily(cell, || {
            let (need, signer): (_, fn(&Surface) -> Signer<'_>) = match upload {
                Upload::Normals => (Need::Normals, |own| Signer::Normal(own.normals())),
                Upload::Winding => (Need::Winding, |own| Signer::Winding(own.winding())),
                Upload::Interior => (Need::Interior, |own| Signer::Winding(own.interior())),
                Upload::Default => {
                    (Need::Signs(SignMethod::Auto), |own| own.signer(SignMethod::Auto))
                }
            };
            let hosts = self.hosts(need)?;
            self.threads
                .run(|| UploadedSigns::new(&self.gpu.enter_on(self.stream)?, hosts, signer))?
        })?;
        Ok(signs.added_to(self.geometry.view))
    }

    fn view_with(&self, method: SignMethod, signs: Signs) -> SurfaceView {
        SurfaceView { signs: Signs { method: method as u32, ..signs }, ..self.geometry.view }
    }

    fn winding_of(&self, regular: &Regular) -> SurfaceView {
        let patches = regular.border.as_ref().map(|border| border.patches.signs);
        self.view_with(SignMethod::Winding, patches.unwrap_or(Signs::zeroed()))
    }

    /// `None` if a face has no area: the host then bridges it.
    fn normals_of(&self, regular: &Regular) -> Result<Option<&DeviceNormals>> {
        let build =
            |current: &Current| DeviceNormals::new(current, &self.geometry, &regular.topology);
        let have_area = self.outlines.iter().all(|outline| outline.degenerate == 0);
        have_area.then(|| self.part(&self.normals, build)).transpose()
    }

    /// The view with the pseudonormals, which signs by them.
    pub fn for_normals(&self) -> Result<SurfaceView> {
        match self.regular()?.map(|regular| self.normals_of(regular)).transpose()?.flatten() {
            Some(normals) => {
                Ok(self.view_with(SignMethod::Normal, normals.added_to(Signs::zeroed())))
            }
            None => self.uploaded(Upload::Normals),
        }
    }

    /// The view with the winding number of all the faces, which signs by that.
    pub fn for_winding(&self) -> Result<SurfaceView> {
        self.regular()?
            .map_or_else(|| self.uploaded(Upload::Winding), |own| Ok(self.winding_of(own)))
    }

    /// The same for the winding number that defines the inside.
    pub fn for_interior(&self) -> Result<SurfaceView> {
        let uniform = self.regular()?.filter(|regular| regular.kinds.is_some());
        uniform.map_or_else(|| self.uploaded(Upload::Interior), |own| Ok(self.winding_of(own)))
    }

    /// The view that signs so many distances by a method.
    pub fn for_signs(&self, method: SignMethod, queries: usize) -> Result<SurfaceView> {
        match method {
            SignMethod::Unsigned => Ok(self.geometry.view),
            SignMethod::Normal => self.for_normals(),
            SignMethod::Winding => self.for_winding(),
            SignMethod::Auto => self.for_default_signs(queries),
        }
    }

    /// The sides of solids only save rays. They are found once a mesh is asked again, or for much.
    fn for_default_signs(&self, queries: usize) -> Result<SurfaceView> {
        let faces = self.geometry.faces.len;
        let is_asked_again = self.has_signed.swap(true, Relaxed);
        let [repays_gpu, repays_host] =
            RAYS_PER_FACE.map(|rays| is_asked_again || queries / rays > faces);
        let Some((regular, kinds)) =
            self.regular()?.and_then(|own| Some((own, own.kinds.as_ref()?)))
        else {
            let is_solid = |own: &HostMesh| own.surface.pieces().sheets == 0;
            let by_rays = !repays_host && self.hosts(Need::Interior)?.iter().all(is_solid);
            return self.uploaded(if by_rays { Upload::Interior } else { Upload::Default });
        };
        let by_rays = self.winding_of(regular);
        let are_solids = matches!(kinds[0], Uniform::Solids { .. });
        if are_solids && (!repays_gpu || kinds.len() > 1) {
            return Ok(by_rays);
        }
        if let Some(normals) = self.normals_of(regular)? {
            let sides = self.part(&self.sides, |current| {
                let search = |is_sheet| {
                    SideSearch::new(current, (&self.geometry, regular, normals), by_rays, is_sheet)
                };
                let free_edges = regular.border.as_ref().map_or(0, |border| border.ends.len);
                match kinds[0] {
                    Uniform::Sheet { way, is_ragged } => search(true)?.of_sheet(way, is_ragged),
                    Uniform::Solids { .. } if free_edges * faces > MAX_REACH_PAIRS => Ok(None),
                    Uniform::Solids { .. } => search(false)?.of_solids().map(Some),
                }
            })?;
            if let Some(sides) = sides {
                let signs = Signs { sides: sides.address, ..normals.added_to(by_rays.signs) };
                return Ok(self.view_with(SignMethod::Auto, signs));
            }
        }
        if are_solids && !repays_host { Ok(by_rays) } else { self.uploaded(Upload::Default) }
    }

    /// Those of each mesh.
    pub fn flaws(&self, method: SignMethod) -> Result<Vec<SignFlaws>> {
        let none = SignFlaws::default();
        let regular = if method == SignMethod::Unsigned { None } else { self.regular()? };
        match (method, regular.map(|regular| &regular.kinds)) {
            (SignMethod::Auto, Some(Some(kinds))) => {
                let inside_out = |kind: &_| matches!(kind, &Uniform::Solids { inside_out: true });
                Ok(kinds
                    .iter()
                    .map(|kind| SignFlaws { inside_out: inside_out(kind), ..none })
                    .collect())
            }
            (SignMethod::Unsigned, _) | (SignMethod::Normal | SignMethod::Winding, Some(_)) => {
                Ok(vec![none; self.geometry.items])
            }
            _ => {
                let hosts = self.hosts(Need::Turned(method))?;
                hosts.iter().map(|own| own.surface.flaws(method, self.threads)).collect()
            }
        }
    }

    /// The normals of [`Surface::fronts`], of the first mesh.
    pub fn fronts(&self) -> Result<&DeviceBuffer<Vec3>> {
        let normals = &self.hosts(Need::Fronts)?[0].surface.fronts().normals;
        self.host_part(&self.fronts, |current| DeviceBuffer::copy_of(current, normals))
    }

    /// The view for the first mesh's winding numbers, to within a tolerance that may be zero.
    pub fn for_numbers(&self, tolerance: f64) -> Result<SurfaceView> {
        if !Question::is_exact(tolerance) || self.regular()?.is_some_and(|own| own.border.is_none())
        {
            return self.for_winding();
        }
        let exact = self.hosts(Need::ExactWinding)?[0].surface.exact_winding();
        let copy = self.host_part(&self.boundary, |current| {
            Ok(DeviceBoundary {
                weights: DeviceBuffer::copy_of(current, &exact.weights)?,
                steps: DeviceBuffer::copy_of(current, &exact.loops.steps)?,
                joined: DeviceBuffer::copy_of(current, &exact.loops.joined)?,
            })
        })?;
        Ok(SurfaceView {
            signs: Signs { weights: copy.weights.address, ..Signs::zeroed() },
            boundary_steps: copy.steps.address,
            boundary_joined: copy.joined.address,
            boundary_length: copy.steps.len as u32,
            ..self.geometry.view
        })
    }
}

/// A mesh that the GPU has checked, without its padding.
fn host_mesh(
    earlier: Option<&Surface>,
    vertices: &[Vec3],
    padded: &[[u32; 3]],
) -> Result<HostMesh> {
    let is_face = |row: &[u32; 3]| row[0] != NO_FACE;
    let (mut faces, mut rows) = (large_vec(padded.len()), Vec::new());
    faces.extend(padded.iter().copied().filter(is_face));
    if !padded[..faces.len()].iter().all(is_face) {
        rows = large_vec(faces.len());
        rows.extend((0..).zip(padded).filter(|(_, row)| is_face(row)).map(|(row, _)| row));
    }
    let surface = Surface::like(earlier, Vec3::as_rows(vertices).into(), &faces);
    let surface = surface.map_err(|error| DeviceError::failed(format!("cuda: {error}")))?;
    Ok(HostMesh { surface: Arc::new(surface), rows })
}
