//! From the text of a file to the placed triangles of its elements.

use std::sync::Arc;

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::{cancel, shortage};

use super::file::{File, Flaw, Result as Flawed};
use super::geometry::{Affine, Body, Tessellator};
use super::project::{self, Element, Units};
use super::solid::{self, Operator, Shell};
use crate::formats::model::{Bodies, MAX_TRIANGLES, guarded};
use crate::selection::{Selection, TESSELLATION_SHARE};
use crate::{Fault, Mesh, ModelOptions, Place, Result};

/// The most elements that a message names.
const MAX_NAMED: usize = 5;
/// A model may place this many solids, and one more for each byte of its text, so that a small file
/// stays a small job.
const FREE_SOLIDS: usize = 1_000_000;

/// An element's body and openings, whose instances are not placed yet.
struct Plan {
    place: Affine,
    body: Arc<Body>,
    /// Each with its place in the element's frame.
    openings: Vec<(Arc<Body>, Affine)>,
}

impl Plan {
    fn new(element: &Element, tessellator: &Tessellator) -> Flawed<Option<Self>> {
        let body = tessellator.product(&element.entity)?;
        if body.triangles == 0 {
            return Ok(None);
        }
        let place = tessellator.placement(&element.entity)?;
        let mut openings = Vec::new();
        shortage::grow(&mut openings, element.openings.len()).unwrap_or_else(|it| it.raise());
        for opening in &element.openings {
            let body = tessellator.product(opening)?;
            if body.triangles > 0 {
                openings.push((body, tessellator.placement(opening)?.seen_from(&place)));
            }
        }
        Ok(Some(Self { place, body, openings }))
    }

    fn bodies(&self) -> impl Iterator<Item = &Arc<Body>> {
        self.openings.iter().map(|opening| &opening.0).chain([&self.body])
    }

    fn error(&self) -> f64 {
        self.bodies().map(|body| body.error).fold(0.0, f64::max)
    }

    /// The openings are cut in the element's own frame, where the numbers are small and round.
    fn build(&self, per_metre: f64) -> Result<Shell, &'static str> {
        if self.openings.is_empty() {
            return Ok(self.body.joined(per_metre).placed(&self.place));
        }
        let cutters: Vec<Shell> =
            self.openings.iter().flat_map(|(body, place)| body.shells(place)).collect();
        let cut = |host: Shell| solid::combine(Operator::Difference, host, &cutters, per_metre);
        let hosts = self.body.shells(&Affine::IDENTITY).into_iter().map(cut);
        Ok(solid::join(hosts.collect::<Result<_, _>>()?, per_metre).placed(&self.place))
    }
}

pub(super) fn read(text: &[u8], options: &ModelOptions) -> Result<Mesh> {
    let tessellation = options.tessellation_in("IFC");
    let fault = |flaw| fault_in(text, flaw);
    let file = File::index(text).map_err(fault)?;
    let units = Units::of(&file).map_err(fault)?;
    let mut warnings = Vec::from_iter(project::map_conversion(&file).map_err(fault)?);
    let mut selection = Selection::new(options);
    let mut elements = project::elements(&file).map_err(fault)?;
    warnings.extend(project::unknown_container(&file));
    if !units.declares_length {
        warnings.push("the file declares no unit of length, and is read in metres".into());
    }
    let loose = elements.iter().filter(|element| element.lacks_host);
    warnings.extend(about(loose, |names| format!("no element is cut by {names}")));
    elements.retain(|element| element.is_chosen(&mut selection));
    selection.finish()?;
    let unknown = elements.iter().filter(|element| !element.entity.kind.is_known);
    warnings
        .extend(about(unknown, |names| format!("of no known type, and read as solid: {names}")));

    let plan = |tolerance: f64, earlier: &[Option<Arc<Plan>>]| {
        let tessellator = Tessellator::new(units, tolerance * units.per_metre);
        for_each(&elements, text, options, &|index| match earlier.get(index) {
            Some(plan) if plan.as_ref().is_none_or(|it| it.error() <= tessellator.tolerance) => {
                Ok(plan.clone())
            }
            _ => Ok(Plan::new(&elements[index], &tessellator)?.map(Arc::new)),
        })
    };
    // The default needs the model's size, which a first, coarse pass gives.
    let mut plans = plan(tessellation.unwrap_or(f64::INFINITY), &[])?;
    let tolerance = tessellation.unwrap_or_else(|| {
        let boxes = plans.iter().flatten().map(|plan| plan.place.around(plan.body.bounds));
        let diagonal = boxes.fold(Bounds::EMPTY, Bounds::union).size().length();
        TESSELLATION_SHARE * diagonal / units.per_metre
    });
    if tessellation.is_none() {
        plans = plan(tolerance, &plans)?;
    }
    let placed = || plans.iter().flatten().flat_map(|plan| plan.bodies());
    let max_solids = FREE_SOLIDS + text.len();
    if placed().map(|body| body.solids).sum::<usize>() > max_solids {
        return Err(Fault::content(format!("the model places over {max_solids} solids")));
    }
    let triangles: usize = placed().map(|body| body.triangles).sum();
    if triangles > MAX_TRIANGLES {
        return Err(Fault::content(format!("the model has over {MAX_TRIANGLES} triangles")));
    }
    shortage::admit(64 * triangles as u128, format_args!("its {triangles} triangles"))?;

    let shells = for_each(&elements, text, options, &|index| {
        let shell = plans[index].as_ref().map(|plan| plan.build(units.per_metre)).transpose();
        shell.map_err(|cause| elements[index].entity.flaw(cause))
    })?;
    let mut bodies = Bodies::default();
    let mut emptied = Vec::new();
    for (element, shell) in elements.iter().zip(shells) {
        let has_body =
            || project::body_representations(&element.entity).is_ok_and(|it| !it.is_empty());
        if shell.as_ref().map_or_else(has_body, |shell| shell.faces.is_empty()) {
            emptied.push(element);
        }
        let Some(mut shell) = shell else { continue };
        // A division gives the nearest float to 4.04 for 4040 mm, and a product does not.
        shell.vertices.iter_mut().for_each(|vertex| *vertex = *vertex / units.per_metre);
        bodies.add(element.part.clone(), Vec3::as_rows(&shell.vertices), &shell.faces)?;
    }
    warnings.extend(about(emptied, |names| {
        format!("the body of {names} has no surface, or is cut away whole")
    }));
    let error = plans.iter().flatten().map(|plan| plan.error()).fold(0.0, f64::max);
    let is_met = error <= tolerance * units.per_metre;
    let reached = if is_met { tolerance } else { error / units.per_metre };
    if !is_met {
        warnings.push(format!(
            "some curved faces are only within {reached:.2e} m, not {tolerance:.2e} m"
        ));
    }
    Ok(Mesh { tessellation: Some(reached), warnings, ..bodies.finish()? })
}

fn fault_in(text: &[u8], flaw: Flaw) -> Fault {
    let before = &text[..flaw.offset.min(text.trim_ascii_end().len())];
    let breaks = memchr::memchr_iter(b'\n', before).count();
    Place::Line(breaks as u64 + 1).fault(flaw.cause)
}

/// A warning that names some elements, if there are any.
fn about<'a, 'b: 'a>(
    elements: impl IntoIterator<Item = &'a Element<'b>>,
    warning: fn(String) -> String,
) -> Option<String> {
    let elements = Vec::from_iter(elements);
    (!elements.is_empty()).then(|| warning(labels(&elements)))
}

fn labels(elements: &[&Element]) -> String {
    let named: Vec<String> = elements.iter().take(MAX_NAMED).map(|it| it.label()).collect();
    match elements.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// Does `work` for each element's index in parallel, and names the elements for which it fails.
fn for_each<T: Send>(
    elements: &[Element],
    text: &[u8],
    options: &ModelOptions,
    work: &(dyn Fn(usize) -> Flawed<T> + Sync),
) -> Result<Vec<T>> {
    let attempt = |index: usize| {
        cancel::checkpoint();
        guarded(|| work(index)).unwrap_or_else(|panic| {
            Err(elements[index].entity.flaw(&format!("has caused an internal error: {panic}")))
        })
    };
    let outcomes: Vec<_> =
        (0..elements.len()).into_par_iter().with_max_len(1).map(attempt).collect();
    let failed = elements.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_err());
    let failed: Vec<&Element> = failed.map(|(element, _)| element).collect();
    outcomes.into_iter().collect::<Flawed<_>>().map_err(|flaw| {
        fault_in(text, flaw).and(format!(
            "{} cannot be tessellated; {} leaves out an element by its GUID, name or type",
            labels(&failed),
            options.spell("skip_parts")
        ))
    })
}
