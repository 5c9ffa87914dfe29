//! The index over a triangle mesh.

pub mod clearance;
mod gpu_arrays;
mod gradient;
mod insert;
pub mod parts;
pub mod rays;
mod results;
mod signs;

use std::sync::{Arc, OnceLock};

use nearfield_core::backend::{DeviceResult, FacingSearch, Found, SurfaceBackend};
use nearfield_core::mesh::parts::Parts;
use nearfield_core::mesh::surface::{MeshError, Need, Surface};
use nearfield_core::runtime::shortage::Shortage;

pub use insert::{InsertOptions, Insertion, insert_points};
pub use results::{Closest, Feature, RayHits};
pub(super) use signs::sign_warnings;

use super::{DistanceOptions, FacingOptions, MeshDescription};
use crate::base::{Bounds, Error, Points, Vec3, check_not_negative, debug_summary, ensure, memory};
use crate::device::{Device, IndexOptions, PlacedMesh};

/// How many rays cost the CPU as much as one distance query. It scales the cost model's input.
const RAYS_PER_DISTANCE: usize = 2;
/// The bytes of a row of [`Closest`], with those that lead to it.
const CLOSEST_BYTES: usize = 118;

/// A BVH over a triangle mesh, built once for any number of queries from any number of threads.
///
/// Every query keeps its row. One that is not finite, or that finds nothing, gets NaN and face -1.
/// Of faces at the same distance, the lowest wins.
///
/// The methods that describe the mesh and its signs return no error, and so panic if what they
/// build does not fit in memory. [`within_memory`](crate::within_memory) makes that an error.
pub struct MeshIndex {
    /// `None` if a GPU has built it from its arrays. That then copies it to the host on demand.
    surface: Option<Arc<Surface>>,
    /// The vertices and the faces of the input.
    counts: [usize; 2],
    pub(crate) placed: PlacedMesh,
    parts: Arc<Parts>,
    tessellation: Option<f64>,
    /// The box around each hole of its solids, once a clearance has needed them.
    holes: OnceLock<Vec<Bounds>>,
}

impl MeshIndex {
    /// Prepares a mesh whose faces count vertices from zero. The arrays are not kept. What only
    /// signs and normals need waits for the first call that asks for them.
    pub fn new<'a>(vertices: impl Into<Points<'a>>, faces: &[[u32; 3]]) -> Result<Self, Error> {
        Self::with_options(vertices, faces, IndexOptions::default())
    }

    /// As [`MeshIndex::new`]. A device that is named and cannot be used is an error.
    pub fn with_options<'a>(
        vertices: impl Into<Points<'a>>,
        faces: &[[u32; 3]],
        options: IndexOptions,
    ) -> Result<Self, Error> {
        let vertices = vertices.into();
        Self::around(options.pool().run(|| Surface::new(vertices, faces))??, options, None)
    }

    /// The index of the same faces on as many other vertices. It gives the answers of a new index,
    /// and this one stays as it is.
    ///
    /// The BVH is only refitted, and the topology is kept. Either is built anew where that is due:
    /// once the BVH has decayed, or vertices have parted or met.
    ///
    /// ```
    /// use nearfield::{DistanceOptions, MeshIndex};
    ///
    /// let floor = |z| [[0.0, 0.0, z], [9.0, 0.0, z], [0.0, 9.0, z]];
    /// let raised = MeshIndex::new(&floor(0.0), &[[0, 1, 2]])?.moved(&floor(3.0))?;
    /// assert_eq!(raised.distance(&[[1.0, 1.0, 1.0]], DistanceOptions::default())?, [-2.0]);
    /// # Ok::<(), nearfield::Error>(())
    /// ```
    pub fn moved<'a>(&self, vertices: impl Into<Points<'a>>) -> Result<Self, Error> {
        let (vertices, options) = (vertices.into(), self.options());
        self.check_vertex_count(vertices.len())?;
        let earlier = self.try_surface()?;
        let surface =
            options.pool().run(|| Surface::like(Some(earlier), vertices, &earlier.faces))??;
        Ok(Self {
            parts: self.parts.clone(),
            ..Self::around(surface, options, Some(&self.placed))?
        })
    }

    fn around(
        surface: Surface,
        options: IndexOptions,
        earlier: Option<&PlacedMesh>,
    ) -> Result<Self, Error> {
        let counts = [surface.vertex_count, surface.faces.len()];
        let surface = Arc::new(surface);
        let placed = PlacedMesh::of_mesh(surface.clone(), options, earlier)?;
        Ok(Self {
            holes: OnceLock::new(),
            surface: Some(surface),
            counts,
            placed,
            parts: Arc::default(),
            tessellation: None,
        })
    }

    /// Names the parts of the mesh, and states how far its faces lie from the true surfaces.
    pub fn with_parts(self, parts: Parts, tessellation: Option<f64>) -> Result<Self, Error> {
        let [faces, given] = [self.counts[1], parts.face_part.len()];
        let is_unnamed = given == 0 && parts.list.is_empty();
        ensure!(is_unnamed || given == faces, "face_part must have {faces} rows, not {given}");
        let count = parts.list.len();
        let is_listed = parts.face_part.iter().all(|&part| (part as usize) < count);
        ensure!(is_listed, "face_part must count the {count} parts from zero");
        Ok(Self { parts: parts.into(), tessellation, ..self })
    }

    /// The named parts of the mesh. The list is empty if it has none.
    pub fn parts(&self) -> &Parts {
        &self.parts
    }

    /// The farthest that a face lies from the curved surface that it stands for, if it was cut from one.
    pub fn tessellation(&self) -> Option<f64> {
        self.tessellation
    }

    fn check_vertex_count(&self, given: usize) -> Result<(), MeshError> {
        let expected = self.counts[0];
        (given == expected).then_some(()).ok_or(MeshError::OtherVertexCount { expected, given })
    }

    /// The signed distance from each point to the mesh.
    pub fn distance<'a>(
        &self,
        points: impl Into<Points<'a>>,
        options: DistanceOptions,
    ) -> Result<Vec<f64>, Error> {
        Ok(self.nearest(admitted(points.into(), 8)?, options, false)?.distance)
    }

    /// The signed distance from each point, and its closest point with face, normal and feature.
    /// It also gives the distance's gradient.
    pub fn closest<'a>(
        &self,
        points: impl Into<Points<'a>>,
        options: DistanceOptions,
    ) -> Result<Closest, Error> {
        let points = admitted(points.into(), CLOSEST_BYTES)?;
        let found = self.nearest(points, options, true)?;
        let surface = self.try_surface()?;
        let mut closest = self.options().pool().run(|| Closest::new(surface, points, found))?;
        self.turn_gradients(points, options.sign, &mut closest)?;
        Ok(closest)
    }

    /// As [`MeshIndex::closest`], but only among the faces whose fronts agree with each point's
    /// normal. So a point keeps to its own side of a thin wall, however far it lies within it.
    ///
    /// A face's front is its positive side by the default sign, and the distance is negative behind
    /// it. Normals may have any length. A point whose normal has no direction finds nothing.
    ///
    /// ```
    /// use nearfield::{FacingOptions, MeshIndex};
    ///
    /// let vertices = [[0.0; 3], [9.0, 0.0, 0.0], [0.0, 9.0, 0.0], [0.0, 0.0, 1.0]];
    /// let wedge = MeshIndex::new(&vertices, &[[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])?;
    /// let (point, down) = ([[1.0, 1.0, 0.75]], [[0.0, 0.0, -1.0]]);
    /// assert_eq!(wedge.closest_facing(&point, &down, FacingOptions::default())?.distance, [-0.75]);
    /// # Ok::<(), nearfield::Error>(())
    /// ```
    pub fn closest_facing<'a>(
        &self,
        points: impl Into<Points<'a>>,
        normals: impl Into<Points<'a>>,
        options: FacingOptions,
    ) -> Result<Closest, Error> {
        let (points, normals) = (admitted(points.into(), CLOSEST_BYTES)?, normals.into());
        let [rows, given] = [points.len(), normals.len()];
        ensure!(rows == given, "points and normals must be as many, not {rows} and {given}");
        let found = self.nearest_facing(points, normals, options)?;
        let surface = self.try_surface()?;
        let mut closest = self.options().pool().run(|| Closest::new(surface, points, found))?;
        gradient::turn_to_normals(surface, normals, &mut closest);
        Ok(closest)
    }

    /// The generalized winding number at each point: 1 inside a closed mesh and 0 outside, and a
    /// smooth blend near holes. It sums over the whole boundary.
    pub fn winding_number<'a>(&self, points: impl Into<Points<'a>>) -> Result<Vec<f64>, Error> {
        self.winding_number_within(points, None)
    }

    /// As [`MeshIndex::winding_number`], with a proven error of at most `tolerance`. That is far
    /// faster on a mesh with many cracks or holes.
    pub fn winding_number_within<'a>(
        &self,
        points: impl Into<Points<'a>>,
        tolerance: impl Into<Option<f64>>,
    ) -> Result<Vec<f64>, Error> {
        let tolerance = winding_tolerance(tolerance.into())?;
        let points = admitted(points.into(), 8)?;
        Ok(self.placed.rays(points.len(), |rays| rays.winding_number(points, tolerance))?)
    }

    /// Whether each point is inside a solid, as the default sign has it. On a mesh with no solid,
    /// whether the winding number has a magnitude of 0.5 or more.
    pub fn contains<'a>(&self, points: impl Into<Points<'a>>) -> Result<Vec<bool>, Error> {
        let points = admitted(points.into(), 9)?;
        Ok(self.placed.rays(points.len() / RAYS_PER_DISTANCE, |rays| rays.contains(points))?)
    }

    /// What kind of mesh this is. The first call works that out, and searches the mesh for faces
    /// that cut each other.
    pub fn description(&self) -> &MeshDescription {
        self.prepared(Need::Description).description()
    }

    /// As [`MeshIndex::description`], without the optional fields and their cost.
    #[doc(hidden)]
    pub fn outline(&self) -> &MeshDescription {
        self.prepared(Need::Outline).outline()
    }

    /// The lowest and the highest coordinates, at no cost.
    #[doc(hidden)]
    pub fn bounds(&self) -> [[f64; 3]; 2] {
        let on_gpu = self.placed.primary.arrays().ok().filter(|_| self.surface.is_none());
        let bounds = on_gpu.map_or_else(|| self.surface().bounds, |mesh| mesh.bounds());
        [bounds.min.to_array(), bounds.max.to_array()]
    }

    /// The vertices and the faces of the input, at no cost.
    #[doc(hidden)]
    pub fn counts(&self) -> [usize; 2] {
        self.counts
    }

    /// The vertices of each face, as they were given.
    #[doc(hidden)]
    pub fn faces(&self) -> &[[u32; 3]] {
        &self.surface().faces
    }

    /// The surface with `need` built, for calls that return no error. They raise a shortage instead.
    pub(crate) fn prepared(&self, need: Need) -> &Surface {
        or_shortage(self.surface().prepare(need, self.options().pool()));
        self.surface()
    }

    /// The device that answered the latest query, or that will answer a small first one: never
    /// [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.placed.device()
    }

    /// The bytes that the index holds on the host. The first signed query adds what signs need,
    /// and the first ray query adds a BVH for rays.
    pub fn memory_bytes(&self) -> usize {
        let surface =
            self.surface.as_ref().or_else(|| self.placed.primary.arrays().ok()?.known_surface());
        surface.map_or(0, |surface| surface.memory_bytes()) + self.placed.primary.host_bytes()
    }

    /// The options that it was built with.
    pub fn options(&self) -> IndexOptions {
        self.placed.options
    }

    /// The corners of each face, as they were given.
    pub fn triangles(&self) -> impl ExactSizeIterator<Item = [[f64; 3]; 3]> {
        self.surface().triangles.iter().map(|face| face.corners.map(|at| at.to_array()))
    }

    /// The vertices up to the last that a face uses. Those that none uses are zeros.
    #[doc(hidden)]
    pub fn vertices(&self) -> Vec<[f64; 3]> {
        let surface = self.surface();
        or_shortage(self.options().pool().run(|| surface.vertices()))
    }

    /// Faces that are no farther apart touch, but for the rounding of an STL file.
    pub(crate) fn contact_gap(&self) -> f64 {
        let Surface { bounds, diagonal, .. } = **self.surface();
        3e-6 * bounds.min.max_abs().max(bounds.max.max_abs()).clamp(diagonal, 30.0 * diagonal)
    }

    /// For calls that return no error, as [`MeshIndex::prepared`] is.
    pub(crate) fn surface(&self) -> &Arc<Surface> {
        or_shortage(self.try_surface())
    }

    fn try_surface(&self) -> DeviceResult<&Arc<Surface>> {
        self.surface.as_ref().map_or_else(|| self.placed.primary.arrays()?.surface(), Ok)
    }

    pub(crate) fn nearest(
        &self,
        points: Points<'_>,
        options: DistanceOptions,
        faces: bool,
    ) -> Result<Found, Error> {
        let search = options.search(faces)?;
        Ok(self.placed.nearest(points, search)?)
    }

    pub(crate) fn nearest_facing(
        &self,
        points: Points<'_>,
        normals: Points<'_>,
        options: FacingOptions,
    ) -> Result<Found, Error> {
        let FacingOptions { max_angle, max_distance } = options.check()?;
        let search = FacingSearch {
            min_cosine: libm::cos(max_angle.to_radians()),
            max_distance: max_distance.unwrap_or(f64::INFINITY),
        };
        Ok(self.placed.nearest_facing(points, normals, search)?)
    }

    /// The unit normal of each face's front, or zero for a face that does not count.
    pub(crate) fn fronts(&self) -> &[Vec3] {
        &self.prepared(Need::Fronts).fronts().normals
    }
}

fn or_shortage<T>(outcome: DeviceResult<T>) -> T {
    outcome.unwrap_or_else(|error| Shortage(error.message).raise())
}

/// Zero stands for the exact sum.
fn winding_tolerance(tolerance: Option<f64>) -> Result<f64, Error> {
    check_not_negative("tolerance", tolerance).map(|()| tolerance.unwrap_or(0.0))
}

fn admitted(points: Points<'_>, bytes_per_row: usize) -> Result<Points<'_>, Error> {
    let rows = points.len();
    let what = format_args!("the results of {rows} queries");
    memory::admit(rows as u128 * bytes_per_row as u128, what, "ask in parts").map(|()| points)
}

debug_summary!(MeshIndex, |mesh| device: mesh.device(), triangles: mesh.counts[1]);
