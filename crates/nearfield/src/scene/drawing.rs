//! Traces and shades a scene, a band of rows at a time.

use nearfield_core::picture::View;
use nearfield_core::picture::trace::TILE;
use nearfield_core::runtime::memory::collect_large;
use nearfield_core::runtime::parallel::*;
use nearfield_render::{Film, Image, Sample};

use super::legend::Legend;
use super::shape::{Hit, Shape, ray};
use super::{Camera, Picture, RenderOptions, Scene};
use crate::base::{Error, ensure, memory, progress};
use crate::device::Device;

/// The minimum rays of a band, for speed, and the maximum, for memory and prompt cancellation.
const BAND_RAYS: [usize; 2] = [1 << 17, 1 << 21];
/// What a band holds for each ray, at most.
const RAY_BYTES: usize = 288;
/// The share of the work that is done once all rays are traced.
const TRACED: f64 = 0.8;
/// A point shows through a mesh or a field up to this share of that one's diagonal.
const CLOUD_LIFT: f64 = 0.02;

/// Gives a ray's nearest hit, and the number of its layer.
type Nearest<'a> = Box<dyn Fn(usize) -> Option<(usize, Hit)> + Sync + 'a>;

/// A scene, a camera and settings that have passed their checks.
pub struct Drawing {
    pub scene: Scene,
    pub options: RenderOptions,
    pub legend: Option<Legend>,
    /// Has `options.antialias` rays along each side of a pixel, and leaves out the colour bar.
    pub view: View,
    focus: f64,
    cloud_lift: f64,
}

impl Drawing {
    pub fn new(scene: &Scene, camera: &Camera, options: &RenderOptions) -> Result<Self, Error> {
        let options @ RenderOptions { width, height, antialias, .. } = options.check()?;
        ensure!(!scene.layers.is_empty(), "the scene has no layer to draw");
        let legend = Legend::of(scene)?;
        let bar = legend.as_ref().filter(|_| scene.color_bar).map(Legend::bar);
        let width = width - bar.map_or(0, |bar| bar.strip(width, height));
        let view = camera.view(width * antialias, height * antialias).map_err(Error::Argument)?;
        let solids = scene.layers.iter().filter(|layer| !matches!(layer.shape, Shape::Cloud(_)));
        let smallest = solids.map(|layer| layer.bounds.size().length()).reduce(f64::min);
        let cloud_lift = CLOUD_LIFT * smallest.unwrap_or(0.0);
        Ok(Self {
            scene: scene.clone(),
            options,
            legend,
            view,
            focus: camera.distance(),
            cloud_lift,
        })
    }

    /// The rows of pixels that are worth tracing at once.
    pub fn band_rows(&self) -> u32 {
        let overhead: usize = self.scene.layers.iter().map(|layer| layer.shape.overhead()).sum();
        let cost = self.scene.layers.iter().map(|layer| layer.shape.cost()).fold(1.0, f64::max);
        let rays = (overhead.clamp(BAND_RAYS[0], BAND_RAYS[1]) as f64 / cost).ceil() as u32;
        rays.div_ceil(self.view.width * self.options.antialias).next_multiple_of(TILE)
    }

    pub fn draw(self, band_rows: u32) -> Result<Picture, Error> {
        let RenderOptions { width, height, antialias, background, .. } = self.options;
        let threads = self.options.index_options.pool();
        self.admit(band_rows)?;
        let mut rows_done = 0;
        let mut report = |rows: u32, share: f64| -> Result<(), Error> {
            let pixels = (rows - std::mem::replace(&mut rows_done, rows)) as usize * width as usize;
            progress::advance(pixels, share, Device::Cpu as usize);
            Ok(progress::report()?)
        };
        let share = |row: u32| f64::from(row) / f64::from(height);
        let bands = |rows: u32| {
            (0..height).step_by(rows as usize).map(move |top| top..height.min(top + rows))
        };

        let mut film = Film::new(self.view, antialias, self.focus);
        let mut device = Device::Cpu;
        for rows in bands(band_rows) {
            report(rows.start, TRACED * share(rows.start))?;
            let band = self.view.rows(rows.start * antialias..rows.end * antialias);
            let nearest = self.trace(&band, &mut device)?;
            let sample =
                |pixel| nearest(pixel).map(|(layer, hit)| self.light(layer, &hit, &band, pixel));
            threads.run(|| film.expose((0..band.pixels()).into_par_iter().map(sample)))?;
        }

        let mut image = Image::new(width, height, background);
        for rows in bands(band_rows.max(4 * threads.count() as u32)) {
            report(height, TRACED + (1.0 - TRACED) * share(rows.start))?;
            threads.run(|| film.develop(&mut image, rows))?;
        }
        if let Some(legend) = self.legend.as_ref().filter(|_| self.scene.color_bar) {
            legend.bar().draw(&mut image, background);
        }
        report(height, 1.0)?;
        Ok(Picture { drawing: self, image, device, is_blank: film.is_blank() })
    }

    /// Traces every layer. If a device other than the CPU takes part, `device` is set to it.
    pub fn trace<'a>(&'a self, view: &'a View, device: &mut Device) -> Result<Nearest<'a>, Error> {
        let mut nearest: Option<Nearest<'a>> = None;
        for (number, layer) in self.scene.layers.iter().enumerate() {
            // Earlier layers are merged first, so that the memory does not grow with their number.
            let mut earlier = Vec::new();
            if let Some(nearest) = nearest.take() {
                let all = (0..view.pixels()).into_par_iter().map(&*nearest);
                earlier = self.options.index_options.pool().run(|| collect_large(all))?;
            }
            let (hits, used) = layer.shape.trace(view, &self.options)?;
            if used != Device::Cpu {
                *device = used;
            }
            nearest = Some(Box::new(move |pixel| {
                let kept = earlier.get(pixel).copied().flatten();
                let is_nearer = |hit: &Hit| {
                    kept.is_none_or(|(other, kept)| {
                        self.sorting_depth(number, hit) < self.sorting_depth(other, &kept)
                    })
                };
                hits(pixel).filter(is_nearer).map(|hit| (number, hit)).or(kept)
            }));
        }
        Ok(nearest.unwrap_or_else(|| Box::new(|_| None)))
    }

    /// A cloud counts as a little nearer than it is, so that a scan shows where it lies just within
    /// its model.
    fn sorting_depth(&self, layer: usize, hit: &Hit) -> f64 {
        match self.scene.layers[layer].shape {
            Shape::Cloud(_) => hit.depth - self.cloud_lift,
            _ => hit.depth,
        }
    }

    fn light(&self, layer: usize, hit: &Hit, view: &View, pixel: usize) -> Sample {
        let scale = self.legend.as_ref().map(|legend| &legend.scale);
        let (color, finish) = self.scene.layers[layer].paint.at(hit, scale);
        Sample { depth: hit.depth, color: finish.lit(color, hit.normal, ray(view, pixel).1, view) }
    }

    fn admit(&self, band_rows: u32) -> Result<(), Error> {
        let RenderOptions { width, height, antialias, .. } = self.options;
        let rays = |rows: u32| u128::from(self.view.width * antialias) * u128::from(rows);
        let bytes = rays(height) * Film::SAMPLE_BYTES as u128
            + rays(band_rows.min(height)) * RAY_BYTES as u128
            + u128::from(width * height) * 4;
        let what = format_args!("{width}x{height} pixels with an antialias of {antialias}");
        memory::admit(bytes, what, "choose a smaller size or less antialias")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::MeshIndex;
    use crate::scene::{Layer, Side};

    #[test]
    fn bands_equal_the_whole() {
        let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.5], [0.0, 1.0, 1.0]];
        let mesh = Layer::mesh(MeshIndex::new(&corners, &[[0, 1, 2]]).unwrap());
        let mut random = fastrand::Rng::with_seed(1);
        let points: Vec<_> = (0..3000).map(|_| [(); 3].map(|()| random.f64())).collect();
        let heights: Vec<_> = points.iter().map(|point| point[2]).collect();
        let scene = Scene::new([mesh, Layer::cloud(points).unwrap().values("z", heights).unwrap()]);
        let options = RenderOptions::default().size(120, 91).point_size(3.0);
        for orthographic in [false, true] {
            let mut camera = Side::Oblique.camera([0.0, 0.0, 1.0]);
            camera.orthographic = orthographic;
            let camera = scene.frame(camera, &options).unwrap();
            let drawing = || Drawing::new(&scene, &camera, &options).unwrap();
            let draw = |rows| drawing().draw(rows).unwrap().image;
            assert!(draw(1) == draw(91) && draw(7) == draw(91));
        }
    }
}
