//! Gives back the colours of more than 8 bits that an output holds beside its bytes.

use super::remarks::EXACT_CHANNELS;
use crate::cloud::{Attribute, CHANNELS, Colours, Column, ScalarType};

pub(super) struct ExactChannel {
    column: usize,
    full: u16,
}

impl ExactChannel {
    /// Puts each exact channel in the place of its bytes, whose property goes to the end.
    pub(super) fn restore(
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

    /// Where another program has changed a byte of the last rows, the byte holds.
    pub(super) fn follow(&self, bytes: &Column, columns: &mut [Column]) {
        let (column, colours) =
            (&mut columns[self.column], Colours { columns: [0; 3], full: self.full });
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
        column.extend_numbers(values.into_iter());
    }
}
