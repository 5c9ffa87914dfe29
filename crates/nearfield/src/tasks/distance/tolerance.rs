//! A tolerance as people write it, with or without a unit: `0.1`, `-0.1,0.3` or `0.1mm`.

use super::DeviationOptions;
use crate::base::Error;
use crate::base::options::{Settable, Value, settable};
use crate::files::Unit;
use crate::statistics::Tolerance;

settable!(Tolerance, Kind::Tolerance, |limits| Value::Range(limits.lower, limits.upper),
    Value::Number(limit) => Self::symmetric(limit)?,
    Value::Range(lower, upper) => Self::new(lower, upper)?);

pub fn get(tolerance: Option<Tolerance>, unit: Option<Unit>) -> Value {
    match tolerance.zip(unit) {
        Some((Tolerance { lower, upper }, unit)) => Value::Name(format!("{lower},{upper} {unit}")),
        None => tolerance.to_value(),
    }
}

pub fn set(
    tolerance: &mut Option<Tolerance>,
    unit: &mut Option<Unit>,
    value: Value,
) -> Result<(), Error> {
    let (limits, own) = if let Value::Name(text) = &value { parse(text)? } else { (value, None) };
    (*tolerance, *unit) = (Settable::from_value(limits)?, own);
    Ok(())
}

fn parse(text: &str) -> Result<(Value, Option<Unit>), Error> {
    let lengths = text.split(',').map(length).collect::<Result<Vec<_>, _>>()?;
    let unit = lengths.iter().rev().find_map(|length| length.1);
    let limit = |(number, own): (f64, Option<Unit>)| {
        own.zip(unit).map_or(number, |(own, unit)| number * own.per(unit))
    };
    match lengths[..] {
        [only] => Ok((Value::Number(limit(only)), unit)),
        [lower, upper] => Ok((Value::Range(limit(lower), limit(upper)), unit)),
        _ => Err(malformed()),
    }
}

fn length(text: &str) -> Result<(f64, Option<Unit>), Error> {
    Unit::split_length(text).ok_or_else(malformed)?.map_err(Error::Argument)
}

fn malformed() -> Error {
    let form = "one number, or two with a comma between them, such as 0.1mm or -0.1,0.3";
    Error::Argument(format!("a tolerance must be {form}"))
}

/// Limits that may have their `own` unit, in the unit of measuring.
pub fn in_unit(
    limits: Tolerance,
    own: Option<Unit>,
    unit: Option<Unit>,
) -> Result<Tolerance, Error> {
    let factor = factor("tolerance", own, unit)?;
    Tolerance::new(limits.lower * factor, limits.upper * factor)
}

/// What takes the setting of this `name` from its `own` unit, if it has one, to that of measuring.
pub fn factor(name: &str, own: Option<Unit>, unit: Option<Unit>) -> Result<f64, Error> {
    let Some(own) = own else { return Ok(1.0) };
    Ok(own.per(unit.ok_or_else(|| {
        Error::Argument(format!(
            "the {name} is in {own}, but the unit of the inputs is not known; name it with \
             --unit (in Python, unit=)"
        ))
    })?))
}

impl DeviationOptions {
    /// With the tolerance in the unit of measuring.
    #[doc(hidden)]
    pub fn in_unit(self, unit: Option<Unit>) -> Result<Self, Error> {
        let limits = self.tolerance.map(|limits| in_unit(limits, self.tolerance_unit, unit));
        Ok(Self { tolerance: limits.transpose()?, tolerance_unit: None, ..self })
    }
}
