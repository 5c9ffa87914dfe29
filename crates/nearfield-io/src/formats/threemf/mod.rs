//! 3MF: a zip archive of XML models, whose build places meshes, alone or as components.

mod objects;
mod package;
mod slicers;

use std::collections::{HashMap, HashSet};

use nearfield_core::runtime::cancel;

use super::instances::Names;
use super::model::{self, Bodies, MAX_TRIANGLES};
use super::transform::Transform;
use super::{Head, MeshReader, OpenCloud, counted, outward};
use crate::selection::Selection;
use crate::{Fault, Input, Mesh, Metadata, ModelOptions, Part, Result, Unit, excerpt, parts, room};
use objects::{Model, Object, Reference, push};
use package::{Package, member_key};

pub(super) const MESH: MeshReader = MeshReader { has_faces: |_| Ok(true), read_mesh };

const MAX_NESTING: usize = 64;
/// The most objects that a build may place, those that only hold components included.
const MAX_PLACED: usize = 1_000_000;
/// A build may place this many triangles, and [`TRIANGLES_PER_BYTE`] more for each byte of the file,
/// so that a small file stays a small job.
const FREE_TRIANGLES: usize = 10_000_000;
const TRIANGLES_PER_BYTE: usize = 100;
/// What any of a slicer's negative volumes answers to.
const NEGATIVE: &str = "negative volume";

pub(super) fn recognises(head: &Head) -> bool {
    let names_model = || memchr::memmem::find(head.bytes, b"3dmodel.model").is_some();
    head.bytes.starts_with(b"PK\x03\x04") && (head.name.ends_with(".3mf") || names_model())
}

pub(super) fn open(input: Input) -> Result<OpenCloud> {
    let metadata = Metadata { format_unit: Unit::named("mm"), ..Metadata::default() };
    Ok(model::open(input, metadata, read_mesh))
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let options = input.model.clone();
    let mut package = Package::open(input)?;
    let mut models = Models::read(&mut package)?;
    let build = std::mem::take(&mut models.list[0].build);
    let size = models.measure_all(0, &build, 0, &mut HashMap::new())?;
    size.check(package.length)?;

    let mut meshes = Vec::new();
    for object in models.list.iter_mut().flat_map(|model| &mut model.objects) {
        parts::drop_unused(&mut object.vertices, &mut object.faces)?;
        push(&mut meshes, (&object.vertices[..], &mut object.faces[..]))?;
    }
    outward::turn(meshes)?;

    let mut names = Names::default();
    build.iter().try_for_each(|item| models.count_names(0, item, None, &mut names))?;
    let mut placer = Placer {
        names,
        models: &models,
        options: &options,
        selection: Selection::new(&options),
        bodies: Bodies::default(),
        placed: 0,
        left_out: HashSet::new(),
        first_left_out: None,
    };
    build.iter().try_for_each(|item| placer.place(0, item, &Transform::IDENTITY, None))?;
    placer.finish()
}

/// The root model, and then those that it refers to.
struct Models {
    list: Vec<Model>,
    /// The position of each member's model in `list`.
    positions: HashMap<String, usize>,
}

/// The position of a model, and of an object in it.
type Address = (usize, usize);

/// What an object amounts to once it is placed.
#[derive(Clone, Copy, Default)]
struct Size {
    objects: usize,
    triangles: usize,
    nesting: usize,
}

impl Models {
    fn read(package: &mut Package) -> Result<Self> {
        let name = package.root_model()?;
        let mut root = Model::read(package, &name, 1.0)?;
        slicers::apply(package, &mut root)?;
        let mut positions = HashMap::from([(member_key(name.as_bytes()), 0)]);
        let mut list = Vec::new();
        // Only the root model may refer to others.
        let components = root.objects.iter().flat_map(|object| &object.components);
        for path in root.build.iter().chain(components).filter_map(|it| it.path.as_ref()) {
            let next = positions.len();
            if *positions.entry(member_key(path.as_bytes())).or_insert(next) == next {
                push(&mut list, Model::read(package, path, root.scale)?)?;
            }
        }
        list.insert(0, root);
        Ok(Self { list, positions })
    }

    fn find(&self, from: usize, Reference { path, id, .. }: &Reference) -> Result<Address> {
        let model = path
            .as_ref()
            .map_or(Some(&from), |path| self.positions.get(&member_key(path.as_bytes())));
        let address = model.and_then(|&model| Some((model, *self.list[model].positions.get(id)?)));
        address.ok_or_else(|| {
            let owner =
                path.as_ref().map(|path| format!(" of \"{path:.200}\"")).unwrap_or_default();
            Fault::content(format!("object {id}{owner} is used, but not defined"))
        })
    }

    /// `owner` is the name of the nearest object around this one that has any.
    fn count_names(
        &self,
        from: usize,
        reference: &Reference,
        owner: Option<&str>,
        names: &mut Names,
    ) -> Result<()> {
        cancel::poll();
        let (model, at) = self.find(from, reference)?;
        let object = &self.list[model].objects[at];
        let name = part_name(reference, object, owner);
        if is_part(object) {
            names.count(&name_or_id(name, object), None);
        }
        object.components.iter().try_for_each(|it| self.count_names(model, it, name, names))
    }

    /// Counts without placing. `known` has `None` for the objects that are being counted.
    fn measure_all(
        &self,
        from: usize,
        references: &[Reference],
        depth: usize,
        known: &mut HashMap<Address, Option<Size>>,
    ) -> Result<Size> {
        let too_deep =
            || Fault::unsupported(format!("components are nested over {MAX_NESTING} deep"));
        let mut sum = Size::default();
        for reference in references {
            let address = self.find(from, reference)?;
            let size = match known.get(&address) {
                Some(&Some(size)) => size,
                Some(None) => {
                    return Err(Fault::content(format!("object {} contains itself", reference.id)));
                }
                None if depth > MAX_NESTING => return Err(too_deep()),
                None => {
                    known.try_reserve(1).map_err(|_| room::too_large("objects"))?;
                    known.insert(address, None);
                    let object = &self.list[address.0].objects[address.1];
                    let inner =
                        self.measure_all(address.0, &object.components, depth + 1, known)?;
                    let size = Size {
                        objects: inner.objects.saturating_add(1 + object.negatives.len()),
                        triangles: inner.triangles.saturating_add(object.faces.len()),
                        ..inner
                    };
                    known.insert(address, Some(size));
                    size
                }
            };
            if depth + size.nesting > MAX_NESTING {
                return Err(too_deep());
            }
            sum = Size {
                objects: sum.objects.saturating_add(size.objects),
                triangles: sum.triangles.saturating_add(size.triangles),
                nesting: sum.nesting.max(size.nesting + 1),
            };
        }
        Ok(sum)
    }
}

impl Size {
    fn check(self, file_bytes: u64) -> Result<()> {
        let Self { objects, triangles, .. } = self;
        let limit = (FREE_TRIANGLES + TRIANGLES_PER_BYTE * file_bytes as usize).min(MAX_TRIANGLES);
        if objects == 0 {
            return Err(Fault::content("the build places no object"));
        }
        let excess = if objects > MAX_PLACED {
            format!("{MAX_PLACED} objects, which is the limit")
        } else if triangles > limit {
            format!("{limit} triangles, which is the limit for a file of its size")
        } else {
            return Ok(());
        };
        Err(Fault::unsupported(format!("the build places over {excess}")))
    }
}

/// SolidWorks calls a mesh `body418`, within an object such as `bracket(Default)Display State 1`.
fn part_name<'a>(
    reference: &'a Reference,
    object: &'a Object,
    owner: Option<&'a str>,
) -> Option<&'a str> {
    let own = reference.name.as_deref().or(object.name.as_deref());
    let number = own.and_then(|name| name.strip_prefix("body")?.parse::<u64>().ok());
    let component = owner.and_then(|name| name.rsplit_once('(')).map(|(name, _)| name.trim_end());
    number.and(component).filter(|name| !name.is_empty()).or(own).or(owner)
}

fn name_or_id(name: Option<&str>, object: &Object) -> String {
    name.map_or_else(|| object.id.to_string(), String::from)
}

fn is_part(object: &Object) -> bool {
    !object.faces.is_empty() || object.obstacle().is_some()
}

struct Placer<'a> {
    names: Names,
    models: &'a Models,
    options: &'a ModelOptions,
    selection: Selection<'a>,
    bodies: Bodies,
    placed: usize,
    /// The objects that are no part of the product, and the name and type of the first.
    left_out: HashSet<Address>,
    first_left_out: Option<(String, &'static str)>,
}

impl Placer<'_> {
    /// `owner` is the name of the nearest object around this one that has any.
    fn place(
        &mut self,
        from: usize,
        reference: &Reference,
        outer: &Transform,
        owner: Option<&str>,
    ) -> Result<()> {
        cancel::poll();
        let address = self.models.find(from, reference)?;
        let object = &self.models.list[address.0].objects[address.1];
        let transform = outer.after(&reference.transform);
        let name = part_name(reference, object, owner);
        let part = Part::named(name_or_id(name, object));
        let placed_before = self.placed;
        for component in &object.components {
            self.place(address.0, component, &transform, name)?;
        }
        let label = is_part(object).then(|| self.names.label(&part.name, None));
        let instance = label.map(|label| Part::named(label.to_string()));
        if let Some(instance) = instance.filter(|it| self.takes(it, &part, object, address)) {
            if let Some(extension) = object.obstacle() {
                return Err(Fault::unsupported(format!(
                    "the shape of \"{}\" needs {extension}, which is not read; export it as a plain \
                     mesh, or leave it out with {}",
                    part.name,
                    self.options.spell("skip_parts")
                )));
            }
            room::admit(
                size_of_val(&object.vertices[..]) + size_of_val(&object.faces[..]),
                "the objects",
            )?;
            let vertices = Vec::from_iter(object.vertices.iter().map(|&it| transform.point(it)));
            let is_mirror = transform.is_mirror();
            let faces =
                object.faces.iter().map(|&[a, b, c]| if is_mirror { [a, c, b] } else { [a, b, c] });
            self.bodies.add(instance, &vertices, &Vec::from_iter(faces))?;
            self.placed += 1;
        }
        for name in &object.negatives {
            if !self.selection.skips(&Part::named(name), &[NEGATIVE]) && self.placed > placed_before
            {
                return Err(Fault::unsupported(format!(
                    "the slicer's {NEGATIVE} \"{name}\" is not cut out of \"{}\"; export the object \
                     from the slicer as STL, or read it uncut by giving \"{NEGATIVE}\" to {}",
                    part.name,
                    self.options.spell("skip_parts")
                )));
            }
        }
        Ok(())
    }

    /// Supports and objects of the type `other` are read only if their name or type is asked for.
    fn takes(&mut self, instance: &Part, part: &Part, object: &Object, address: Address) -> bool {
        let is_taken = self.selection.takes(instance, &[&part.name, object.kind]);
        let is_asked_for = || {
            [instance, part, &Part::named(object.kind)].iter().any(|it| self.selection.asks_for(it))
        };
        if is_taken && !matches!(object.kind, "model" | "surface") && !is_asked_for() {
            self.left_out.insert(address);
            self.first_left_out.get_or_insert_with(|| (excerpt(&part.name), object.kind));
            return false;
        }
        is_taken
    }

    fn finish(self) -> Result<Mesh> {
        self.selection.finish()?;
        let warning = self.first_left_out.map(|(name, kind)| {
            format!(
                "left out as no part of the product: {}, such as {name} of the type \"{kind}\"; {} \
                 reads them by name or type",
                counted(self.left_out.len() as u64, "object"),
                self.options.spell("parts")
            )
        });
        match (self.bodies.finish_as_oriented(), warning) {
            (Err(fault), Some(warning)) => Err(fault.and(warning)),
            (mesh, warning) => Ok(Mesh { warnings: Vec::from_iter(warning), ..mesh? }),
        }
    }
}
