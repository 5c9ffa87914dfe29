//! Makes one cloud of tiles that differ in their attributes, their types and their scanners.

use std::path::Path;

use nearfield_core::runtime::cancel;

use super::Tiles;
use crate::{
    Attribute, Chunk, CloudReader, Column, Crs, Error, Fault, Metadata, Role, ScalarType,
    TextOptions, Units, excerpt, make_names_unique, room,
};

/// The attribute that tells a point's scanner.
const SCAN: &str = "scan";
/// The format of tiles that have no common one.
const MIXED: &str = "mixed";
/// Integers up to this are exact as float64.
const MAX_EXACT_INTEGER: u64 = 1 << 53;

/// What the headers of some tiles say together.
#[derive(Debug)]
pub struct Merged {
    /// The name of the tiles' format, or "mixed".
    pub format: &'static str,
    /// The names of all their formats.
    pub formats: Vec<&'static str>,
    /// Every attribute of any tile, in a type that holds all its values.
    pub attributes: Vec<Attribute>,
    /// The common coordinate system, all the scanners, and the header of the first LAS tile.
    pub metadata: Metadata,
    /// What one file of all the tiles does not keep, as phrases.
    pub lost: Vec<String>,
    /// What was assumed in merging their attributes, a line each.
    pub warnings: Vec<String>,
    tiles: Vec<Result<Layout, Error>>,
    /// Whether the last attribute numbers the scans.
    numbers_scans: bool,
}

/// How the points of a tile become points of the whole.
#[derive(Debug)]
struct Layout {
    /// For each of its columns: the merged one, and the factor that takes a colour to that's range.
    columns: Vec<(usize, f64)>,
    /// The number of its first scan, and the column of its own numbers if it has several.
    first_scan: usize,
    scan_column: Option<usize>,
}

/// What is kept of a tile's header. Its records are not, as there may be thousands of tiles.
struct Header<'a> {
    path: &'a Path,
    attributes: Vec<Attribute>,
    scanners: Vec<[f64; 3]>,
}

/// Rewords what one tile loses. Its count of scans is not that of the whole, which keeps their positions.
fn of_all_tiles(phrase: &str) -> String {
    match phrase.rsplit_once(" of ") {
        _ if phrase.contains("scan pose") => {
            "the scans' local coordinates (their poses are applied to the points)".into()
        }
        Some((what, whose)) if whose.ends_with(" scan") || whose.ends_with(" scans") => {
            format!("{what} of the scans")
        }
        _ => format!("{phrase} of a tile"),
    }
}

impl Merged {
    pub(super) fn of(tiles: &Tiles, text: &TextOptions) -> Result<Self, Error> {
        let mut merged = Self {
            format: MIXED,
            formats: Vec::new(),
            attributes: Vec::new(),
            metadata: Metadata::default(),
            lost: Vec::new(),
            warnings: Vec::new(),
            tiles: Vec::new(),
            numbers_scans: false,
        };
        let mut systems = Systems::default();
        let mut headers = Vec::new();
        for path in tiles.paths() {
            cancel::poll();
            headers.push(match CloudReader::with_options(path, text) {
                Ok(reader) => {
                    systems.add(path, reader.metadata())?;
                    merged.add_records(&reader, tiles.paths().len() == 1);
                    let scanners = reader.metadata().scanners.clone();
                    Ok(Header { path, attributes: reader.attributes().into(), scanners })
                }
                Err(error) => Err(error),
            });
        }
        if let (None, Err(error)) = (headers.iter().flatten().next(), &headers[0]) {
            return Err(match headers.len() {
                1 => error.clone(),
                count => tiles.refuse(format!("none of its {count} tiles can be read; {error}")),
            });
        }
        if let [only] = merged.formats[..] {
            merged.format = only;
        }
        merged.metadata.crs = systems.chosen();
        merged.unite(headers);
        merged.warnings = crate::reader::in_file(tiles.name(), &merged.warnings);
        Ok(merged)
    }

    /// Why the header of a tile cannot be read.
    pub fn failure(&self, tile: usize) -> Option<&Error> {
        self.tiles[tile].as_ref().err()
    }

    fn add_records(&mut self, reader: &CloudReader, is_alone: bool) {
        let (own, all) = (reader.metadata(), &mut self.metadata);
        if !self.formats.contains(&reader.format()) {
            self.formats.push(reader.format());
        }
        all.format_unit = all.format_unit.or(own.format_unit);
        let mut lost = Vec::new();
        // The records of other formats describe the scans of their own file.
        if all.native.is_none() && (is_alone || reader.format() == "LAS") {
            all.native.clone_from(&own.native);
        } else {
            let kept = all.contents();
            lost.extend(own.contents().into_iter().filter(|phrase| !kept.contains(phrase)));
            lost.iter_mut().for_each(|phrase| *phrase = of_all_tiles(phrase));
            if reader.attributes().iter().any(|it| it.key().starts_with("wavepacket")) {
                lost.push("the waveforms of any tile but the first".into());
            }
        }
        let has_times = reader.attributes().iter().any(|it| it.key() == "gpstime");
        match (all.gps_time, own.gps_time.filter(|_| has_times)) {
            (None, own) => all.gps_time = own,
            (Some(first), Some(own)) if first != own => lost
                .push(format!("the kind of some tiles' GPS times, which is {own} and not {first}")),
            _ => {}
        }
        for phrase in lost {
            if !self.lost.contains(&phrase) {
                self.lost.push(phrase);
            }
        }
    }

    fn unite(&mut self, headers: Vec<Result<Header<'_>, Error>>) {
        let read = || headers.iter().flatten();
        let scans: usize = read().map(|header| header.scanners.len().max(1)).sum();
        let has_scanners = read().any(|header| !header.scanners.is_empty());
        self.numbers_scans = has_scanners && scans > 1;
        let mut keys = Vec::new();
        for header in &headers {
            let layout = header.as_ref().map_err(Error::clone).map(|header| {
                let is_scan = |it: &Attribute| header.scanners.len() > 1 && it.key() == SCAN;
                let scan_column = header.attributes.iter().rposition(is_scan);
                let mut columns = Vec::new();
                for (at, own) in header.attributes.iter().enumerate() {
                    let to =
                        (Some(at) != scan_column).then(|| self.place(own, &columns, &mut keys));
                    columns.push((to.unwrap_or(usize::MAX), 1.0));
                }
                let first_scan = self.metadata.scanners.len();
                let unknown = (has_scanners && header.scanners.is_empty()).then_some([f64::NAN; 3]);
                self.metadata.scanners.extend(header.scanners.iter().copied().chain(unknown));
                Layout { columns, first_scan, scan_column }
            });
            self.tiles.push(layout);
        }
        self.settle_colours(&headers);
        self.note_gaps(&headers);
        if self.numbers_scans {
            let namesakes = self.attributes.iter_mut().filter(|own| own.key() == SCAN);
            namesakes.for_each(|own| own.name += "_of_tile");
            let kind = if scans <= 1 << 16 { ScalarType::U16 } else { ScalarType::U32 };
            self.attributes.push(Attribute::field(SCAN, kind));
        }
        make_names_unique(&mut self.attributes);
        self.metadata.attributes.clone_from(&self.attributes);
    }

    /// The merged column for an attribute: that of its name, or of another spelling, or a new one.
    fn place(&mut self, own: &Attribute, taken: &[(usize, f64)], keys: &mut Vec<String>) -> usize {
        let key = own.normal_axis().map_or_else(|| own.key(), |axis| format!("normal {axis}"));
        let free =
            || (0..keys.len()).filter(|&at| keys[at] == key && taken.iter().all(|it| it.0 != at));
        let Some(at) = free().find(|&at| self.attributes[at].name == own.name).or(free().next())
        else {
            self.attributes.push(own.clone());
            keys.push(key);
            return keys.len() - 1;
        };
        self.attributes[at].kind = common_kind(self.attributes[at].kind, own.kind);
        at
    }

    /// Colours of different types go to the widest range. Those of one type stay as stored, since
    /// their range is only inferred from their values.
    fn settle_colours(&mut self, headers: &[Result<Header<'_>, Error>]) {
        let colours = Vec::from_iter(headers.iter().enumerate().filter_map(|(tile, header)| {
            let attributes = &header.as_ref().ok()?.attributes;
            let found = crate::Colours::find(attributes)?;
            Some((tile, attributes[found.columns[0]].kind, found))
        }));
        let Some(&(_, widest_kind, widest)) = colours.iter().max_by_key(|own| own.2.full) else {
            return;
        };
        if colours.iter().all(|own| own.2.full == widest.full) {
            return;
        }
        if colours.iter().any(|own| own.1 == widest_kind && own.2.full != widest.full) {
            let warning =
                "the tiles' colours seem to have different ranges, and are kept as stored";
            self.warnings.push(warning.into());
        }
        for (tile, kind, own) in colours {
            let Ok(layout) = &mut self.tiles[tile] else { continue };
            for (channel, column) in own.columns.into_iter().enumerate() {
                let (to, factor) = &mut layout.columns[column];
                self.attributes[*to].role = Role::Colour { channel, full: widest.full };
                *factor = match (own.full, widest.full) {
                    _ if kind == widest_kind => 1.0,
                    // The factor that LAS prescribes.
                    (255, u16::MAX) => 256.0,
                    (own, full) => f64::from(full) / f64::from(own),
                };
            }
        }
    }

    fn note_gaps(&mut self, headers: &[Result<Header<'_>, Error>]) {
        let mut is_lacked = vec![false; self.attributes.len()];
        let mut lacking = Vec::new();
        for (header, layout) in headers.iter().flatten().zip(self.tiles.iter().flatten()) {
            let mut lacks = vec![true; is_lacked.len()];
            for &(to, _) in &layout.columns {
                lacks.get_mut(to).into_iter().for_each(|lacks| *lacks = false);
            }
            lacking.extend(lacks.contains(&true).then_some(header.path));
            is_lacked.iter_mut().zip(lacks).for_each(|(any, own)| *any |= own);
        }
        let Some(first) = lacking.first() else { return };
        let lacked = self.attributes.iter().zip(is_lacked).filter(|it| it.1);
        let names = Vec::from_iter(lacked.map(|(attribute, _)| excerpt(&attribute.name)));
        self.warnings.push(format!(
            "not every tile has {} ({} first), and the points of those get NaN, 0 or no text",
            names.join(", "),
            first.display()
        ));
    }

    /// Gives points of the tile at `path` the merged attributes.
    pub fn merge(&self, tile: usize, path: &Path, chunk: Chunk) -> Result<Chunk, Error> {
        let layout = self.tiles[tile].as_ref().map_err(Error::clone)?;
        room::catch(|| self.rearrange(layout, chunk)).map_err(|fault| fault.in_file(path))
    }

    fn rearrange(&self, layout: &Layout, Chunk { points, columns }: Chunk) -> Result<Chunk, Fault> {
        if columns.len() != layout.columns.len() {
            return Err(Fault::content("the file changed while it was read"));
        }
        let rows = points.len();
        let mut merged = Chunk::with_capacity(&self.attributes, 0).columns;
        room::admit(rows * room::point_bytes(&merged), "the merged points")?;
        if let Some(scans) = merged.last_mut().filter(|_| self.numbers_scans) {
            let own =
                |row| layout.scan_column.and_then(|at| columns[at].number(row)).unwrap_or(0.0);
            scans.extend_numbers((0..rows).map(|row| layout.first_scan as f64 + own(row)));
        }
        for (column, &(to, factor)) in columns.into_iter().zip(&layout.columns) {
            let Some(all) = merged.get_mut(to) else { continue };
            if !convert(column, factor, all) {
                let name = excerpt(&self.attributes[to].name);
                return Err(Fault::content(format!(
                    "its integers {name} are too large for the type that the other tiles need"
                )));
            }
        }
        for column in merged.iter_mut().filter(|column| column.is_empty()) {
            match column {
                Column::Text(texts) => (0..rows).for_each(|_| texts.push("")),
                // NaN is 0 in an integer.
                _ => column.extend_numbers(std::iter::repeat_n(f64::NAN, rows)),
            }
        }
        Ok(Chunk { points, columns: merged })
    }
}

/// The narrowest type for the values of two types.
fn common_kind(a: ScalarType, b: ScalarType) -> ScalarType {
    let holds =
        |wide: ScalarType, own: ScalarType| match (wide.integer_range(), own.integer_range()) {
            (Some(wide), Some(own)) => wide.0 <= own.0 && own.1 <= wide.1,
            (Some(_), None) => false,
            (None, _) => wide == own || own.size() < wide.size(),
        };
    let mut numbers = ScalarType::NUMBERS.into_iter();
    match [a, b].contains(&ScalarType::Text) {
        true => ScalarType::Text,
        false => numbers.find(|&kind| holds(kind, a) && holds(kind, b)).unwrap_or(ScalarType::F64),
    }
}

/// Fills an empty column of a type that is at least as wide. False if a value would be rounded.
fn convert(from: Column, factor: f64, to: &mut Column) -> bool {
    if from.kind() == to.kind() && factor == 1.0 {
        *to = from;
        return true;
    }
    if let Column::Text(texts) = to {
        crate::match_column!(&from,
            numbers => numbers.iter().for_each(|number| texts.push(&number.to_string())),
            own => texts.clone_from(own)
        );
        return true;
    }
    to.extend_numbers((0..).map_while(|row| from.number(row)).map(|value| value * factor));
    match from {
        Column::I64(numbers) => numbers.iter().all(|it| it.unsigned_abs() <= MAX_EXACT_INTEGER),
        Column::U64(numbers) => numbers.iter().all(|&it| it <= MAX_EXACT_INTEGER),
        _ => true,
    }
}

/// The distinct declarations of the tiles so far, each with the first tile that made it.
#[derive(Default)]
struct Systems<'a>(Vec<(&'a Path, Option<Crs>, Option<Units>)>);

impl<'a> Systems<'a> {
    /// A tile that declares nothing is taken to be in the system of the others.
    fn add(&mut self, path: &'a Path, metadata: &Metadata) -> Result<(), Error> {
        let (crs, units) = (&metadata.crs, metadata.units());
        if self.0.iter().any(|known| known.1 == *crs && known.2 == units) {
            return Ok(());
        }
        for (other, other_crs, other_units) in &self.0 {
            let other = other.display();
            let heights = |crs: &Option<Crs>, units: Option<Units>| {
                units.map(|units| units.vertical).or(crs.as_ref().and_then(Crs::vertical_unit))
            };
            let heights = heights(crs, units).zip(heights(other_crs, *other_units));
            let differ = |(a, b): &(&Crs, &Crs)| {
                a.differs_from(b)
                    || (a.is_geographic() && b.is_local())
                    || (b.is_geographic() && a.is_local())
            };
            let cause = if let Some((own, theirs)) =
                crs.as_ref().zip(other_crs.as_ref()).filter(differ)
            {
                format!("it is in {own}, but {other} is in {theirs}, and tiles are not reprojected")
            } else if let Some((own, theirs)) = units.zip(*other_units).filter(|(a, b)| a != b) {
                format!(
                    "its unit is {own}, but that of {other} is {theirs}; tiles must share one, \
                     which `nearfield convert --scale` gives them"
                )
            } else if let Some((own, theirs)) = heights.filter(|(a, b)| a != b) {
                format!("its heights are in {own}, but those of {other} are in {theirs}")
            } else {
                continue;
            };
            return Err(Fault::content(cause).in_file(path));
        }
        self.0.push((path, crs.clone(), units));
        Ok(())
    }

    /// The first that names a place, or else the first.
    fn chosen(self) -> Option<Crs> {
        let all = self.0.into_iter().filter_map(|known| known.1);
        all.min_by_key(|crs| (crs.is_local(), crs.units().is_none()))
    }
}
