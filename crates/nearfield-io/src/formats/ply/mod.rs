//! PLY: a text header that declares elements, then their records in ascii or binary.

mod header;
mod records;
mod remarks;
mod write;

use super::{Head, MeshReader, Notes, OpenCloud, PointSource};
use crate::polygon::strip_triangles;
use crate::{
    Attribute, CHANNELS, Chunk, Colours, Column, Fault, Input, Mesh, MeshBuilder, NO_FACES, Result,
    ScalarType, excerpt, room,
};
use header::{Element, Encoding, Header, Property};
use records::Records;
use remarks::EXACT_CHANNELS;
pub(super) use write::{start, write_mesh};

pub(super) const NAME: &str = "PLY";
pub(super) const MESH: MeshReader = MeshReader {
    has_faces: |mut input| Ok(Header::read(&mut input)?.elements.iter().any(Element::holds_faces)),
    read_mesh,
};

pub(super) fn recognises(head: &Head) -> bool {
    head.lines().next().is_some_and(|line| line.eq_ignore_ascii_case(b"ply"))
}

/// Builds a mesh from the `vertex`, `face` and `tristrips` elements.
fn read_mesh(mut input: Input) -> Result<Mesh> {
    let mut mesh = MeshBuilder::numbered_from(0, &input.model);
    let mut header = Header::read(&mut input)?;
    if !header.elements.iter().any(Element::holds_faces) {
        return Err(Fault::content(NO_FACES));
    }
    let vertices = header.vertices()?;
    let mut records = Records::new(input, header.encoding);
    let mut parts = header.remarks.parts()?;
    // Another program may have kept the comments, and dropped the property.
    let lacks_part =
        |it: &Element| it.holds_faces() && !it.properties.iter().any(Property::is_part);
    if parts.len() > 1 && header.elements.iter().any(lacks_part) {
        parts.clear();
    }
    let part_count = parts.len();
    parts.into_iter().try_for_each(|part| mesh.add_part(part).map(drop))?;
    for (position, element) in header.elements.iter_mut().enumerate() {
        if position == vertices {
            let axes = element.axes()?;
            records.widen_floats(element, axes)?;
            for index in 0..element.count {
                let (point, place) = records.read_vertex(element, index, axes)?;
                mesh.add_vertex(point, place);
            }
        } else if element.holds_faces() {
            read_faces(&mut records, element, part_count, &mut mesh)?;
        } else {
            records.skip(element)?;
        }
    }
    records.expect_end()?;
    let mut mesh = mesh.finish()?;
    mesh.crs = header.remarks.crs();
    Ok(mesh)
}

fn read_faces(
    records: &mut Records,
    element: &Element,
    part_count: usize,
    mesh: &mut MeshBuilder,
) -> Result<()> {
    let corner_list =
        element.properties.iter().position(Property::lists_corners).ok_or_else(|| {
            element.declared_at.fault("the faces have no list named vertex_indices")
        })?;
    let part = element.properties.iter().position(Property::is_part).filter(|_| part_count > 0);
    let is_strips = element.is("tristrips");
    let mut corners = Vec::new();
    for index in 0..element.count {
        let place = records.read(element, index, Some(corner_list))?;
        if let Some(part) = part.map(|position| records.values[position]) {
            if f64::from(part as u32) != part || part as usize >= part_count {
                let cause = format!("a face is of part {part}, but the header lists {part_count}");
                return Err(place.fault(cause));
            }
            mesh.enter_part(part as u32);
        }
        for run in records.list.split(|&value| is_strips && value == -1.0) {
            corners.clear();
            for &value in run {
                if f64::from(value as u32) != value {
                    let cause = format!("a face uses vertex {value}, which cannot exist");
                    return Err(place.fault(cause));
                }
                corners.push(value as u32);
            }
            // An empty run only ends a strip, and a short one is a face of too few corners.
            if is_strips && !matches!(corners.len(), 1 | 2) {
                strip_triangles(&corners).for_each(|triangle| mesh.add_face(&triangle, place));
            } else {
                mesh.add_face(&corners, place);
            }
        }
    }
    Ok(())
}

/// Streams the `vertex` element as points with attributes.
struct Vertices {
    records: Records,
    encoding: Encoding,
    element: Element,
    /// The positions among the properties of x, y and z, and of each attribute.
    axes: [usize; 3],
    kept: Vec<usize>,
    /// The last entries of `kept` are the 8-bit copies of these channels, and give no attributes.
    exact: Vec<ExactChannel>,
    next_index: u64,
    later_elements: Vec<Element>,
}

pub(super) fn open(mut input: Input) -> Result<OpenCloud> {
    let header = Header::read(&mut input)?;
    let position = header.vertices()?;
    let Header { encoding, mut elements, remarks } = header;
    let mut element = elements.remove(position);
    let axes = element.axes()?;
    let mut records = Records::new(input, encoding);
    elements[..position].iter().try_for_each(|earlier| records.skip(earlier))?;
    records.widen_floats(&mut element, axes)?;
    let properties = &element.properties;

    let mut notes = Notes::default();
    let mut leave_out =
        |what, name: &str| notes.leave_out(&format!("the {what} {}", excerpt(name)));
    for list in properties.iter().filter(|property| property.length.is_some()) {
        leave_out("list property", &list.name);
    }
    for other in elements.iter().filter(|other| other.count > 0) {
        if other.holds_faces() {
            let is_read =
                |it: &Property| it.lists_corners() || (it.is_part() && remarks.has_parts());
            let extras = other.properties.iter().filter(|property| !is_read(property));
            extras.for_each(|extra| leave_out("face property", &extra.name));
        } else {
            leave_out("element", &other.name);
        }
    }

    let mut kept: Vec<_> = (0..properties.len())
        .filter(|i| !axes.contains(i) && properties[*i].length.is_none())
        .collect();
    let attribute = |&i: &usize| Attribute::new(&properties[i].name, properties[i].scalar.kind);
    let mut attributes: Vec<_> = kept.iter().map(attribute).collect();
    let exact =
        remarks.full_colour.map(|full| ExactChannel::restore(&mut attributes, &mut kept, full));

    let later_elements = elements.split_off(position);
    let source = Box::new(Vertices {
        records,
        encoding,
        element,
        axes,
        kept,
        exact: exact.unwrap_or_default(),
        next_index: 0,
        later_elements,
    });
    Ok(OpenCloud { attributes, metadata: remarks.into_metadata(), notes, source })
}

impl Vertices {
    fn read_records(&mut self, chunk: &mut Chunk, count: usize) -> Result<()> {
        for index in (self.next_index..).take(count) {
            chunk.points.push(self.records.read_vertex(&self.element, index, self.axes)?.0);
            let Records { values, wide, .. } = &self.records;
            for (column, &i) in chunk.columns.iter_mut().zip(&self.kept) {
                match column {
                    Column::I64(integers) => integers.push(wide[i] as i64),
                    Column::U64(integers) => integers.push(wide[i]),
                    _ => column.push_number(values[i]),
                }
            }
        }
        Ok(())
    }

    /// Decodes records of one size by blocks, a column at a time.
    fn read_blocks(&mut self, chunk: &mut Chunk, count: usize, big_endian: bool) -> Result<()> {
        const BLOCK_BYTES: usize = 1 << 15;
        let properties = &self.element.properties;
        let mut stride = 0;
        let mut slots = Vec::with_capacity(properties.len());
        for property in properties {
            slots.push((property.scalar, stride));
            stride += property.scalar.size;
        }
        let [x, y, z] = self.axes.map(|axis| slots[axis]);
        // The header's count has been checked against the length of the file.
        room::reserve(chunk, count)?;
        let end = chunk.points.len() + count;
        while chunk.points.len() < end {
            let rows = (end - chunk.points.len()).min(BLOCK_BYTES.div_ceil(stride));
            let block = self.records.input.take(rows * stride)?;
            chunk.points.extend(block.chunks_exact(stride).map(|row| {
                [
                    x.0.decode(&row[x.1..], big_endian),
                    y.0.decode(&row[y.1..], big_endian),
                    z.0.decode(&row[z.1..], big_endian),
                ]
            }));
            for (column, &i) in chunk.columns.iter_mut().zip(&self.kept) {
                column.gather(block, stride, slots[i].1, big_endian);
            }
        }
        Ok(())
    }
}

impl PointSource for Vertices {
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, _: &mut Notes) -> Result<()> {
        let missing = wanted - chunk.points.len();
        let count = (self.element.count - self.next_index).min(missing as u64) as usize;
        let has_lists = self.element.properties.iter().any(|property| property.length.is_some());
        chunk.columns.extend(self.exact.iter().map(|_| Column::U8(Vec::new())));
        match self.encoding {
            Encoding::Binary { big_endian } if !has_lists => {
                self.read_blocks(chunk, count, big_endian)?
            }
            _ => self.read_records(chunk, count)?,
        }
        self.next_index += count as u64;
        let bytes = chunk.columns.split_off(chunk.columns.len() - self.exact.len());
        for (channel, bytes) in self.exact.iter().zip(&bytes) {
            channel.follow(bytes, &mut chunk.columns);
        }
        if count < missing {
            self.later_elements.iter().try_for_each(|later| self.records.skip(later))?;
            self.records.expect_end()?;
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.next_index as f64 / self.element.count.max(1) as f64
    }
}

/// A colour channel of more than 8 bits, which our own output holds beside its bytes.
struct ExactChannel {
    column: usize,
    full: u16,
}

impl ExactChannel {
    /// Puts each exact channel in the place of its bytes, whose property goes to the end.
    fn restore(
        attributes: &mut Vec<Attribute>,
        properties: &mut Vec<usize>,
        full: u16,
    ) -> Vec<Self> {
        let mut restored = Vec::new();
        for (channel, names) in CHANNELS.into_iter().zip(EXACT_CHANNELS).enumerate() {
            let find = |name| attributes.iter().position(|attribute| attribute.name == name);
            let byte = find(names.0).filter(|&byte| attributes[byte].kind == ScalarType::U8);
            let (Some(byte), Some(exact)) = (byte, find(names.1)) else { continue };
            attributes[byte] = Attribute::colour(channel, attributes[exact].kind, full);
            properties.push(properties[byte]);
            properties[byte] = properties[exact];
            attributes.remove(exact);
            properties.remove(exact);
            restored.push(names.0);
        }
        let find = |name| attributes.iter().position(|attribute| attribute.name == name);
        restored.into_iter().filter_map(find).map(|column| Self { column, full }).collect()
    }

    /// Where another program has changed a byte of the last rows, the byte wins.
    fn follow(&self, bytes: &Column, columns: &mut [Column]) {
        let column = &mut columns[self.column];
        let colours = Colours { columns: [0; 3], full: self.full };
        let first = column.len() - bytes.len();
        let pairs = (0..).map_while(|row| column.number(first + row).zip(bytes.number(row)));
        let is_kept = |(exact, byte): (f64, f64)| f64::from(colours.byte(exact)) == byte;
        if pairs.clone().all(is_kept) {
            return;
        }
        let widened = |byte: f64| byte * f64::from(self.full) / 255.0;
        let values: Vec<_> =
            pairs.map(|pair| if is_kept(pair) { pair.0 } else { widened(pair.1) }).collect();
        column.truncate(first);
        values.into_iter().for_each(|value| column.push_number(value));
    }
}
