//! GeoTIFF keys, in which a GeoTIFF, and LAS before 1.4, give their coordinate system.

use super::definition::{Definition, Geodetic, Horizontal, Kind, Label, Vertical};
use super::projection::{Projection, Role};
use super::wkt;
use crate::token::text_in;
use crate::{Crs, Number, Unit};

/// The numbers of the three records, which are also where a key says that its value is.
pub(crate) const DIRECTORY: u16 = 34_735;
pub(crate) const NUMBERS: u16 = 34_736;
pub(crate) const TEXTS: u16 = 34_737;

const MODEL: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
const CITATION: u16 = 1026;
const GEODETIC: u16 = 2048;
const GEODETIC_CITATION: u16 = 2049;
const DATUM: u16 = 2050;
const SEMI_MAJOR_AXIS: u16 = 2057;
const INVERSE_FLATTENING: u16 = 2059;
const PROJECTED: u16 = 3072;
const PROJECTED_CITATION: u16 = 3073;
const PROJECTION: u16 = 3074;
const METHOD: u16 = 3075;
const VERTICAL: u16 = 4096;
const VERTICAL_DATUM: u16 = 4098;
/// The key of a unit's code, and that of its size in metres if it is user-defined.
const GEOCENTRIC_UNIT: (u16, Option<u16>) = (2052, Some(2053));
const PROJECTED_UNIT: (u16, Option<u16>) = (3076, Some(3077));
const VERTICAL_UNIT: (u16, Option<u16>) = (4099, None);

const MODELS: [(u16, Kind); 3] =
    [(1, Kind::Projected), (2, Kind::Geographic), (3, Kind::Geocentric)];
/// Each parameter has a key for the natural origin, the false origin and the centre.
const PARAMETERS: [(Role, &[u16]); 9] = [
    (Role::FirstParallel, &[3078]),
    (Role::SecondParallel, &[3079]),
    (Role::Longitude, &[3084, 3080, 3088]),
    (Role::Latitude, &[3085, 3081, 3089]),
    (Role::Easting, &[3086, 3082, 3090]),
    (Role::Northing, &[3087, 3083, 3091]),
    (Role::Scale, &[3092, 3093]),
    (Role::Azimuth, &[3094]),
    (Role::GridAngle, &[3096]),
];
/// Codes from here on are not EPSG's.
const USER_DEFINED: u16 = 32_767;
const PIXEL_IS_AREA: u16 = 1;
const PIXEL_IS_POINT: u16 = 2;
/// What a citation starts with that holds WKT, and the most of that which GDAL reads.
const WKT_MARK: &str = "ESRI PE String = ";
const MAX_WKT_BYTES: usize = 2380;

/// The data of the three records.
#[derive(Default)]
pub(crate) struct Keys {
    pub(crate) directory: Vec<u8>,
    pub(crate) numbers: Vec<u8>,
    pub(crate) texts: Vec<u8>,
}

impl Keys {
    /// Where the value of a key is, its length, and the value or its offset.
    fn entry(&self, key: u16) -> Option<[u16; 3]> {
        let entries = self.directory.as_chunks().0.as_chunks::<4>().0.iter().skip(1);
        let [_, entry @ ..] = entries.map(|e| e.map(u16::from_le_bytes)).find(|e| e[0] == key)?;
        Some(entry)
    }

    fn value(&self, key: u16) -> Option<u16> {
        self.entry(key).filter(|entry| entry[0] == 0).map(|entry| entry[2])
    }

    fn code(&self, key: u16) -> Option<u32> {
        self.value(key).filter(|code| (1024..USER_DEFINED).contains(code)).map(u32::from)
    }

    fn number(&self, key: u16) -> Option<f64> {
        let [_, _, index] = self.entry(key).filter(|entry| entry[0] == NUMBERS)?;
        let bytes = self.numbers.as_chunks::<8>().0.get(usize::from(index))?;
        Some(f64::get(bytes, false)).filter(|number| number.is_finite())
    }

    fn citation(&self, key: u16) -> Option<Crs> {
        let [_, length, start] = self.entry(key)?.map(usize::from);
        let text = text_in(self.texts.get(start..start + length)?);
        Crs::new(text.trim_start_matches(WKT_MARK).trim_end_matches('|'))
    }

    fn unit(&self, (code, size): (u16, Option<u16>)) -> Option<Unit> {
        let listed = self.value(code).and_then(Unit::from_epsg);
        listed.or_else(|| Unit::from_metres(self.number(size?)?))
    }

    fn kind(&self) -> Option<Kind> {
        let model = MODELS.into_iter().find(|model| Some(model.0) == self.value(MODEL));
        let has = |keys: &[u16]| keys.iter().any(|&key| self.entry(key).is_some());
        match model {
            _ if [PROJECTED, PROJECTION].iter().any(|&key| self.code(key).is_some()) => {
                Some(Kind::Projected)
            }
            Some((_, kind)) => Some(kind),
            None if has(&[PROJECTED, METHOD]) => Some(Kind::Projected),
            None => None,
        }
    }

    /// The code of the horizontal system. Beside a projection, a geographic code is only its base.
    pub(crate) fn horizontal_code(&self) -> Option<u32> {
        self.code(if self.kind() == Some(Kind::Projected) { PROJECTED } else { GEODETIC })
    }

    /// The text is the codes, or else the citation, unless that would lose what other keys say.
    pub(crate) fn to_crs(&self) -> Option<Crs> {
        let plain = match (self.horizontal_code(), self.code(VERTICAL)) {
            (Some(code), Some(vertical)) => Crs::new(&format!("EPSG:{code}+{vertical}")),
            (Some(code), None) => Crs::new(&format!("EPSG:{code}")),
            (None, _) => self.citation(PROJECTED_CITATION).or_else(|| self.citation(CITATION)),
        };
        let full = self.definition(plain.as_ref().map(|crs| crs.definition().clone()));
        let meaning = |system: &Definition| {
            let heights = system.vertical.as_ref().and_then(|heights| heights.unit);
            let is_geographic = system.kind() == Some(Kind::Geographic);
            // Beside degrees, heights with no unit are in metres.
            let heights = heights.filter(|&unit| !is_geographic || unit != Unit::METRE);
            (is_geographic, system.units(), heights.filter(|_| system.units().is_none()))
        };
        let said = plain.as_ref().map(|crs| meaning(crs.definition())).unwrap_or_default();
        if said == meaning(&full) { plain } else { Some(Crs::defined_as(&full)) }
    }

    /// All that the keys say, on top of what their codes or their citation do.
    pub(crate) fn definition(&self, plain: Option<Definition>) -> Definition {
        let Definition { mut label, horizontal, vertical } = plain.unwrap_or_default();
        let mut horizontal = horizontal.unwrap_or_default();
        let is_geocentric = horizontal.kind.or(self.kind()) == Some(Kind::Geocentric);
        let unit = self.unit(if is_geocentric { GEOCENTRIC_UNIT } else { PROJECTED_UNIT });
        if horizontal.kind.is_none() {
            self.define(&mut horizontal, unit);
        }
        let code = self.code(VERTICAL).or(self.code(VERTICAL_DATUM));
        let mut vertical = vertical.or(code.map(Vertical::from_epsg));
        let before = (horizontal.unit, vertical.as_ref().and_then(|heights| heights.unit));
        if let Some(unit) = unit {
            horizontal = horizontal.in_unit(unit);
        }
        if let Some(unit) = self.vertical_unit() {
            vertical = Some(vertical.unwrap_or_default().in_unit(unit));
        }
        if before != (horizontal.unit, vertical.as_ref().and_then(|heights| heights.unit)) {
            label = Default::default();
        }
        Definition { label, horizontal: Some(horizontal), vertical }
    }

    pub(crate) fn vertical_unit(&self) -> Option<Unit> {
        self.unit(VERTICAL_UNIT)
    }

    /// Whether a raster's tie point is the centre of a cell, and not its corner.
    pub(crate) fn ties_centres(&self) -> bool {
        self.value(RASTER_TYPE) == Some(PIXEL_IS_POINT)
    }

    pub(crate) fn has_vertical_system(&self) -> bool {
        self.entry(VERTICAL).is_some()
    }

    /// Fills in a user-defined system.
    fn define(&self, system: &mut Horizontal, unit: Option<Unit>) {
        system.kind = self.kind();
        if system.kind == Some(Kind::Geographic) && system.label.is_blank() {
            system.label.name =
                self.citation(GEODETIC_CITATION).map_or_else(String::new, |c| c.to_string());
        }
        if system.kind != Some(Kind::Projected) {
            return;
        }
        let listed = self.code(GEODETIC).and_then(|code| Horizontal::from_epsg(code).geodetic);
        system.geodetic = listed.or_else(|| {
            let size = [self.number(SEMI_MAJOR_AXIS)?, self.number(INVERSE_FLATTENING)?];
            let datum = Label { name: String::new(), code: self.code(DATUM) };
            Some(Geodetic {
                datum,
                ellipsoid: Some((Label::default(), size)),
                ..Geodetic::default()
            })
        });
        let parameter = |(role, keys): (Role, &[u16])| {
            let value = keys.iter().find_map(|&key| self.number(key))?;
            Some((role, if role.is_length() { value * unit?.metres() } else { value }))
        };
        let parameters = PARAMETERS.into_iter().filter_map(parameter).collect();
        system.projection = match self.value(PROJECTION) {
            Some(code @ (16_001..=16_060 | 16_101..=16_160)) => {
                Some(Projection::utm(code % 100, code > 16_100))
            }
            _ => self.value(METHOD).and_then(|method| Projection::from_geotiff(method, parameters)),
        };
    }

    /// The kind, the codes and the units of a system. One with no code is cited by `citation`.
    pub(crate) fn of(system: &Definition, citation: &str) -> Self {
        let (keys, entries) = Self::entries_of(system, citation);
        keys.with_directory(entries, 0)
    }

    /// For a raster that is tied by a corner. A system that codes do not define goes as WKT, in the
    /// citation from which GDAL and ArcGIS read it.
    pub(crate) fn of_raster(crs: &Crs) -> Self {
        let system = crs.definition();
        let name = if crs.is_local() { "Local".into() } else { system.name() };
        let (mut keys, mut entries) = Self::entries_of(system, &format!("{name:.200}"));
        let has = |key| entries.iter().any(|entry: &[u16; 4]| entry[0] == key);
        let is_defined = system.horizontal.as_ref().is_some_and(|it| it.projection.is_some());
        let wkt = (has(CITATION) && is_defined).then(|| short_wkt(crs));
        if let Some(wkt) = wkt.filter(|wkt| wkt.len() < usize::from(USER_DEFINED)) {
            let text = format!("{WKT_MARK}{wkt}|");
            entries = vec![
                [MODEL, 0, 1, USER_DEFINED],
                [PROJECTED_CITATION, TEXTS, text.len() as u16, 0],
            ];
            keys = Self { texts: text.into(), ..Self::default() };
        } else if has(VERTICAL_UNIT.0) && !has(VERTICAL) {
            entries.push([VERTICAL, 0, 1, USER_DEFINED]);
        }
        entries.push([RASTER_TYPE, 0, 1, PIXEL_IS_AREA]);
        // GDAL heeds the keys of heights from GeoTIFF 1.1 on.
        let has_heights = system.vertical.as_ref().is_some_and(|part| !part.is_third_axis);
        keys.with_directory(entries, has_heights.into())
    }

    fn with_directory(self, mut entries: Vec<[u16; 4]>, minor_version: u16) -> Self {
        entries.sort_unstable();
        entries.insert(0, [1, 1, minor_version, entries.len() as u16]);
        let directory = entries.as_flattened().iter().flat_map(|v| v.to_le_bytes()).collect();
        Self { directory, ..self }
    }

    /// The numbers and the texts, and the entries that refer to them.
    fn entries_of(system: &Definition, citation: &str) -> (Self, Vec<[u16; 4]>) {
        let short = |code: Option<u32>| code?.try_into().ok().filter(|&code| code < USER_DEFINED);
        let code = short(system.horizontal.as_ref().and_then(|part| part.label.code));
        let has_place = code.is_some() || system.kind().is_some_and(|kind| kind != Kind::Local);
        let (model, key, unit_keys) = match system.kind() {
            Some(Kind::Geographic) => (2, GEODETIC, None),
            Some(Kind::Geocentric) => (3, GEODETIC, Some(GEOCENTRIC_UNIT)),
            _ => (1, PROJECTED, Some(PROJECTED_UNIT)),
        };
        let mut keys = Self::default();
        let mut entries = Vec::new();
        if has_place {
            entries.extend([[MODEL, 0, 1, model], [key, 0, 1, code.unwrap_or(USER_DEFINED)]]);
        }
        if code.is_none() {
            keys.texts = format!("{citation}|\0").into();
            entries.push([CITATION, TEXTS, citation.len() as u16 + 1, 0]);
        }
        if let Some(((key, size), units)) = unit_keys.zip(system.units()) {
            entries.push([key, 0, 1, units.horizontal.epsg().unwrap_or(USER_DEFINED)]);
            if let Some(size) = size.filter(|_| units.horizontal.epsg().is_none()) {
                keys.numbers = units.horizontal.metres().to_le_bytes().into();
                entries.push([size, NUMBERS, 1, 0]);
            }
        }
        if let Some(heights) = system.vertical.as_ref().filter(|part| !part.is_third_axis) {
            let code = short(heights.label.code.or(heights.datum.code));
            entries.extend(code.map(|code| [VERTICAL, 0, 1, code]));
            let unit = heights.unit.and_then(Unit::epsg);
            entries.extend(unit.map(|unit| [VERTICAL_UNIT.0, 0, 1, unit]));
        }
        (keys, entries)
    }
}

/// The WKT of a system. If that is too long for GDAL, it is written anew without its remarks.
fn short_wkt(crs: &Crs) -> String {
    let whole = crs.to_wkt();
    if whole.len() <= MAX_WKT_BYTES {
        return whole.into_owned();
    }
    let mut system = crs.definition().clone();
    system.horizontal.iter_mut().for_each(|part| part.wkt = None);
    wkt::write(&system)
}
