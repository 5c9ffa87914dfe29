//! Reads both epochs, and finds what each covers.

use super::grid::{Grid, Rect};
use super::lattice::Lattice;
use super::scatter::typical;
use super::surface::{Reading, Sample, Surface};
use crate::base::{Bounds, Error, Threads, ensure, memory, progress};
use crate::files::{Crs, Polygon, Transform};
use crate::pipeline::{Input, Pipeline};
use crate::statistics::numbers::coordinate;

/// The share of the work that reading one epoch takes.
const READING_SHARE: f64 = 0.35;
/// The ground around a region tells its noise: so many spacings, or this share of its width.
const MARGIN_SPACINGS: f64 = 16.0;
const MARGIN_SHARE: f64 = 0.1;
/// A cloud whose points were merged is read again if less than this share of it is needed.
const CROP_SHARE: f64 = 0.25;
/// The places on an epoch that tell the area which the other lacks, and the most in its rectangle.
const AREA_PLACES: f64 = 250_000.0;
const MAX_AREA_PLACES: f64 = 16e6;
/// Heights that differ by this share of the greatest coordinate are equal.
const ROUNDING: f64 = 1e-14;
/// A cloud is a wall if its area in plan is less than this share of its height times its length.
const UPRIGHT: f64 = 0.01;
/// A cloud is no surface if its heights scatter by this share of its width, and by so many spacings.
const FORMLESS: f64 = 0.1;
const FORMLESS_SPACINGS: f64 = 2.0;

/// How the epochs are read.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub inputs: &'a [Input<'a>; 2],
    pub has_classes: bool,
    /// That of the second epoch.
    pub transform: Option<&'a Transform>,
    /// No points are merged over more.
    pub cell: Option<f64>,
}

impl Sources<'_> {
    fn read(
        &self,
        pipeline: &mut Pipeline,
        epoch: usize,
        crop: Option<Rect>,
    ) -> Result<(Surface, Reading), Error> {
        let (input, transform) = (&self.inputs[epoch], self.transform.filter(|_| epoch == 1));
        if input.is_mesh()? {
            return Surface::of_model(pipeline, input, transform);
        }
        let read = memory::within_memory(|| {
            Surface::of_cloud(pipeline, input, crop, self.cell, transform)
        });
        read.map_err(|error| match error {
            Error::Memory(cause) if self.cell.is_some() => {
                Error::Memory(format!("{cause}; a larger cell, or the default, keeps fewer points"))
            }
            other => other,
        })
    }
}

pub struct Epochs {
    pub surfaces: [Surface; 2],
    pub readings: [Reading; 2],
}

impl Epochs {
    pub fn read(pipeline: &mut Pipeline, sources: Sources<'_>) -> Result<Self, Error> {
        let mut has_cloud = false;
        for input in sources.inputs {
            if !input.is_mesh()? {
                // A fault in an epoch's header shows before a large cloud is read.
                pipeline.source(input)?;
                has_cloud = true;
            }
        }
        ensure!(has_cloud || !sources.has_classes, "classes were chosen, but no epoch is a cloud");
        let mut read = |epoch: usize| {
            progress::start_pass(READING_SHARE * (epoch + 1) as f64);
            let (surface, reading) = sources.read(pipeline, epoch, None)?;
            check_has_ground(&sources.inputs[epoch], &surface, &reading)
                .map(|()| (surface, reading))
        };
        let [(before, first), (after, second)] = [read(0)?, read(1)?];
        let mut surfaces = [before, after];
        if let [Surface::Pixels(before), Surface::Pixels(after)] = &mut surfaces {
            let is_paired = before.is_aligned_with(after);
            (before.is_paired, after.is_paired) = (is_paired, is_paired);
        }
        Ok(Self { surfaces, readings: [first, second] })
    }

    /// Where the rectangles of both meet.
    pub fn shared(&self) -> Rect {
        self.surfaces[0].rect().intersection(self.surfaces[1].rect())
    }

    /// A rectangle with the ground around it that bears on what is significant in it.
    pub fn surroundings(&self, rect: Rect) -> Rect {
        let sparsest = self.surfaces.iter().filter_map(Surface::spacing).fold(0.0, f64::max);
        rect.grown((MARGIN_SPACINGS * sparsest).max(MARGIN_SHARE * rect.area().sqrt()))
    }

    /// Reads a small region of a large cloud again, so that its points are merged less or not at all.
    pub fn focus(
        &mut self,
        pipeline: &mut Pipeline,
        sources: Sources<'_>,
        rect: Rect,
    ) -> Result<(), Error> {
        let crop = self.surroundings(self.surroundings(rect));
        for (epoch, surface) in self.surfaces.iter_mut().enumerate() {
            let is_coarse = matches!(surface, Surface::Facets(facets)
                if self.readings[epoch].is_merged && facets.share_in(crop) < CROP_SHARE);
            if is_coarse {
                let (finer, reading) =
                    progress::uncounted(|| sources.read(pipeline, epoch, Some(crop)))?;
                (*surface, self.readings[epoch].probes) = (finer, reading.probes);
            }
        }
        Ok(())
    }

    /// The difference of heights that rounding can make.
    pub fn rounding(&self) -> f64 {
        let corners = self.surfaces.iter().map(Surface::bounds).flat_map(|own| [own.min, own.max]);
        ROUNDING * corners.map(|corner| corner.max_abs()).fold(0.0, f64::max)
    }

    /// The first system that an epoch declares in the unit of measuring.
    pub fn crs(&self) -> Option<Crs> {
        let frames = self.readings.iter().map(|reading| &reading.frame);
        frames.filter(|own| own.stretch.horizontal == 1.0).find_map(|own| own.crs.clone())
    }

    /// The area of the polygon, or of all the map, that only one epoch covers.
    pub fn area_of_only(
        &self,
        epoch: usize,
        polygon: Option<&Polygon>,
        threads: Threads,
    ) -> Result<f64, Error> {
        let surface = &self.surfaces[epoch];
        let whole = surface.rect();
        let rect = polygon.map_or(whole, |polygon| whole.intersection(polygon.bounds().into()));
        let filled = (surface.area() / whole.area()).min(1.0);
        let places = (AREA_PLACES / filled).min(MAX_AREA_PLACES);
        self.area_where([epoch == 0, epoch == 1], rect, polygon, places, threads)
    }

    /// The area of a polygon that neither covers.
    pub fn area_of_neither(&self, polygon: &Polygon, threads: Threads) -> Result<f64, Error> {
        self.area_where([false; 2], polygon.bounds().into(), Some(polygon), AREA_PLACES, threads)
    }

    fn area_where(
        &self,
        is_covered: [bool; 2],
        rect: Rect,
        polygon: Option<&Polygon>,
        places: f64,
        threads: Threads,
    ) -> Result<f64, Error> {
        if rect.is_empty() {
            return Ok(0.0);
        }
        let grid = Grid::over(rect, rect.longer_side(), rect.min);
        let lattice = Lattice::new(grid, rect, rect.side_for(places as usize));
        let count = |count: &mut u64, place, samples: [&Sample; 2]| {
            let is_met = samples.map(|sample| !sample.height.is_nan()) == is_covered;
            *count += u64::from(is_met && polygon.is_none_or(|polygon| polygon.contains(place)));
        };
        let counts = progress::uncounted(|| lattice.sum(&self.surfaces, threads, count))?;
        Ok(counts.iter().sum::<u64>() as f64 * lattice.area())
    }

    /// The error for no ground to compare, with its cause where the inputs show it.
    pub fn nothing_shared(&self, pipeline: &mut Pipeline, polygon: Option<&Polygon>) -> Error {
        let shared = self.shared();
        if let Some(polygon) = polygon.filter(|_| !shared.is_empty()) {
            let [min, max] = [shared.min, shared.max].map(|[x, y]| [x, y, 0.0].into());
            return polygon.missed(Bounds { min, max });
        }
        let frames @ [before, after] = self.readings.each_ref().map(|reading| &reading.frame);
        let known = pipeline.warnings().len();
        if let Err(misdeclared) = pipeline.check_match(before, after, f64::INFINITY) {
            return misdeclared;
        }
        let [before, after] = frames.map(|frame| {
            let rect @ Rect { min, max } = frame.bounds.into();
            let [west, east, south, north] =
                [min[0], max[0], min[1], max[1]].map(|at| coordinate(at, 1e3 * rect.longer_side()));
            format!("{} (x {west} to {east}, y {south} to {north})", frame.path.display())
        });
        let cause = match &pipeline.warnings()[known..] {
            [] if shared.is_empty() => {
                "they must be in one coordinate system, or be aligned".into()
            }
            [] => "each has ground only where the other has none".into(),
            doubts => doubts.join("; "),
        };
        Error::Unfit(format!("{before} and {after} do not overlap; {cause}"))
    }
}

fn check_has_ground(input: &Input<'_>, surface: &Surface, reading: &Reading) -> Result<(), Error> {
    let is_formless = |([deviation, ..], spacing): ([f64; 3], f64)| {
        deviation > (FORMLESS * surface.area().sqrt()).max(FORMLESS_SPACINGS * spacing)
    };
    let rect = surface.rect();
    let side_view = surface.bounds().size().z * rect.longer_side();
    let cause = match (input.is_mesh()?, rect.is_empty()) {
        (true, true) => "all its faces are upright, so it covers no ground; z must be up",
        (false, true) => "its points form no surface: they are too few, or in one line in plan",
        (false, false) if surface.area() < UPRIGHT * side_view => {
            "its points stand upright and cover no ground; turn z up, or measure a wall with `change`"
        }
        (false, false)
            if typical(reading.probes.iter()).zip(surface.spacing()).is_some_and(is_formless) =>
        {
            "its points form no surface: they fill a space, or lie in several layers; choose the \
             ground's class, or crop it to one layer"
        }
        _ => return Ok(()),
    };
    Err(Error::input(input.name(), cause))
}
