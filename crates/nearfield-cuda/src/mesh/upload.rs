//! What the host has worked out for the signs of meshes that are not regular, copied to the GPU.

use std::borrow::Cow;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use nearfield_core::mesh::sign::{Links, SignMethod, Signer};
use nearfield_core::mesh::surface::Surface;
use nearfield_core::mesh::winding::patches::Patches;
use nearfield_core::runtime::memory::large_zeroed;

use crate::driver::{Current, DeviceBuffer, Result};
use crate::kernels::{Signs, SurfaceView};

/// A mesh on the host.
pub struct HostMesh {
    pub surface: Arc<Surface>,
    /// The row of each face on the GPU, if padding comes between them; else empty.
    pub rows: Vec<u32>,
}

impl HostMesh {
    /// A value for each row, from one for each face.
    fn by_row<'a, T: Pod>(&self, values: &'a [T], moved: impl Fn(T) -> T) -> Cow<'a, [T]> {
        let Some(&last) = self.rows.last() else { return values.into() };
        let mut spread = large_zeroed(last as usize + 1);
        self.rows.iter().zip(values).for_each(|(&row, &value)| spread[row as usize] = moved(value));
        spread.into()
    }

    fn relinked(&self, links: Links) -> Links {
        let moved = |link: u32| match link {
            Links::OWN_NORMAL | ..Links::NEIGHBOR => link,
            _ => Links::NEIGHBOR | self.rows[(link - Links::NEIGHBOR) as usize],
        };
        Links { features: links.features.map(moved), ..links }
    }
}

/// The alignment that suits every array.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Arrays that go to the GPU in one copy, each from a line on.
#[derive(Default)]
struct Parcel<'a> {
    arrays: Vec<(usize, Cow<'a, [u8]>)>,
    lines: usize,
}

impl<'a> Parcel<'a> {
    /// Gives the array's offset, plus one so that it is not null.
    fn add<T: Pod>(&mut self, values: impl Into<Cow<'a, [T]>>) -> u64 {
        let bytes = match values.into() {
            Cow::Borrowed(values) => Cow::Borrowed(bytemuck::cast_slice(values)),
            Cow::Owned(values) => bytemuck::cast_slice(&values).to_vec().into(),
        };
        let start = self.lines;
        self.lines += bytes.len().div_ceil(size_of::<Line>());
        self.arrays.push((start, bytes));
        (start * size_of::<Line>()) as u64 + 1
    }

    fn line(&self, number: usize) -> Line {
        let (start, bytes) = &self.arrays[self.arrays.partition_point(|own| own.0 <= number) - 1];
        let rest = &bytes[(number - start) * size_of::<Line>()..];
        Line(
            rest.first_chunk()
                .copied()
                .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))),
        )
    }

    fn add_patches(&mut self, patches: &'a Patches, signs: Signs) -> Signs {
        Signs {
            patch_roots: self.add(&patches.roots),
            patch_nodes: self.add(&patches.nodes),
            patch_packs: self.add(&patches.packs),
            group_count: patches.roots.len() as u32,
            ..signs
        }
    }

    /// Copies the arrays, and turns the offsets in some signs into addresses.
    fn send(self, current: &Current, all: &mut [Signs]) -> Result<DeviceBuffer<Line>> {
        let lines = DeviceBuffer::upload(current, self.lines, |number| self.line(number))?;
        for Signs {
            links,
            pseudonormals,
            sides,
            weights,
            patch_roots,
            patch_nodes,
            patch_packs,
            ..
        } in all
        {
            for place in
                [links, pseudonormals, sides, weights, patch_roots, patch_nodes, patch_packs]
            {
                *place = place.checked_sub(1).map_or(0, |offset| lines.address + offset);
            }
        }
        Ok(lines)
    }
}

/// What closes an open mesh.
pub struct DevicePatches {
    pub signs: Signs,
    _lines: DeviceBuffer<Line>,
}

impl DevicePatches {
    pub fn new(current: &Current, patches: &Patches) -> Result<Self> {
        let mut parcel = Parcel::default();
        let mut signs = [parcel.add_patches(patches, Signs::zeroed())];
        Ok(Self { _lines: parcel.send(current, &mut signs)?, signs: signs[0] })
    }
}

/// The signs of each mesh of a batch by one rule.
pub struct UploadedSigns {
    first: Signs,
    /// Of all the items, if there are several.
    all: Option<DeviceBuffer<Signs>>,
    _lines: DeviceBuffer<Line>,
}

impl UploadedSigns {
    /// Copies what `signer` gives for each mesh, with the current thread pool's help.
    pub fn new<'a>(
        current: &Current,
        meshes: &'a [HostMesh],
        signer: impl Fn(&Surface) -> Signer<'_>,
    ) -> Result<Self> {
        let mut parcel = Parcel::default();
        let pack = |mesh: &'a HostMesh| {
            let (method, normals, sides, winding) = match signer(&mesh.surface) {
                Signer::Unsigned => (SignMethod::Unsigned, None, None, None),
                Signer::Normal(normals) => (SignMethod::Normal, Some(normals), None, None),
                Signer::Winding(winding) => (SignMethod::Winding, None, None, Some(winding)),
                Signer::Sides(normals, sides, winding) => {
                    (SignMethod::Auto, Some(normals), Some(sides), Some(winding))
                }
            };
            let mut signs = Signs { method: method as u32, ..Signs::zeroed() };
            if let Some(normals) = normals {
                signs.links = parcel.add(mesh.by_row(&normals.links, |own| mesh.relinked(own)));
                signs.pseudonormals = parcel.add(&normals.table);
            }
            if let Some(sides) = sides {
                signs.sides = parcel.add(mesh.by_row(&sides.faces, |own| own));
            }
            if let Some(winding) = winding {
                signs.weights = parcel.add(mesh.by_row(&winding.weights, |own| own));
                signs = parcel.add_patches(&winding.patches, signs);
            }
            signs
        };
        let mut signs: Vec<Signs> = meshes.iter().map(pack).collect();
        let _lines = parcel.send(current, &mut signs)?;
        let all = (signs.len() > 1).then(|| DeviceBuffer::copy_of(current, &signs)).transpose()?;
        Ok(Self { first: signs[0], all, _lines })
    }

    /// A view with these signs.
    pub fn added_to(&self, view: SurfaceView) -> SurfaceView {
        let item_signs = self.all.as_ref().map_or(0, |all| all.address);
        SurfaceView { signs: self.first, item_signs, ..view }
    }
}
