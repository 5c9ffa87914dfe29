//! Runs a query of a mesh on the back ends of one device, and checks them against the reference.

use std::num::NonZeroUsize;
use std::sync::Arc;

use nearfield::Device;
use nearfield_core::backend::brute::BruteForce;
use nearfield_core::backend::rays::{HitRows, Rays};
use nearfield_core::backend::{FacingSearch, Found, NO_FACE, RayBackend, Search, SurfaceBackend};
use nearfield_core::cpu::{Cpu, SimdLevel};
use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::Cuda;
use nearfield_vulkan::{Gpu, Settings, VulkanMesh};

use crate::shapes::{Point, Shape};

pub fn search(sign: SignMethod) -> Search {
    Search { sign, max_distance: f64::INFINITY, faces: true }
}

pub fn assert_same(found: &Found, expected: &Found, what: &str) {
    assert_eq!(found.distance.len(), expected.distance.len(), "{what}");
    assert_eq!(found.face.len(), expected.face.len(), "{what}");
    for (row, (a, b)) in found.distance.iter().zip(&expected.distance).enumerate() {
        let (face, expected_face) = (found.face.get(row), expected.face.get(row));
        assert!(
            a.to_bits() == b.to_bits() && face == expected_face,
            "{what}, row {row}: {a:e} on {face:?}, where the reference has {b:e} on {expected_face:?}"
        );
    }
}

trait MeshBackend: SurfaceBackend + RayBackend {}
impl<B: SurfaceBackend + RayBackend> MeshBackend for B {}

pub struct Backends {
    pub surface: Arc<Surface>,
    label: String,
    device: Device,
    /// The brute force if the CPU is tested, and else the CPU.
    reference: Box<dyn MeshBackend>,
    /// Each SIMD level if the CPU is tested, and else none.
    cpus: Vec<Cpu>,
    vulkan: Option<VulkanMesh>,
}

fn fastest_cpu(surface: &Arc<Surface>) -> Cpu {
    Cpu::new(surface.clone(), Threads::default(), SimdLevel::available()[0])
}

impl Backends {
    pub fn new(device: Device, label: impl ToString, shape: &Shape) -> Self {
        let surface = shape.surface();
        let threads = Threads::default();
        // Each level gets another number of threads, and so other runs of queries.
        let cpu =
            |(simd, count)| Cpu::new(surface.clone(), Threads(NonZeroUsize::new(count)), simd);
        let levels = SimdLevel::available().into_iter().filter(|_| device == Device::Cpu);
        let vulkan = || VulkanMesh::new(Gpu::shared().unwrap(), &surface, threads).unwrap();
        Self {
            label: label.to_string(),
            device,
            reference: match device {
                Device::Cpu => Box::new(BruteForce { surface: surface.clone(), threads }),
                _ => Box::new(fastest_cpu(&surface)),
            },
            cpus: levels.zip(0..).map(cpu).collect(),
            vulkan: (device == Device::Vulkan).then(vulkan),
            surface,
        }
    }

    /// Holds a Vulkan mesh with settings of its own to the CPU.
    pub fn on_vulkan(shape: &Shape, gpu: Arc<Gpu>, settings: Settings) -> Self {
        let all = Self::new(Device::Auto, "a mesh", shape);
        let mut mesh = VulkanMesh::new(gpu, &all.surface, Threads::default()).unwrap();
        mesh.settings = settings;
        Self { vulkan: Some(mesh), ..all }
    }

    /// For distances that need not be tried on every back end.
    pub fn reference_distances(&self, points: &[Point], sign: SignMethod) -> Vec<f64> {
        self.reference.nearest(points.into(), search(sign)).unwrap().distance
    }

    /// For more points than the brute force has time for.
    pub fn fastest_nearest(&self, points: &[Point], search: Search) -> Found {
        fastest_cpu(&self.surface).nearest(points.into(), search).unwrap()
    }

    pub fn nearest(&self, points: &[Point], search: Search) -> Found {
        let expected = self.reference.nearest(points.into(), search).unwrap();
        self.check_nearest(points, search, &expected);
        self.check_packets(points, search, &expected);
        self.check_one_by_one(points, search, &expected);
        expected
    }

    /// A call with few points takes another path.
    fn check_one_by_one(&self, points: &[Point], search: Search, expected: &Found) {
        for row in (0..points.len()).step_by(points.len() / 100 + 1) {
            let face = expected.face.get(row).copied().into_iter().collect();
            let expected = Found { distance: vec![expected.distance[row]], face };
            for cpu in &self.cpus {
                let found = cpu.nearest(points[row..=row].into(), search).unwrap();
                assert_same(
                    &found,
                    &expected,
                    &format!("{} alone on {}", self.label, cpu.simd.name),
                );
            }
        }
    }

    /// Packets are meant for close points, but are right for any. The last one is not full.
    fn check_packets(&self, points: &[Point], search: Search, expected: &Found) {
        let is_finite = |&row: &usize| Vec3::from(points[row]).is_finite();
        let rows: Vec<_> = (0..points.len()).filter(is_finite).take(203).collect();
        let expected = Found {
            distance: rows.iter().map(|&row| expected.distance[row]).collect(),
            face: rows.iter().filter_map(|&row| expected.face.get(row).copied()).collect(),
        };
        let points: Vec<_> = rows.iter().map(|&row| points[row]).collect();
        for cpu in &self.cpus {
            let mut found = cpu.nearest_together(&points, search);
            found.face.truncate(expected.face.len());
            assert_same(
                &found,
                &expected,
                &format!("{} in packets on {}", self.label, cpu.simd.name),
            );
        }
    }

    pub fn check_nearest(&self, points: &[Point], search: Search, expected: &Found) {
        self.on_each_surface(points.len(), |name, backend| {
            let found = backend.nearest(points.into(), search).unwrap();
            assert_same(&found, expected, &format!("{} on {name} with {search:?}", self.label));
        });
    }

    fn nearest_facing(&self, points: &[Point], normals: &[Point], search: FacingSearch) -> Found {
        let run = |backend: &dyn SurfaceBackend| {
            backend.nearest_facing(points.into(), normals.into(), search).unwrap()
        };
        let expected = run(&*self.reference);
        self.on_each_surface(points.len(), |name, backend| {
            let what = format!("{} on {name} with {search:?}", self.label);
            assert_same(&run(backend), &expected, &what);
        });
        expected
    }

    fn on_each_surface(&self, queries: usize, check: impl Fn(&str, &dyn SurfaceBackend)) {
        self.cpus.iter().for_each(|cpu| check(cpu.simd.name, cpu));
        if self.device == Device::Cuda {
            let mut cuda = Cuda::new(&self.surface, Threads::default()).unwrap();
            check("cuda", &cuda);
            cuda.chunk_len = queries / 5 + 1;
            check("cuda in chunks", &cuda);
        }
        self.vulkan.iter().for_each(|mesh| check("vulkan", mesh));
    }

    pub fn winding_number(&self, points: &[Point]) -> Vec<f64> {
        self.contains(points);
        self.winding_number_within(points, 0.0)
    }

    pub fn winding_number_within(&self, points: &[Point], tolerance: f64) -> Vec<f64> {
        let run = |backend: &dyn RayBackend| Found {
            distance: backend.winding_number(points.into(), tolerance).unwrap(),
            face: Vec::new(),
        };
        self.agreed("winding", run).distance
    }

    pub fn contains(&self, points: &[Point]) -> Vec<bool> {
        let inside = self.reference.contains(points.into()).unwrap();
        self.on_each(|name, backend| {
            assert!(backend.contains(points.into()).unwrap() == inside, "{} on {name}", self.label);
        });
        inside
    }

    pub fn raycast(&self, origins: &[Point], directions: &[Point]) -> Found {
        self.agreed("rays", |backend| backend.raycast(origins.into(), directions.into()).unwrap())
    }

    /// All the hits, which must start with the first hit from the same distance on.
    pub fn all_hits(&self, origins: &[Point], directions: &[Point], min_distance: f64) -> HitRows {
        let rays = Rays { origins: origins.into(), directions: directions.into(), min_distance };
        let expected = self.reference.all_hits(rays).unwrap();
        self.on_each(|name, backend| {
            let what = format!("{}, all hits from {min_distance} on {name}", self.label);
            let HitRows { offsets, found } = backend.all_hits(rays).unwrap();
            assert!(offsets == expected.offsets, "{what}");
            assert_same(&found, &expected.found, &what);
        });
        let first_of = |row: &[u64]| match row[0] as usize {
            _ if row[0] == row[1] => (f64::NAN, NO_FACE),
            start => (expected.found.distance[start], expected.found.face[start]),
        };
        let (distance, face) = expected.offsets.windows(2).map(first_of).unzip();
        let first = self.agreed("first hits", |backend| backend.first_hits(rays).unwrap());
        assert_same(&Found { distance, face }, &first, &self.label);
        expected
    }

    fn agreed(&self, query: &str, run: impl Fn(&dyn RayBackend) -> Found) -> Found {
        let expected = run(&*self.reference);
        self.on_each(|name, backend| {
            assert_same(&run(backend), &expected, &format!("{}, {query} on {name}", self.label));
        });
        expected
    }

    fn on_each(&self, check: impl Fn(&str, &dyn RayBackend)) {
        // The first few winding numbers use the main BVH if it exists, and else the rays' BVH.
        self.surface.bvh();
        self.cpus.iter().for_each(|cpu| check(cpu.simd.name, cpu));
        if self.device == Device::Cuda {
            let mut cuda = Cuda::new(&self.surface, Threads::default()).unwrap();
            cuda.chunk_len = 99;
            check("cuda", &cuda);
        }
        self.vulkan.iter().for_each(|mesh| check("vulkan", mesh));
    }

    pub fn check_all(&self, points: &[Point], directions: &[Point]) {
        self.check_distances(points);
        self.check_facing(points, directions);
        self.winding_number(points);
        // A least distance that one of the rays meets exactly.
        let first = self.raycast(points, directions).distance;
        self.all_hits(points, directions, first.into_iter().find(|d| *d > 0.0).unwrap_or(0.0));
    }

    /// A wide angle, and a narrow one with a cut-off that one of the points meets exactly.
    fn check_facing(&self, points: &[Point], normals: &[Point]) {
        let wide = FacingSearch { min_cosine: 0.0, max_distance: f64::INFINITY };
        self.nearest_facing(points, normals, wide);
        let narrow = FacingSearch { min_cosine: 0.8, ..wide };
        let whole = self.nearest_facing(points, normals, narrow).distance;
        let max_distance = whole.iter().copied().find(|d| *d > 0.0).unwrap_or(0.0);
        let cut = self.nearest_facing(points, normals, FacingSearch { max_distance, ..narrow });
        for (cut, whole) in cut.distance.iter().zip(whole) {
            assert_eq!(cut.is_finite(), whole.abs() <= max_distance, "{}", self.label);
        }
    }

    /// Every sign rule, with and without a cut-off.
    fn check_distances(&self, points: &[Point]) {
        let unsigned = self.nearest(points, search(SignMethod::Unsigned));
        for sign in [SignMethod::Normal, SignMethod::Winding, SignMethod::Auto] {
            let signed = self.nearest(points, search(sign));
            let magnitudes = signed.distance.iter().map(|distance| distance.abs()).collect();
            assert_same(&Found { distance: magnitudes, ..signed }, &unsigned, &self.label);
        }
        // A cut-off that one of the points meets exactly.
        let max_distance = unsigned.distance.iter().copied().find(|d| *d > 0.0).unwrap_or(0.0);
        let cut =
            self.nearest(points, Search { sign: SignMethod::Auto, max_distance, faces: false });
        for (cut, whole) in cut.distance.iter().zip(&unsigned.distance) {
            assert_eq!(cut.is_finite(), *whole <= max_distance, "{}", self.label);
        }
    }
}
