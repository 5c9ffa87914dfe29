//! The records of the coordinate system: WKT, GeoTIFF keys, or both.

use super::header::{CRS_IS_WKT, ENCODING, Header, MINOR_VERSION};
use super::record::{DESCRIPTION_BYTES, Id, MAX_VLR_DATA, Record};
use super::text_in;
use crate::Crs;
use crate::crs::geokeys::{self, Keys};
use crate::crs::{Definition, Label};

const USER: &str = "LASF_Projection";
const WKT: Id = (USER, 2112);
const LIBLAS_WKT: Id = ("liblas", 2112);
const KEYS: Id = (USER, geokeys::DIRECTORY);
const KEY_NUMBERS: Id = (USER, geokeys::NUMBERS);
const KEY_TEXTS: Id = (USER, geokeys::TEXTS);

pub(super) fn is_projection(record: &Record) -> bool {
    record.is_from(USER) || record.is(LIBLAS_WKT)
}

/// WKT says more than a code, so it is taken unless the keys are in force and say otherwise. A unit
/// that only the other of the two gives is added.
pub(super) fn read(records: &[&Record], wkt_is_in_force: bool) -> Option<Crs> {
    let find = |id| records.iter().find(|record| record.is(id));
    let data = |id| find(id).map(|record| record.data.clone()).unwrap_or_default();
    let wkt = [WKT, LIBLAS_WKT].into_iter().find_map(|id| read_wkt(find(id)?));
    let keys = Keys { directory: data(KEYS), numbers: data(KEY_NUMBERS), texts: data(KEY_TEXTS) };
    let (wkt, from_keys) = match (wkt, keys.to_crs()) {
        (Some(wkt), Some(from_keys)) => (wkt, from_keys),
        (wkt, from_keys) => return wkt.or(from_keys),
    };
    // The text of the keys leaves out a unit of heights that is that of x and y.
    let keyed = keys.definition(Some(from_keys.definition().clone()));
    let heights = |system: &Definition| system.vertical.as_ref().and_then(|heights| heights.unit);
    let disagrees = wkt.epsg() != from_keys.epsg()
        || wkt.units().zip(keyed.units()).is_some_and(|(a, b)| a.horizontal != b.horizontal)
        || wkt.vertical_unit().zip(heights(&keyed)).is_some_and(|(a, b)| a != b);
    Some(match !wkt_is_in_force && keys.horizontal_code().is_some() && disagrees {
        true => completed(&keyed, wkt.definition()).unwrap_or(from_keys),
        // Keys that name another system were left behind when the points were reprojected.
        false if keys.horizontal_code().is_some() && wkt.differs_from(&from_keys) => wkt,
        false => completed(wkt.definition(), &keyed).unwrap_or(wkt),
    })
}

/// A record that was written from a code has that code as its description, and reads as it.
fn read_wkt(record: &Record) -> Option<Crs> {
    let text = text_in(&record.data);
    let source = Crs::new(&record.description()).filter(|source| source.to_wkt() == text);
    source.or_else(|| Crs::new(&text))
}

/// `system` with the units that only `other` declares, if that changes what its coordinates mean.
fn completed(system: &Definition, other: &Definition) -> Option<Crs> {
    let mut whole = Definition { label: Label::default(), ..system.clone() };
    let unit = other.horizontal.as_ref().and_then(|part| part.unit);
    if let Some(unit) = unit.filter(|_| system.units().is_none()) {
        let own = whole.horizontal.take().or(other.horizontal.clone());
        whole.horizontal = own.map(|own| own.in_unit(unit));
    }
    if system.vertical.as_ref().is_none_or(|heights| heights.unit.is_none())
        && let Some(theirs) = &other.vertical
        && let Some(unit) = theirs.unit
    {
        whole.vertical = Some(whole.vertical.unwrap_or_else(|| theirs.clone()).in_unit(unit));
    }
    (whole.units() != system.units()).then(|| Crs::defined_as(&whole))
}

/// The records of a system, of the kind that the header's version and point format allow, which
/// the header is told. `None` if the definition is too long for a record.
pub(super) fn write(crs: Option<&Crs>, header: &mut Header) -> Option<Vec<Record>> {
    let demands_wkt = header.format() > 5 || header.get(MINOR_VERSION) > 4;
    let allows_wkt = header.get(MINOR_VERSION) >= 4;
    let wkt_is_in_force = match crs {
        Some(crs) if crs.is_wkt() => allows_wkt,
        Some(crs) => allows_wkt && demands_wkt && crs.has_wkt(),
        None => allows_wkt && demands_wkt,
    };
    let flag = if wkt_is_in_force { CRS_IS_WKT } else { 0 };
    header.set(ENCODING, header.get(ENCODING) & !CRS_IS_WKT | flag);
    let Some(crs) = crs else { return Some(Vec::new()) };

    let wkt = crs.to_wkt();
    if wkt.len().max(crs.text().len()) + 2 > MAX_VLR_DATA {
        return None;
    }
    let mut records = Vec::new();
    if !wkt_is_in_force {
        let citation = if crs.is_wkt() { crs.to_string() } else { crs.text().into() };
        let Keys { directory, numbers, texts } = Keys::of(crs.definition(), &citation);
        let parts = [
            (KEYS, "GeoTIFF keys", directory),
            (KEY_NUMBERS, "GeoTIFF numbers", numbers),
            (KEY_TEXTS, "GeoTIFF texts", texts),
        ];
        let parts = parts.into_iter().filter(|(_, _, data)| !data.is_empty());
        records.extend(parts.map(|(id, description, data)| Record::new(id, description, data)));
    }
    // Many readers take no more from the keys than the horizontal code.
    let is_compound = crs.definition().vertical.as_ref().is_some_and(|part| !part.is_third_axis);
    if wkt_is_in_force || crs.is_wkt() || (is_compound && crs.has_wkt()) {
        let fits = !crs.is_wkt() && crs.text().len() < DESCRIPTION_BYTES;
        let description = if fits { crs.text() } else { "Coordinate system" };
        records.push(Record::new(WKT, description, format!("{wkt}\0").into()));
    }
    Some(records)
}
