//! Writes a cloud as binary PCD of version 0.7.

use std::fs::File;
use std::io::Write;

use super::header::{CHANNEL_BYTES, CopiedColours, NO_VIEWPOINT, PADDING, Sensor};
use crate::{
    Attribute, CloudStats, Colours, Column, Losses, Metadata, Native, Number, Result, Role,
    ScalarType, Schema, Stored, make_names_unique, token,
};

const BLOCK_BYTES: usize = 1 << 18;

/// The 8-bit colour that viewers show.
#[derive(Clone, Copy)]
struct Packing {
    colours: Colours,
    alpha: Option<usize>,
    /// Whether 8 bits lose nothing. If they do, the channels are written as fields too.
    is_exact: bool,
}

/// What a field is made of.
#[derive(Clone, Copy)]
enum FieldSource {
    Columns { first: usize, count: usize },
    Packed(Packing),
}

pub(crate) fn write(file: &mut File, cloud: &mut Stored, losses: &mut Losses) -> Result<()> {
    let schema = cloud.schema;
    // Most programs read only float32 coordinates, but none may be rounded for them.
    let mut is_single = true;
    let was_printed = schema.metadata.native::<Sensor>().is_some_and(|given| given.prints_singles);
    cloud.each_points(|points| {
        let fits = |&value: &f64| {
            f64::from(value as f32) == value
                || value.is_nan()
                || (was_printed && token::is_printed_single(value))
        };
        is_single = is_single && points.as_flattened().iter().all(fits);
        Ok(())
    })?;
    let axis_kind = if is_single { ScalarType::F32 } else { ScalarType::F64 };
    let fields = fields(schema, &cloud.stats, losses);
    let sensor = sensor(&schema.metadata, cloud.stats.points, losses);
    file.write_all(header(axis_kind, &fields, sensor, cloud.stats.points).as_bytes())?;

    let field_bytes =
        |(field, source): &(Attribute, FieldSource)| field.kind.size() * source.count();
    let stride = 3 * axis_kind.size() + fields.iter().map(field_bytes).sum::<usize>();
    let block_rows = BLOCK_BYTES.div_ceil(stride);
    let mut block = Vec::new();
    cloud.each(|points, columns| {
        for (row, points) in (0..).step_by(block_rows).zip(points.chunks(block_rows)) {
            block.resize(points.len() * stride, 0);
            for (record, point) in block.chunks_exact_mut(stride).zip(points) {
                for (axis, &value) in point.iter().enumerate() {
                    match is_single {
                        true => (value as f32).put(&mut record[4 * axis..]),
                        false => value.put(&mut record[8 * axis..]),
                    }
                }
            }
            let mut offset = 3 * axis_kind.size();
            for field in &fields {
                field.1.encode(columns, row, &mut block, stride, offset);
                offset += field_bytes(field);
            }
            file.write_all(&block)?;
        }
        Ok(())
    })
}

impl FieldSource {
    fn count(self) -> usize {
        match self {
            Self::Columns { count, .. } => count,
            Self::Packed(_) => 1,
        }
    }

    /// Puts the values from `row` on at `offset` in each record.
    fn encode(
        self,
        columns: &[&Column],
        row: usize,
        block: &mut [u8],
        stride: usize,
        offset: usize,
    ) {
        match self {
            Self::Columns { first, count } => {
                for (index, column) in columns[first..][..count].iter().enumerate() {
                    column.scatter(row, block, stride, offset + index * column.kind().size());
                }
            }
            Self::Packed(Packing { colours, alpha, .. }) => {
                for (column, byte) in colours.columns.into_iter().zip(CHANNEL_BYTES) {
                    for (row, record) in (row..).zip(block.chunks_exact_mut(stride)) {
                        let value = columns[column].number(row).unwrap_or_default();
                        record[offset + byte] = colours.byte(value);
                    }
                }
                if let Some(alpha) = alpha {
                    columns[alpha].scatter(row, block, stride, offset + CHANNEL_BYTES[3]);
                }
            }
        }
    }
}

impl Packing {
    fn find(schema: &Schema, stats: &CloudStats) -> Option<Self> {
        let attributes = &schema.attributes;
        let colours = schema.colours?;
        let channels = colours.columns.map(|at| (&attributes[at], stats.columns[at]));
        let is_declared = matches!(channels[0].0.role, Role::Colour { .. });
        // Colours from text are floats only because text has no types.
        let is_exact = colours.full == 255
            && channels.iter().all(|(channel, span)| {
                channel.kind == ScalarType::U8
                    || (is_declared && channel.kind.is_float() && span.is_whole_within(0.0, 255.0))
            });
        let is_alpha = |a: &Attribute| is_exact && a.name == "alpha" && a.kind == ScalarType::U8;
        Some(Self { colours, alpha: attributes.iter().position(is_alpha), is_exact })
    }
}

/// The fields after x, y and z.
fn fields(
    schema: &Schema,
    stats: &CloudStats,
    losses: &mut Losses,
) -> Vec<(Attribute, FieldSource)> {
    let attributes = &schema.attributes[..];
    let packing = Packing::find(schema, stats);
    // Under PCL's names, Open3D reads a float64 normal as zeros.
    let normal = Attribute::find_normal(attributes)
        .filter(|parts| parts.iter().all(|&at| attributes[at].kind == ScalarType::F32));
    let mut fields = Vec::new();
    let mut next = 0;
    while let Some(attribute) = attributes.get(next) {
        let first = next;
        let parts = parts(&attributes[next..]);
        let count = parts.map_or(1, |(_, count)| count);
        next += count;
        if let Some(packing @ Packing { colours, alpha, is_exact }) = packing {
            if first == colours.columns[0] {
                let field = match alpha {
                    Some(_) => Attribute::new("rgba", ScalarType::U32),
                    None => Attribute::new("rgb", ScalarType::F32),
                };
                fields.push((field, FieldSource::Packed(packing)));
            }
            if is_exact && (colours.columns.contains(&first) || alpha == Some(first)) {
                continue;
            }
        }
        if attribute.kind == ScalarType::Text {
            losses.add_attribute(attribute);
            continue;
        }
        let name = match normal.and_then(|normal| normal.iter().position(|&at| at == first)) {
            Some(axis) => ["normal_x", "normal_y", "normal_z"][axis].into(),
            None => field_name(parts.map_or(&attribute.name, |(stem, _)| stem)),
        };
        fields.push((Attribute::new(name, attribute.kind), FieldSource::Columns { first, count }));
    }

    // The packed colour goes first here, so that it keeps its name.
    let mut order: Vec<_> = fields.iter_mut().collect();
    order.sort_by_key(|(_, source)| !matches!(source, FieldSource::Packed(_)));
    let mut named: Vec<_> = order.iter().map(|(field, _)| field.clone()).collect();
    make_names_unique(&mut named);
    order.into_iter().zip(named).for_each(|((field, _), named)| *field = named);
    fields
}

/// The name and the count, if the attributes start with `name[0]`, `name[1]`... of one type.
fn parts(attributes: &[Attribute]) -> Option<(&str, usize)> {
    let Attribute { name, kind, .. } = attributes.first()?;
    let stem = name.strip_suffix("[0]").filter(|_| *kind != ScalarType::Text)?;
    let follows = |(index, part): &(usize, &Attribute)| {
        part.kind == *kind && part.name == format!("{stem}[{index}]")
    };
    let count = attributes.iter().enumerate().take_while(follows).count();
    (count > 1).then_some((stem, count))
}

/// One word. Some readers end the list of fields at any other punctuation.
fn field_name(name: &str) -> String {
    let word = name.replace(|c: char| !c.is_alphanumeric() && !"_.+-".contains(c), "_");
    if word.is_empty() || word == PADDING { "unnamed".into() } else { word }
}

/// What still holds of the input's grid and viewpoint.
fn sensor(metadata: &Metadata, points: u64, losses: &mut Losses) -> Sensor {
    let given = metadata.native::<Sensor>().copied().unwrap_or_default();
    let kept = Sensor {
        grid: given.grid.filter(|&[width, height]| width.checked_mul(height) == Some(points)),
        viewpoint: given.viewpoint.filter(|_| !metadata.is_moved),
        ..given
    };
    let lost = given.contents().into_iter().filter(|phrase| !kept.contents().contains(phrase));
    lost.for_each(|phrase| losses.add(phrase));
    kept
}

fn header(
    axis: ScalarType,
    fields: &[(Attribute, FieldSource)],
    sensor: Sensor,
    points: u64,
) -> String {
    let axes = ["x", "y", "z"].map(|name| (name, axis, 1));
    let others = fields.iter().map(|(field, source)| (&*field.name, field.kind, source.count()));
    let [mut names, mut sizes, mut letters, mut counts] = <[String; 4]>::default();
    for (name, kind, count) in axes.into_iter().chain(others) {
        names += &format!(" {name}");
        sizes += &format!(" {}", kind.size());
        letters += &format!(" {}", &kind.family()[..1]);
        counts += &format!(" {count}");
    }
    let remark = copied_colours(fields).map(|copied| copied.line()).unwrap_or_default();
    let [width, height] = sensor.grid.unwrap_or([points, 1]);
    let viewpoint = sensor.viewpoint.unwrap_or(NO_VIEWPOINT).map(|n| n.to_string()).join(" ");
    format!(
        "# .PCD v0.7 - Point Cloud Data file format\n{remark}VERSION 0.7\nFIELDS{names}\n\
         SIZE{sizes}\nTYPE{letters}\nCOUNT{counts}\nWIDTH {width}\nHEIGHT {height}\n\
         VIEWPOINT {viewpoint}\nPOINTS {points}\nDATA binary\n"
    )
}

fn copied_colours(fields: &[(Attribute, FieldSource)]) -> Option<CopiedColours> {
    let colours = fields.iter().find_map(|(_, source)| match source {
        FieldSource::Packed(Packing { colours, is_exact: false, .. }) => Some(colours),
        _ => None,
    })?;
    let [red, green, blue] = colours.columns.map(|column| {
        let holds =
            |source| matches!(source, FieldSource::Columns { first, .. } if first == column);
        fields.iter().find(|(_, source)| holds(*source)).map(|(field, _)| field.name.clone())
    });
    Some(CopiedColours { names: [red?, green?, blue?], full: colours.full })
}
