//! Streams the `vertex` element as points with attributes.

use super::header::{Element, Encoding, Header};
use super::records::Records;
use crate::cloud::{Attribute, Chunk};
use crate::error::Result;
use crate::formats::{OpenCloud, PointSource, warn_once};
use crate::input::Input;
use crate::token::excerpt;

struct Vertices {
    records: Records,
    encoding: Encoding,
    element: Element,
    /// The positions among the properties of x, y and z, and of each attribute.
    axes: [usize; 3],
    kept: Vec<usize>,
    next_index: u64,
    later_elements: Vec<Element>,
}

pub(super) fn open(mut input: Input) -> Result<OpenCloud> {
    let header = Header::read(&mut input)?;
    let position = header.vertices()?;
    let Header { encoding, mut elements } = header;
    let element = elements.remove(position);
    let axes = element.axes()?;
    let properties = &element.properties;

    let lists = properties.iter().filter(|property| property.length.is_some());
    let others = elements.iter().filter(|other| other.count > 0 && !other.holds_faces());
    let left_out = lists
        .map(|list| ("list property", &list.name))
        .chain(others.map(|other| ("element", &other.name)));
    let warnings = left_out
        .map(|(what, name)| format!("the {what} {} is left out", excerpt(name.as_bytes())))
        .collect();

    let kept: Vec<_> = (0..properties.len())
        .filter(|i| !axes.contains(i) && properties[*i].length.is_none())
        .collect();
    let attributes = kept
        .iter()
        .map(|&i| Attribute::new(&properties[i].name, properties[i].scalar.kind))
        .collect();

    let later_elements = elements.split_off(position);
    let mut records = Records::new(input, encoding);
    elements.iter().try_for_each(|earlier| records.skip(earlier))?;
    let source = Box::new(Vertices {
        records,
        encoding,
        element,
        axes,
        kept,
        next_index: 0,
        later_elements,
    });
    Ok(OpenCloud { attributes, warnings, source })
}

impl Vertices {
    fn read_records(&mut self, chunk: &mut Chunk, count: usize) -> Result<()> {
        for index in (self.next_index..).take(count) {
            self.records.read_vertex(&self.element, index, self.axes)?;
            let values = &self.records.values;
            chunk.points.push(self.axes.map(|axis| values[axis]));
            chunk
                .columns
                .iter_mut()
                .zip(&self.kept)
                .for_each(|(column, &i)| column.push_number(values[i]));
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
        chunk.points.reserve(count);
        while chunk.points.len() < count {
            let rows = (count - chunk.points.len()).min(BLOCK_BYTES.div_ceil(stride));
            let block = self.records.input.take(rows * stride)?.chunks_exact(stride);
            chunk.points.extend(block.clone().map(|row| {
                [
                    x.0.decode(&row[x.1..], big_endian),
                    y.0.decode(&row[y.1..], big_endian),
                    z.0.decode(&row[z.1..], big_endian),
                ]
            }));
            for (column, &i) in chunk.columns.iter_mut().zip(&self.kept) {
                let (scalar, offset) = slots[i];
                column.extend_numbers(
                    block.clone().map(|row| scalar.decode(&row[offset..], big_endian)),
                );
            }
        }
        Ok(())
    }
}

impl PointSource for Vertices {
    fn fill(
        &mut self,
        chunk: &mut Chunk,
        max_points: usize,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let count = (self.element.count - self.next_index).min(max_points as u64) as usize;
        let has_lists = self.element.properties.iter().any(|property| property.length.is_some());
        match self.encoding {
            Encoding::Binary { big_endian } if !has_lists => {
                self.read_blocks(chunk, count, big_endian)?
            }
            _ => self.read_records(chunk, count)?,
        }
        self.next_index += count as u64;
        if let Some(warning) = &self.records.rounding {
            warn_once(warnings, warning);
        }
        if count < max_points {
            self.later_elements.iter().try_for_each(|later| self.records.skip(later))?;
            self.records.expect_end()?;
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.next_index as f64 / self.element.count.max(1) as f64
    }
}
