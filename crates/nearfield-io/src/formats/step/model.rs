//! From the entities of a file to its placed bodies, at the fineness that is asked for.

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::{cancel, shortage};
use stepmesh::internals::{Curve, Surface};

use super::assembly::{Assembly, Instance};
use super::body::Body;
use super::brep::{Brep, Budget, Role, Shell};
use super::entity::{Decoded, Flaw};
use super::patch::TRIANGLE_BYTES;
use super::pieces::{Piece, Shape};
use super::tessellate::{Cut, attempt, wireframe};
use super::text::Text;
use super::triangles;
use crate::formats::instances::{Label, Names};
use crate::formats::model::{Bodies, MAX_TRIANGLES};
use crate::formats::{counted, outward};
use crate::selection::{Selection, TESSELLATION_SHARE};
use crate::{Fault, Mesh, ModelOptions, Part, Result, excerpt, room};

/// The most triangles that are cut for a file, in which a repeated body counts once.
const MAX_CUT_TRIANGLES: f64 = 30e6;
/// A tolerance this much below the default is first tried for the number of its triangles.
const TRIAL_RATIO: f64 = 20.0;
/// By default, a body is cut finer until it loses about this share of its volume at most.
const VOLUME_SHARE: f64 = 0.004;
/// The least tolerance as a share of the coordinates, which leaves room for their rounding.
const ROUNDING: f64 = 1e-11;

pub(super) fn read(text: &Text, options: &ModelOptions) -> Result<Mesh> {
    let tessellation = options.tessellation_in("STEP");
    let file = text.parse()?;
    let assembly = Assembly::of(&file).map_err(|flaw| text.fault(&flaw, |cause| cause))?;
    if assembly.pieces.is_empty() {
        return Err(Fault::content("the file has no solids and no faces"));
    }
    let model = Model::select(&assembly, text, options)?;
    let budget = Budget::of(&file);
    let sources = model.for_each_piece(|at| Source::of(model.pieces[at].piece, &budget))?;

    let placed = model.instances.iter().flat_map(|(instance, _)| {
        sources[instance.piece].extremes.iter().map(|&point| instance.placement.apply(point))
    });
    let default = TESSELLATION_SHARE * Bounds::around(placed).size().length();
    let tolerance = tessellation.unwrap_or(default);
    if !(tolerance > 0.0 && tolerance.is_finite()) {
        return Err(Fault::content("the model has no size, or one that is out of range"));
    }
    if tolerance * TRIAL_RATIO < default {
        model.check_fineness(&sources, tolerance, default)?;
    }
    let cut = model.for_each_piece(|at| {
        sources[at].cut(tolerance / model.pieces[at].scale, tessellation.is_none())
    })?;
    let is_settled = Vec::from_iter(sources.iter().map(Source::is_one_closed_shell));
    let mut bodies: Vec<_> =
        sources.into_iter().zip(cut).map(|(source, cut)| cut.unwrap_or(source.triangles)).collect();
    let unsettled = bodies.iter_mut().zip(is_settled).filter(|it| !it.1);
    outward::turn(
        unsettled.map(|(it, _)| (Vec3::as_rows(&it.vertices), &mut it.triangles[..])).collect(),
    )?;

    let mut mesh = model.place(&bodies)?;
    let errors =
        bodies.iter().zip(&model.pieces).filter_map(|(body, it)| Some(body.error? * it.scale));
    // Sums round, and must not turn the tolerance into a number with sixteen digits.
    let worst = errors.reduce(f64::max);
    mesh.tessellation =
        worst.map(|worst| if worst > tolerance * (1.0 + 1e-12) { worst } else { tolerance });
    if assembly.loose_surfaces > 0 {
        let surfaces = counted(assembly.loose_surfaces as u64, "open surface");
        mesh.warnings.push(format!("{surfaces} beside the solids, and part of none, left out"));
    }
    if let Some(first) = assembly.unplaced.first() {
        let models = counted(assembly.unplaced.len() as u64, "surface model");
        let name = first.name(0).map(|name| format!(" {}", excerpt(name))).unwrap_or_default();
        let id = first.id;
        mesh.warnings.push(format!("{models} that no product holds left out, such as #{id}{name}"));
    }
    Ok(mesh)
}

/// A piece that is placed at least once.
struct Used<'a> {
    piece: &'a Piece<'a>,
    /// The name of its first instance.
    name: &'a str,
    /// The largest of its instances' scales.
    scale: f64,
}

/// The parts that the options select.
struct Model<'a> {
    text: &'a Text,
    options: &'a ModelOptions,
    pieces: Vec<Used<'a>>,
    /// Each refers to `pieces`.
    instances: Vec<(Instance<'a>, Label<'a>)>,
}

impl<'a> Model<'a> {
    fn select(
        assembly: &'a Assembly<'a>,
        text: &'a Text,
        options: &'a ModelOptions,
    ) -> Result<Self> {
        let mut model = Self { text, options, pieces: Vec::new(), instances: Vec::new() };
        let mut selection = Selection::new(options);
        let mut used_at = vec![None; assembly.pieces.len()];
        let mut names = Names::default();
        assembly.walk(&mut |instance, _| {
            cancel::checkpoint();
            names.count(instance.name, instance.occurrence);
        });
        assembly.walk(&mut |instance, path| {
            cancel::checkpoint();
            let piece = &assembly.pieces[instance.piece];
            let number = format!("#{}", piece.id);
            let label = names.label(instance.name, instance.occurrence);
            let above = path.iter().copied().filter(|word| !names.may_give(word));
            let aliases = Vec::from_iter(above.chain([instance.name, &number]));
            if selection.takes(&Part::named(label.to_string()), &aliases) {
                let at = *used_at[instance.piece].get_or_insert_with(|| {
                    model.pieces.push(Used { piece, name: instance.name, scale: 0.0 });
                    model.pieces.len() - 1
                });
                model.pieces[at].scale = model.pieces[at].scale.max(instance.placement.scale);
                shortage::grow(&mut model.instances, 1).unwrap_or_else(|it| it.raise());
                model.instances.push((Instance { piece: at, ..instance }, label));
            }
        });
        selection.finish()?;
        if model.instances.is_empty() {
            return Err(Fault::content("every part is left out"));
        }
        Ok(model)
    }

    /// Works on the pieces in parallel. The fault is that of the first that fails.
    fn for_each_piece<T: Send>(&self, work: impl Fn(usize) -> Decoded<T> + Sync) -> Result<Vec<T>> {
        let all = (0..self.pieces.len()).into_par_iter().with_max_len(1);
        let outcomes: Vec<_> =
            all.map(|at| attempt(self.pieces[at].piece.id, || work(at))).collect();
        let failures = outcomes.iter().filter(|outcome| outcome.is_err()).count();
        let named = outcomes.into_iter().zip(&self.pieces);
        named
            .map(|(outcome, used)| outcome.map_err(|flaw| self.fault(used, &flaw, failures - 1)))
            .collect()
    }

    fn fault(&self, used: &Used<'_>, flaw: &Flaw, others: usize) -> Fault {
        let Used { name, piece, .. } = used;
        let is_shared = self.pieces.iter().filter(|other| other.name == *name).count() > 1;
        let pattern = if is_shared { format!("#{}", piece.id) } else { (*name).to_owned() };
        let option = self.options.spell("skip_parts");
        let more = if others > 0 { format!(" (and {others} more)") } else { String::new() };
        self.text.fault(flaw, |cause| {
            format!("the part \"{name}\"{more} cannot be read: {cause}; to leave it out, give \"{pattern}\" to {option}")
        })
    }

    /// Refuses a tolerance that would take too many triangles, by a cut to the default.
    fn check_fineness(&self, sources: &[Source], tolerance: f64, default: f64) -> Result<()> {
        let counts = self.for_each_piece(|at| {
            let (source, scale) = (&sources[at], self.pieces[at].scale);
            let Some(brep) = &source.brep else { return Ok(0.0) };
            Ok(Cut::new(brep, default / scale)?.triangles_at(source.attainable(tolerance / scale)))
        })?;
        let count: f64 = counts.iter().sum();
        if count > MAX_CUT_TRIANGLES {
            return Err(Fault::content(format!(
                "cutting the faces to {tolerance:e} mm takes about {count:.0e} triangles, and the limit is {MAX_CUT_TRIANGLES:e}; raise {}",
                self.options.spell("tessellation")
            )));
        }
        room::admit(count as usize * TRIANGLE_BYTES, "the triangles of so fine a tessellation")
    }

    fn place(&self, bodies: &[Body]) -> Result<Mesh> {
        let count: usize = self.instances.iter().map(|it| bodies[it.0.piece].triangles.len()).sum();
        if count > MAX_TRIANGLES {
            return Err(Fault::content(format!("the model has over {MAX_TRIANGLES} triangles")));
        }
        let vertices: usize =
            self.instances.iter().map(|it| bodies[it.0.piece].vertices.len()).sum();
        let names: usize =
            self.instances.iter().map(|it| size_of::<Part>() + it.1.name.len()).sum();
        room::admit(16 * count + 24 * vertices + names, "the placed triangles")?;
        let mut placed = Bodies::default();
        for (Instance { piece, placement, .. }, label) in &self.instances {
            cancel::checkpoint();
            let Body { vertices, triangles, .. } = &bodies[*piece];
            let vertices: Vec<_> =
                vertices.iter().map(|&it| placement.apply(it).to_array()).collect();
            let mirrored = placement
                .mirrors()
                .then(|| Vec::from_iter(triangles.iter().map(|&[a, b, c]| [a, c, b])));
            placed.add(
                Part::named(label.to_string()),
                &vertices,
                mirrored.as_ref().unwrap_or(triangles),
            )?;
        }
        placed.finish_as_oriented()
    }
}

/// A piece that is decoded: exact faces, or else the file's own triangles.
struct Source {
    brep: Option<Brep>,
    triangles: Body,
    /// Points of it that span about its box, however it is turned.
    extremes: Vec<Vec3>,
}

impl Source {
    fn of(piece: &Piece<'_>, budget: &Budget) -> Decoded<Self> {
        let brep = match &piece.shape {
            Shape::Solid(item) => Brep::solid(*item, budget)?,
            Shape::Sheet(shells) => Brep::sheet(shells, budget)?,
            Shape::Triangles(items) => {
                let triangles = triangles::read(items, budget)?;
                return Ok(Self { brep: None, extremes: extremes(&triangles.vertices), triangles });
            }
            Shape::Unread(flaw) => return Err(flaw.clone()),
        };
        let mut points = wireframe(&brep)?;
        // The edges of a ball or a dome say little of its size, which a rough cut then finds.
        let wires = Bounds::around(points.iter().copied());
        let hull = brep.faces.iter().fold(wires, |all, face| all.union(bulge(&face.surface)));
        if points.is_empty() || hull.size().length() > 1.25 * wires.size().length() {
            let known = if points.is_empty() { 0.0 } else { wires.size().length() };
            let size = known.max(0.1 * hull.size().length());
            match Cut::new(&brep, 0.01 * size).and_then(|cut| cut.join()) {
                Ok(rough) => points.extend(rough.vertices),
                Err(flaw) if points.is_empty() => return Err(flaw),
                Err(_) => (),
            }
        }
        if points.is_empty() {
            return Err(Flaw::new(piece.id, "has no faces"));
        }
        Ok(Self { brep: Some(brep), triangles: Body::default(), extremes: extremes(&points) })
    }

    /// The sign of its volume then tells which way it faces.
    fn is_one_closed_shell(&self) -> bool {
        self.brep
            .as_ref()
            .is_some_and(|it| matches!(it.shells[..], [Shell { role: Role::Outer, .. }]))
    }

    fn attainable(&self, tolerance: f64) -> f64 {
        self.extremes.iter().map(|point| ROUNDING * point.max_abs()).fold(tolerance, f64::max)
    }

    /// The triangles of exact faces. Where `keeps_volume`, a small or thin solid is cut finer.
    fn cut(&self, tolerance: f64, keeps_volume: bool) -> Decoded<Option<Body>> {
        let Some(brep) = &self.brep else { return Ok(None) };
        let cut = Cut::new(brep, self.attainable(tolerance))?;
        let body = cut.join()?;
        if keeps_volume && brep.shells.iter().all(|shell| shell.role != Role::Sheet) {
            let (lost, error) = (body.lost_volume.abs(), cut.typical_error());
            let allowed = VOLUME_SHARE * body.volume(0..body.triangles.len());
            if lost > allowed {
                let finer =
                    Cut::new(brep, self.attainable(error * (0.7 * allowed / lost).max(0.02)));
                return Ok(Some(finer.and_then(|cut| cut.join()).unwrap_or(body)));
            }
        }
        Ok(Some(body))
    }
}

/// A box around a surface that may bulge beyond the edges of its face. Empty for a ruled one.
fn bulge(surface: &Surface) -> Bounds {
    let ball = |centre: Vec3, radius: f64| {
        Bounds::around([-radius, radius].map(|reach| centre + Vec3::new(reach, reach, reach)))
    };
    let point = |&[x, y, z, weight]: &[f64; 4]| Vec3::new(x, y, z) / weight;
    match surface {
        Surface::Sphere { frame, r } => ball(frame.origin.into(), *r),
        Surface::Torus { frame, major, minor } => ball(frame.origin.into(), major + minor),
        Surface::Nurbs(spline) => Bounds::around(spline.ctrl.iter().flatten().map(point)),
        Surface::Revolution { curve, axis_origin, axis_dir }
            if !matches!(curve, Curve::Line { .. }) =>
        {
            let (from, to) = curve.param_range();
            let balls = (0..=8).map(|at| {
                let point = Vec3::from(curve.point(from + (to - from) * f64::from(at) / 8.0));
                ball(
                    point,
                    2.0 * (point - (*axis_origin).into()).cross((*axis_dir).into()).length(),
                )
            });
            balls.fold(Bounds::EMPTY, Bounds::union)
        }
        Surface::Offset { basis, .. } => bulge(basis),
        _ => Bounds::EMPTY,
    }
}

/// The farthest of some points in each of 26 directions.
fn extremes(points: &[Vec3]) -> Vec<Vec3> {
    let farthest = |code: i32| {
        let direction = Vec3::from([1, 3, 9].map(|place| f64::from(code / place % 3 - 1)));
        points.iter().copied().max_by(|a, b| a.dot(direction).total_cmp(&b.dot(direction)))
    };
    (0..27).filter(|&code| code != 13).filter_map(farthest).collect()
}
