//! Dense grids, sparse grids and scattered samples as NumPy archives.

use std::fs::File;
use std::io::{self, Read};

use super::npy::Volume;
use super::{GridFile, GridLayout, Placement, values};
use crate::formats::Notes;
use crate::formats::numpy::{Archive, Member, NpzGrid, Zip};
use crate::{Fault, Result, ScalarType};

pub(super) fn is_grid(file: File, length: u64) -> Result<bool> {
    let members = Zip::open(file, length)?.members(&mut Notes::default())?;
    Ok(NpzGrid::of(&members) == Some(NpzGrid::Dense))
}

pub(super) fn read(file: File, length: u64) -> Result<GridFile> {
    let mut zip = Zip::open(file, length)?;
    let members = zip.members(&mut Notes::default())?;
    let member = match (NpzGrid::of(&members), Member::named(&members, "values")) {
        (Some(NpzGrid::Sparse), _) => Err("it is a sparse grid, with values in a band only"),
        (Some(NpzGrid::Samples), _) => Err("it holds samples at scattered points"),
        (_, member) => member.ok_or("it has no array \"values\""),
    };
    let member = member
        .map_err(|cause| Fault::unsupported(format!("the archive is no dense grid: {cause}")))?;
    let volume = Volume::new(&member.header, &member.subject())?;
    let mut vector = |name| Member::named(&members, name).map(|m| vector(&mut zip, m)).transpose();
    let placement = Placement { origin: vector("origin")?, spacing: vector("spacing")? };
    let (layout, assumed) = placement.layout(volume.shape, "the archive")?;
    let values = zip.stream(member, |fill| volume.read(fill))?;
    Ok(GridFile { layout, values, warnings: assumed.into_iter().collect() })
}

/// The numbers of an array that holds one or three.
fn vector(zip: &mut Zip, member: &Member) -> Result<Vec<f64>> {
    let (element, count) = match (member.header.numbers(), &member.header.shape[..]) {
        (Some(element), [] | [1]) => (element, 1),
        (Some(element), [3] | [1, 3] | [3, 1]) => (element, 3),
        _ => return Err(Fault::content(format!("{} must be 3 numbers", member.subject()))),
    };
    let mut numbers = Vec::new();
    zip.stream(member, |fill| values::decode(element, fill, count, &mut numbers))?;
    Ok(numbers)
}

pub(super) fn write_dense(
    file: &mut File,
    layout: GridLayout,
    values: &[f64],
    band: Option<f64>,
) -> io::Result<()> {
    Archive::write(file, |archive| {
        floats(archive, "values", &layout.shape.map(|length| length as u64), values)?;
        placement(archive, layout, band)
    })
}

pub(super) fn write_sparse(
    file: &mut File,
    layout: GridLayout,
    index: &[[u32; 3]],
    values: &[f64],
    band: f64,
) -> io::Result<()> {
    let rows = index.len() as u64;
    let index = index.as_flattened();
    Archive::write(file, |archive| {
        if layout.shape.iter().all(|&length| i32::try_from(length).is_ok()) {
            let array = archive.numbers("index", ScalarType::I32, &[rows, 3])?;
            values::write_each(array, index, u32::to_le_bytes)?;
        } else {
            let array = archive.numbers("index", ScalarType::I64, &[rows, 3])?;
            values::write_each(array, index, |at| i64::from(at).to_le_bytes())?;
        }
        floats(archive, "values", &[rows], values)?;
        let array = archive.numbers("shape", ScalarType::I64, &[3])?;
        values::write_each(array, &layout.shape, |length| (length as i64).to_le_bytes())?;
        placement(archive, layout, Some(band))
    })
}

pub(super) fn write_samples(
    file: &mut File,
    points: &[[f64; 3]],
    values: &[f64],
    near: usize,
    seed: u64,
) -> io::Result<()> {
    let rows = points.len() as u64;
    let near = near as u64;
    Archive::write(file, |archive| {
        floats(archive, "points", &[rows, 3], points.as_flattened())?;
        floats(archive, "values", &[rows], values)?;
        let mut flags = io::repeat(1).take(near).chain(io::repeat(0)).take(rows);
        io::copy(&mut flags, archive.array("near", "'|b1'", &[rows])?)?;
        archive.numbers("seed", ScalarType::U64, &[])?.write_all(&seed.to_le_bytes())
    })
}

fn placement(archive: &mut Archive, layout: GridLayout, band: Option<f64>) -> io::Result<()> {
    floats(archive, "origin", &[3], &layout.origin)?;
    floats(archive, "spacing", &[3], &layout.spacing)?;
    band.map_or(Ok(()), |band| floats(archive, "band", &[], &[band]))
}

fn floats(archive: &mut Archive, name: &str, shape: &[u64], values: &[f64]) -> io::Result<()> {
    values::write(archive.numbers(name, ScalarType::F64, shape)?, values)
}
