//! The coordinate system, as WKT or as GeoTIFF keys.

use super::record::{Id, MAX_VLR_DATA, Record};
use super::text_in;
use crate::Crs;

const USER: &str = "LASF_Projection";
const WKT: Id = (USER, 2112);
const LIBLAS_WKT: Id = ("liblas", 2112);
const KEYS: Id = (USER, 34_735);
const KEY_TEXTS: Id = (USER, 34_737);

const MODEL: u16 = 1024;
const CITATION: u16 = 1026;
const GEOGRAPHIC: u16 = 2048;
const PROJECTED: u16 = 3072;
const PROJECTED_CITATION: u16 = 3073;
const PROJECTED_UNIT: u16 = 3076;
const VERTICAL: u16 = 4096;
const VERTICAL_UNIT: u16 = 4099;
const MODEL_IS_PROJECTED: u16 = 1;
const MODEL_IS_GEOGRAPHIC: u16 = 2;
const WEB_MERCATOR: u16 = 3857;
/// Codes from here on are not EPSG's.
const USER_DEFINED: u16 = 32_767;

pub(super) fn is_projection(record: &Record) -> bool {
    record.is_from(USER) || record.is(LIBLAS_WKT)
}

/// WKT says more than a code, so it is taken unless the keys are in force and name another system.
pub(super) fn read(records: &[&Record], wkt_is_in_force: bool) -> Option<Crs> {
    let find = |id| records.iter().find(|record| record.is(id)).map(|record| &record.data[..]);
    let wkt = [WKT, LIBLAS_WKT].into_iter().find_map(|id| Crs::new(&text_in(find(id)?)));
    let keys = find(KEYS).and_then(|keys| from_keys(keys, find(KEY_TEXTS).unwrap_or_default()));
    match (wkt, keys) {
        (Some(wkt), Some(keys)) if !wkt_is_in_force && keys.epsg().is_some() => {
            Some(if wkt.epsg() == keys.epsg() { wkt } else { keys })
        }
        (wkt, keys) => wkt.or(keys),
    }
}

fn from_keys(directory: &[u8], texts: &[u8]) -> Option<Crs> {
    let entries = directory.as_chunks().0.as_chunks::<4>().0.iter().skip(1);
    let find = |key| entries.clone().map(|e| e.map(u16::from_le_bytes)).find(|e| e[0] == key);
    let value = |key| find(key).filter(|entry| entry[1] == 0).map(|entry| entry[3]);
    let code = |key| value(key).filter(|code| (1024..USER_DEFINED).contains(code));
    let is_projected = value(MODEL) == Some(MODEL_IS_PROJECTED) || value(PROJECTED).is_some();
    let crs = match (code(if is_projected { PROJECTED } else { GEOGRAPHIC }), code(VERTICAL)) {
        (Some(code), Some(vertical)) => Crs::new(&format!("EPSG:{code}+{vertical}")),
        (Some(code), None) => Crs::new(&format!("EPSG:{code}")),
        (None, _) => [PROJECTED_CITATION, CITATION].into_iter().find_map(|key| {
            let [_, _, length, start] = find(key)?.map(usize::from);
            Crs::new(text_in(texts.get(start..start + length)?).trim_end_matches('|'))
        }),
    };
    crs.map(|crs| crs.with_units([PROJECTED_UNIT, VERTICAL_UNIT].map(code)))
}

/// `None` if the definition is too long for a record.
pub(super) fn write(crs: &Crs, may_be_degrees: bool) -> Option<Vec<Record>> {
    let text = crs.text();
    if text.len() + 2 > MAX_VLR_DATA {
        return None;
    }
    if crs.is_wkt() {
        return Some(vec![Record::new(WKT, "Coordinate system", format!("{text}\0").into())]);
    }
    let short = |code: Option<u32>| code?.try_into().ok().filter(|&code| code < USER_DEFINED);
    let mut keys = Vec::new();
    let mut records = Vec::new();
    if let Some(code) = short(crs.codes().0) {
        // Among these codes EPSG mixes both kinds, so the coordinates must tell.
        let (model, key) = match code {
            3819..=10_999 if may_be_degrees && code != WEB_MERCATOR => {
                (MODEL_IS_GEOGRAPHIC, GEOGRAPHIC)
            }
            _ => (MODEL_IS_PROJECTED, PROJECTED),
        };
        keys.extend([[MODEL, 0, 1, model], [key, 0, 1, code]]);
        keys.extend(short(crs.codes().1).map(|code| [VERTICAL, 0, 1, code]));
    } else {
        keys.push([CITATION, KEY_TEXTS.1, text.len() as u16 + 1, 0]);
        records.push(Record::new(KEY_TEXTS, "GeoTIFF texts", format!("{text}|\0").into()));
    }
    keys.insert(0, [1, 1, 0, keys.len() as u16]);
    let directory = keys.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect();
    records.insert(0, Record::new(KEYS, "GeoTIFF keys", directory));
    Some(records)
}
