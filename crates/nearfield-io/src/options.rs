//! Options for delimited text whose layout is ambiguous.

use std::str::FromStr;

/// The sign between the whole part of a number and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1.5`
    Point,
    /// `1,5`
    Comma,
}

impl FromStr for DecimalMark {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("the decimal mark must be point or comma"),
        }
    }
}

/// The layout of delimited text. What is not set is inferred from the first rows.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TextOptions {
    /// The columns of x, y and z, each by its name in the header or by its number from 1.
    pub columns: Option<[String; 3]>,
    /// Columns, by name or number, that are read as text even if their first rows are numbers.
    pub labels: Vec<String>,
    /// The decimal mark. With it set, the other mark may separate thousands.
    pub decimal: Option<DecimalMark>,
    /// The byte between cells. A space stands for any run of blanks.
    pub separator: Option<u8>,
    /// The lines to pass over at the top of the file.
    pub skip_lines: u64,
    /// How the caller's users spell an option, given its name here.
    #[doc(hidden)]
    pub spelling: Option<fn(&str) -> String>,
}

impl TextOptions {
    /// The separator for `comma`, `semicolon`, `tab`, `space`, or a sign itself.
    #[doc(hidden)]
    pub fn separator_named(name: &str) -> Result<u8, &'static str> {
        match name.as_bytes() {
            b"comma" => Ok(b','),
            b"semicolon" => Ok(b';'),
            b"tab" | b"\\t" | b"\t" => Ok(b'\t'),
            b"space" | b" " => Ok(b' '),
            &[sign] if sign.is_ascii_punctuation() && !b"\".+-".contains(&sign) => Ok(sign),
            _ => Err(
                "the separator must be comma, semicolon, tab, space, or a sign that is no part of a number",
            ),
        }
    }

    pub(crate) fn any_is_set(&self) -> bool {
        let Self { columns, labels, decimal, separator, skip_lines, spelling: _ } = self;
        columns.is_some()
            || !labels.is_empty()
            || decimal.is_some()
            || separator.is_some()
            || *skip_lines > 0
    }

    /// An option's name for a message.
    pub(crate) fn spell(&self, name: &str) -> String {
        self.spelling.map_or_else(|| format!("the option `{name}`"), |spell| spell(name))
    }
}
