//! Typed rows in a buffer. Every count and offset is checked once, so that reading cannot fail.

use super::buffers::{Buffers, Bytes};
use super::json::Object;
use crate::cloud::ScalarType;
use crate::error::Result;
use crate::token::excerpt;

/// The values of `componentType`.
pub(super) const COMPONENTS: [(usize, ScalarType); 6] = [
    (5120, ScalarType::I8),
    (5121, ScalarType::U8),
    (5122, ScalarType::I16),
    (5123, ScalarType::U16),
    (5125, ScalarType::U32),
    (5126, ScalarType::F32),
];
/// The values of `type`, by the number of components.
pub(super) const SHAPES: [&str; 4] = ["SCALAR", "VEC2", "VEC3", "VEC4"];

/// Sparse indices are checked at each use, so their number is bounded by the size of the input.
const MAX_SPARSE_ROWS_PER_BYTE: usize = 100;

pub(super) struct Accessor {
    pub(super) count: usize,
    pub(super) width: usize,
    pub(super) kind: ScalarType,
    pub(super) is_normalized: bool,
    /// `None` if the accessor has no buffer view, and its values are zero.
    dense: Option<Rows>,
    sparse: Option<Sparse>,
}

struct Rows {
    bytes: Bytes,
    stride: usize,
    kind: ScalarType,
}

/// Replacements for some rows, whose indices increase.
struct Sparse {
    count: usize,
    indices: Rows,
    values: Rows,
}

impl Accessor {
    /// Reads the accessor that the member `key` of `user` refers to, which needs one of `widths`.
    pub(super) fn named(
        buffers: &mut Buffers,
        user: &Object,
        key: &str,
        widths: &[usize],
    ) -> Result<Option<Self>> {
        let Some(index) = user.size(key)? else { return Ok(None) };
        let accessor = buffers.root.item("accessors", index)?;
        let shape = accessor.required("type", Object::text)?;
        let width = *widths.iter().find(|&&width| SHAPES[width - 1] == shape).ok_or_else(|| {
            accessor.fault(format!("the type {} does not suit {key}", excerpt(shape)))
        })?;
        let count = accessor.required("count", Object::size)?;
        let kind = component(&accessor)?;
        let dense =
            accessor.has("bufferView").then(|| Rows::read(buffers, &accessor, kind, width, count));
        let sparse = accessor.object("sparse")?;
        let sparse = sparse.map(|sparse| Sparse::read(buffers, &sparse, kind, width, count));
        let (dense, sparse) = (dense.transpose()?, sparse.transpose()?);
        if dense.is_none() && count > buffers.input_bytes {
            return Err(accessor.fault(format!("it has no buffer view to back its {count} rows")));
        }
        let is_normalized = accessor.flag("normalized")?.unwrap_or(false) && !kind.is_float();
        Ok(Some(Self { count, width, kind, is_normalized, dense, sparse }))
    }

    pub(super) fn has_buffer(&self) -> bool {
        self.dense.is_some()
    }

    /// A component as it is stored.
    pub(super) fn raw(&self, row: usize, component: usize) -> f64 {
        let replaced = self.sparse.as_ref().and_then(|it| Some((&it.values, it.find(row)?)));
        let source = replaced.or(self.dense.as_ref().map(|rows| (rows, row)));
        source.map_or(0.0, |(rows, row)| rows.get(row, component))
    }

    /// A component as it is meant: from 0 or -1 to 1, where the accessor is normalized.
    pub(super) fn value(&self, row: usize, component: usize) -> f64 {
        let raw = self.raw(row, component);
        if self.is_normalized { (raw / self.full()).max(-1.0) } else { raw }
    }

    pub(super) fn vector<const N: usize>(&self, row: usize) -> [f64; N] {
        std::array::from_fn(|component| self.value(row, component))
    }

    /// The stored value that stands for 1 in a fraction.
    pub(super) fn full(&self) -> f64 {
        self.kind.integer_range().map_or(1.0, |(_, highest)| highest as f64)
    }
}

fn component(object: &Object) -> Result<ScalarType> {
    let code = object.required("componentType", Object::size)?;
    let known = COMPONENTS.iter().find(|entry| entry.0 == code).map(|entry| entry.1);
    known.ok_or_else(|| object.fault(format!("the componentType {code} is unknown")))
}

pub(super) fn is_index_type(kind: ScalarType) -> bool {
    matches!(kind, ScalarType::U8 | ScalarType::U16 | ScalarType::U32)
}

impl Rows {
    fn read(
        buffers: &mut Buffers,
        object: &Object,
        kind: ScalarType,
        width: usize,
        count: usize,
    ) -> Result<Self> {
        let (view, stride) = buffers.view(object.required("bufferView", Object::size)?)?;
        let offset = object.size("byteOffset")?.unwrap_or(0);
        let row_bytes = width * kind.size();
        let stride = stride.unwrap_or(row_bytes);
        if stride < row_bytes {
            let cause = format!("its rows of {row_bytes} bytes overlap at a stride of {stride}");
            return Err(object.fault(cause));
        }
        let length = count
            .checked_sub(1)
            .map_or(0, |last| last.saturating_mul(stride).saturating_add(row_bytes));
        let bytes = view.slice(offset, length).ok_or_else(|| {
            let held = view.len();
            object.fault(format!(
                "{count} rows from byte {offset} do not fit its buffer view of {held} bytes"
            ))
        })?;
        Ok(Self { bytes, stride, kind })
    }

    fn get(&self, row: usize, component: usize) -> f64 {
        let bytes = &self.bytes[row * self.stride + component * self.kind.size()..];
        self.kind.decode(bytes, false)
    }
}

impl Sparse {
    fn read(
        buffers: &mut Buffers,
        sparse: &Object,
        kind: ScalarType,
        width: usize,
        rows: usize,
    ) -> Result<Self> {
        let count = sparse.required("count", Object::size)?;
        let indices = sparse.required("indices", Object::object)?;
        let indices = Rows::read(buffers, &indices, component(&indices)?, 1, count)?;
        let values = sparse.required("values", Object::object)?;
        let values = Rows::read(buffers, &values, kind, width, count)?;
        buffers.sparse_rows = buffers.sparse_rows.saturating_add(count);
        let limit = buffers.input_bytes.saturating_mul(MAX_SPARSE_ROWS_PER_BYTE);
        if buffers.sparse_rows > limit {
            let cause = format!("a file of this size may use at most {limit} sparse rows");
            return Err(sparse.fault(cause));
        }
        let listed = (0..count).map(|at| indices.get(at, 0)).chain([rows as f64]);
        if !is_index_type(indices.kind) || !listed.is_sorted_by(|a, b| a < b) {
            return Err(sparse.fault(format!("its indices must increase and stay below {rows}")));
        }
        Ok(Self { count, indices, values })
    }

    fn find(&self, row: usize) -> Option<usize> {
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            match (self.indices.get(middle, 0) as usize).cmp(&row) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return Some(middle),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        None
    }
}
