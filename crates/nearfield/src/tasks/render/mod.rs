//! Draws files into a PNG.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::geometry::Vec3;

use crate::base::{Error, Progress, cancellable, progress};
use crate::device::Device;
use crate::field::{Expression, Level, Sampler, Source, warnings};
use crate::files::model::{Candidate, has_patterns, share_out};
use crate::files::{
    Declaration, Declared, ModelOptions, Stretch, TextOptions, UnitOptions, hold, in_turn,
};
use crate::pipeline::{Pipeline, job, outcome};
use crate::scene::legend::check_range;
use crate::scene::output::create_png;
use crate::scene::shape::Shape;
use crate::scene::{Camera, ColorBy, ColorMap, Layer, Model, Picture, RenderOptions, Scene, Side};
use crate::tasks::declared::{Output, results};

results! {
    /// The outcome of a [`RenderJob`](crate::picture::RenderJob).
    pub struct RenderReport {
        /// The camera that took the picture.
        pub camera: Camera => Output::omitted,
        /// The values at the ends of the colour bar, if there is one.
        pub range: Option<[f64; 2]>,
        /// The device that traced the picture.
        pub device: Device,
        /// The farthest that a triangle lies from the curved face that it stands for, if an input has any.
        pub tessellation: Option<f64>,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

const ZOOM: std::ops::RangeInclusive<f64> = 1e-3..=1e9;

outcome!(RenderReport: warnings);

job! {
    /// Draws meshes, clouds and fields together, from their files into a PNG.
    pub struct RenderJob {
        /// The meshes, clouds and grids.
        sources: Vec<PathBuf> = sources.into_iter().map(Into::into).collect(),
        /// A field that is drawn with them.
        field: Option<Source>,
        /// The level of that field and of the grids; by default their own.
        level: Option<f64>,
        /// The picture, whose name ends in `.png`.
        output: PathBuf = output.into(),
        /// Whether an existing output may be replaced.
        overwrite: bool,
        /// The layout of the first source, if it is delimited text.
        text: TextOptions,
        /// Likewise that of the second.
        second_text: TextOptions,
        /// The parts of the meshes that are read, and how finely their curved faces are cut. A field
        /// that has patterns or a tessellation of its own keeps them.
        model_options: ModelOptions,
        /// The units of the sources. Degrees are always drawn.
        units: UnitOptions,
        /// What gives the sources their colours.
        color_by: ColorBy = ColorBy::Auto,
        /// The colours of values.
        color_map: ColorMap = ColorMap::Auto,
        /// As [`Scene::range`].
        range: Option<[f64; 2]>,
        /// The side to look from, unless there is an `eye`.
        view: Side = Side::Oblique,
        /// The vertical; by default z.
        up: [f64; 3] = [0.0, 0.0, 1.0],
        /// Where the camera stands; by default, where the scene just fits the picture.
        eye: Option<[f64; 3]>,
        /// What lies in the middle of the picture; by default the middle of the scene.
        target: Option<[f64; 3]>,
        /// Magnifies the picture, by a factor from 0.001 to 1e9.
        zoom: f64 = 1.0,
        /// Whether the rays are parallel.
        orthographic: bool,
        /// The size, the background, the device and the threads.
        options: RenderOptions,
    }

    /// A job with the default settings.
    pub fn new(sources: impl IntoIterator<Item: Into<PathBuf>>, output: impl Into<PathBuf>);
}

impl RenderJob {
    /// Whether the settings make sense. It opens no file.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        self.options.check()?;
        self.range.map(check_range).transpose()?;
        if !ZOOM.contains(&self.zoom) {
            let (least, most) = ZOOM.into_inner();
            let zoom = self.zoom;
            return Err(Error::Argument(format!(
                "zoom must be from {least} to {most:e}, not {zoom:?}"
            )));
        }
        // An eye or a target that is not given gets a stand-in, away from the other.
        let apart = |other: Option<[f64; 3]>| [f64::from(other.is_none_or(|at| at[0] < 0.5)); 3];
        let eye = self.eye.unwrap_or(apart(self.target));
        let mut camera = Camera::new(eye, self.target.unwrap_or(apart(Some(eye))));
        camera.up = self.up;
        camera.check().map_err(Error::Argument)
    }

    /// Does the work. `progress` is called about every 50 ms, and can cancel.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<RenderReport, Error> {
        // Reading, indexing and encoding have no chunks, so the callback is also polled meanwhile.
        let (progress, latest) = (RefCell::new(progress), Cell::new(Progress::default()));
        let tell = |done| {
            latest.set(done);
            progress.borrow_mut()(done)
        };
        cancellable(|| tell(latest.get()).is_break(), || self.draw_files(tell))
    }

    fn draw_files(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<RenderReport, Error> {
        Pipeline::for_files(self.options.index_options, self.overwrite).run(progress, |pipeline| {
            self.check()?;
            pipeline.protect("Source", &self.sources);
            pipeline.protect("Field", self.field.iter().flat_map(Source::files));
            let file = pipeline.start(&self.output, None, create_png)?;
            let (scene, stretch) = progress::uncounted(|| self.scene(pipeline))?;
            let [eye, target] =
                [self.eye, self.target].map(|place| place.map(|at| stretch.apply(at)));
            let (picture, mut report) = Self { eye, target, ..self.clone() }.picture(scene)?;
            report.camera.eye = stretch.undo(report.camera.eye);
            report.camera.target = stretch.undo(report.camera.target);
            report.tessellation = pipeline.tessellation();
            pipeline.stage(move || file.stage(&picture.to_png()));
            Ok(report)
        })
    }

    /// Draws a scene of one's own with the job's colour scale, camera and options. It opens no file.
    #[doc(hidden)]
    pub fn draw(
        &self,
        scene: Scene,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Picture, RenderReport), Error> {
        self.check()?;
        progress::observe(progress, || self.picture(scene))
    }

    fn picture(&self, mut scene: Scene) -> Result<(Picture, RenderReport), Error> {
        scene.color_map = self.color_map;
        scene.range = self.range;
        let camera = self.camera(&scene)?;
        let picture = scene.render(&camera, &self.options, progress::unobserved)?;
        let mut warnings = Vec::new();
        if picture.is_blank {
            let is_framed = self.eye.is_none() && self.target.is_none() && self.zoom == 1.0;
            if let (Shape::Field(solid), true) = (&scene.layers[0].shape, is_framed) {
                return Err(progress::uncounted(|| solid.no_surface()));
            }
            warnings.push("the camera sees nothing of the scene".into());
        }
        let report = RenderReport {
            camera,
            range: picture.range(),
            device: picture.device(),
            tessellation: None,
            warnings,
        };
        Ok((picture, report))
    }

    /// Also gives the stretch of the first file, in whose stored coordinates the camera is named.
    fn scene(&self, pipeline: &mut Pipeline) -> Result<(Scene, Stretch), Error> {
        let paths = || self.sources.iter().chain(self.field.iter().flat_map(Source::files));
        let _held = paths().map(|path| hold(path)).collect::<Result<Vec<_>, _>>()?;
        let sources = || self.sources.iter().zip(in_turn(&self.text, &self.second_text));
        let declarations = sources().map(|(path, text)| Declaration::read(path, &text));
        let mut declarations = declarations.collect::<Result<Vec<_>, _>>()?;
        declarations.extend(self.field.as_ref().map_or(Ok(Vec::new()), Source::declarations)?);
        let declared = paths().zip(&declarations).map(|(path, own)| Declared::unedited(path, own));
        let declared = Vec::from_iter(declared);
        let units = self.units.allow_degrees(true);
        let stretches = Stretch::for_drawing(&declarations, units)?;

        let shares = share_out(&self.model_options, &Candidate::all(paths(), &declarations))?;

        let mut models = Vec::new();
        let mut fields = Vec::from_iter(self.field.clone());
        for Source { model_options: own, .. } in &mut fields {
            let of_field = shares[self.sources.len()..].iter().max_by_key(|it| has_patterns(it));
            if let Some(share) =
                of_field.filter(|_| !has_patterns(own) && own.tessellation.is_none())
            {
                own.clone_from(share);
            }
        }
        for (((path, text), &stretch), share) in sources().zip(&stretches).zip(&shares) {
            progress::report()?;
            if nearfield_io::is_grid(path)? {
                fields.push(Source { units, ..Source::file(path) });
            } else {
                let model =
                    Model::read(path, &text, share, Some(stretch), self.options.index_options)?;
                pipeline.note_tessellation(model.mesh().and_then(|mesh| mesh.tessellation()));
                models.push(model);
            }
        }
        pipeline.warn(models.iter().flat_map(Model::warnings).cloned());
        let layers = fields.iter().map(|source| self.field_layer(pipeline, source, &declared));
        let layers = layers.collect::<Result<Vec<_>, _>>()?;
        let is_colored = layers.iter().any(|layer| layer.paint.scalar().is_some());
        let mut scene = Scene::coloring(&models, &self.color_by, !is_colored)?;
        scene.layers.extend(layers);
        Ok((scene, stretches.first().copied().unwrap_or_default()))
    }

    /// A field is coloured by an expression in x, y, z and its leaves.
    fn field_layer(
        &self,
        pipeline: &mut Pipeline,
        source: &Source,
        files: &[Declared<'_>],
    ) -> Result<Layer, Error> {
        let options = self.options.index_options;
        let opened = pipeline.field(source, files)?;
        let level = self.level.unwrap_or(opened.field.level());
        let region = opened.region(level)?;
        let field = &*opened.field;
        pipeline.warn(warnings::inside_out(field, Level::of(field, Some(level))?, region));
        let layer = Layer::field(&Sampler::shared(opened.field, options)?, level, region)?;
        let ColorBy::Values(text) = &self.color_by else { return Ok(layer) };
        let leaves = opened.leaves.iter().map(|(name, leaf)| (name.as_str(), leaf.clone()));
        match Expression::with_leaves(text, leaves) {
            Ok(values) => layer.field_values(text, &Sampler::with_options(values, options)?),
            Err(error) if self.sources.is_empty() => Err(Error::Argument(format!(
                "a field is coloured by an expression in x, y, z and its leaves, and {error}"
            ))),
            Err(_) => Ok(layer),
        }
    }

    fn camera(&self, scene: &Scene) -> Result<Camera, Error> {
        let mut camera = self.view.camera(self.up);
        camera.orthographic = self.orthographic;
        if let Some(eye) = self.eye {
            camera.eye = eye;
            camera.target = self.target.unwrap_or_else(|| scene.bounds().centre().to_array());
        } else {
            camera = scene.frame(camera, &self.options)?;
            if let Some(target) = self.target {
                let back = Vec3::from(camera.eye) - Vec3::from(camera.target);
                camera.eye = (Vec3::from(target) + back).to_array();
                camera.target = target;
            }
        }
        Ok(camera.zoom(self.zoom))
    }
}
