//! A mesh on the GPU: the host's BVH and triangles, and what each rule for signs reads.

use std::sync::Arc;

use bytemuck::Zeroable;
use nearfield_core::mesh::sign::{SignMethod, Signer};
use nearfield_core::mesh::surface::{Need, Surface};

use crate::context::Arena;
use crate::driver::Result;
use crate::gpu::{Call, Resident};
use crate::shaders::{self, In, Signs};

/// What decides a sign, or is summed in a winding number.
#[derive(Clone, Copy)]
pub enum Rule {
    Sign(SignMethod),
    Fronts,
    Interior,
    Exact,
}

impl Rule {
    const COUNT: usize = 7;

    fn number_and_need(self) -> (usize, Need) {
        match self {
            Self::Fronts => (0, Need::Fronts),
            Self::Interior => (1, Need::Interior),
            Self::Exact => (2, Need::ExactWinding),
            Self::Sign(method) => (3 + method as usize, Need::Signs(method)),
        }
    }
}

pub struct DeviceMesh {
    view: shaders::Surface,
    surface: Arc<Surface>,
    signs: [Resident<DeviceSigns>; Rule::COUNT],
    _arena: Arena,
}

pub struct DeviceSigns {
    pub view: In<Signs>,
    /// Whether the rule may ask for a winding number, and whether crossings may not settle that.
    pub has_weights: bool,
    pub is_open: bool,
    _arena: Arena,
}

impl DeviceMesh {
    pub fn new(call: Call<'_>, surface: &Arc<Surface>) -> Result<Self> {
        let (bvh, mut arena) = (surface.bvh(), Arena::new(call.context));
        let view = shaders::Surface {
            blocks: call.copy_of(&mut arena, &bvh.blocks)?,
            triangles: call.copy_of(&mut arena, &surface.triangles)?,
            origin: bvh.space.origin,
            low: surface.bounds.min,
            high: surface.bounds.max,
            scale: bvh.space.scale,
            diagonal: surface.diagonal,
            first_leaf: bvh.first_leaf,
            padding: 0,
        };
        Ok(Self { view, surface: surface.clone(), signs: Default::default(), _arena: arena })
    }

    /// The host works out what a rule needs for the first call that has it.
    pub fn signs(&self, call: Call<'_>, rule: Rule) -> Result<Arc<DeviceSigns>> {
        let (number, need) = rule.number_and_need();
        self.signs[number].get(call, || {
            self.surface.prepare(need, call.settings.threads)?;
            DeviceSigns::new(call, self, rule)
        })
    }
}

impl DeviceSigns {
    fn new(call: Call<'_>, mesh: &DeviceMesh, rule: Rule) -> Result<Self> {
        let mut own = Arena::new(call.context);
        let arena = &mut own;
        let (surface, mut signs) = (&mesh.surface, Signs { mesh: mesh.view, ..Signs::zeroed() });
        let signer = match rule {
            Rule::Sign(method) => surface.signer(method),
            Rule::Interior => Signer::Winding(surface.interior()),
            Rule::Fronts => {
                signs.fronts = call.copy_of(arena, &surface.fronts().normals)?;
                Signer::Unsigned
            }
            Rule::Exact => {
                let exact = surface.exact_winding();
                let (steps, joined) = (&exact.loops.steps, &exact.loops.joined);
                signs.weights = call.copy_of(arena, &exact.weights)?;
                signs.boundary_steps = call.copy_of(arena, steps)?.cast();
                signs.boundary_joined =
                    call.upload(arena, joined.len(), |step| joined[step].into())?.input();
                signs.boundary_length = steps.len() as u32;
                Signer::Unsigned
            }
        };
        if let Signer::Normal(normals) | Signer::Sides(normals, ..) = signer {
            signs.links = call.copy_of(arena, &normals.links)?;
            signs.pseudonormals = call.copy_of(arena, &normals.table)?;
        }
        if let Signer::Sides(_, sides, _) = signer {
            signs.sides = call.copy_of(arena, &sides.faces)?;
        }
        if let Signer::Winding(winding) | Signer::Sides(.., winding) = signer {
            let patches = &winding.patches;
            signs.weights = call.copy_of(arena, &winding.weights)?;
            signs.patch_roots = call.copy_of(arena, &patches.roots)?;
            signs.patch_nodes = call.copy_of(arena, &patches.nodes)?;
            signs.patch_packs = call.copy_of(arena, &patches.packs)?.cast();
            signs.group_count = patches.roots.len() as u32;
        }
        Ok(Self {
            view: call.copy_of(arena, &[signs])?,
            has_weights: signs.weights.0 != 0,
            is_open: signs.group_count > 0 || signs.boundary_length > 0,
            _arena: own,
        })
    }
}
