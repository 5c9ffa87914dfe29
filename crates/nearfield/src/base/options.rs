//! How options are declared, and the checks that a number is in its range.
//!
//! ```text
//! options! {
//!     /// The settings of a comparison.
//!     #[derive(Copy, PartialEq)]
//!     pub struct CompareOptions {
//!         /// The distance up to which a point counts for the F-score.
//!         /// If unset: 1% of B's diagonal.
//!         threshold: Option<f64> = None => { value_name: "T", label: "Threshold" },
//!         /// Whether to prepare a report.
//!         report: bool = false,
//!     }
//! }
//! ```
//!
//! This gives the public struct, its `Default`, and a setter for each field. A field with
//! `=> { ... }` is also a [`Setting`], whose members the braces may give. From that come the flag
//! `--threshold <T>`, whose help is the first paragraph of the comment, the conversion of Python's
//! keyword, and the row in a report. The front ends set the other fields by hand.
//!
//! In the help, "If unset: ..." is shown as the default, and a name in backticks as a flag.

use std::ops::RangeInclusive;

use nearfield_core::geometry::{LARGEST_COORDINATE, SHORTEST_LENGTH};

use super::{Error, ensure};

/// A struct that [`options!`] has declared.
#[doc(hidden)]
pub trait Options: Clone + Default + 'static {
    /// The fields that the front ends derive, in their order.
    fn settings() -> Vec<Setting<Self>>;
}

/// A field of the options `O`, as the front ends see it.
pub struct Setting<O> {
    /// That of the field, and of Python's keyword.
    pub name: &'static str,
    /// The field's comment.
    pub doc: &'static str,
    /// What it takes; by default what its type does.
    pub kind: Kind,
    /// Whether it also takes [`Value::None`].
    pub is_optional: bool,
    /// What stands for the value in the command's help.
    pub value_name: &'static str,
    /// The flag without which the command refuses this one, or else nothing.
    pub requires: &'static str,
    /// Its row in a report's table of settings; by default its name.
    pub label: &'static str,
    /// Reads it.
    pub get: fn(&O) -> Value,
    /// Sets it. Its range is left to the options' `check`.
    pub set: fn(&mut O, Value) -> Result<(), Error>,
}

/// What a [`Setting`] takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// [`Value::Flag`].
    Flag,
    /// [`Value::Whole`], from the first of these to the second.
    Whole(u64, u64),
    /// [`Value::Number`].
    Number,
    /// [`Value::Number`], which the command also takes as a percentage.
    Share,
    /// [`Value::Numbers`].
    Numbers,
    /// [`Value::Range`], [`Value::Number`] for a range that is symmetric about zero, or
    /// [`Value::Name`] for either as text, which may name a unit.
    Tolerance,
    /// [`Value::Name`], which is one of these.
    Name(&'static [&'static str]),
    /// [`Value::Name`], which its setting parses.
    Text,
}

/// The value of a [`Setting`].
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub enum Value {
    None,
    Flag(bool),
    Whole(u64),
    Number(f64),
    Numbers(Vec<f64>),
    Range(f64, f64),
    Name(String),
}

impl Value {
    /// The error for a value that is not of its setting's kind.
    pub(crate) fn misfit(self) -> Error {
        Error::Argument(format!("{self:?} is the wrong kind of value for its option"))
    }
}

/// A type that a [`Setting`] can have.
pub trait Settable: Sized {
    const KIND: Kind;
    const IS_OPTIONAL: bool = false;

    fn to_value(&self) -> Value;
    fn from_value(value: Value) -> Result<Self, Error>;
}

impl<T: Settable> Settable for Option<T> {
    const KIND: Kind = T::KIND;
    const IS_OPTIONAL: bool = true;

    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::None, T::to_value)
    }

    fn from_value(value: Value) -> Result<Self, Error> {
        (value != Value::None).then(|| T::from_value(value)).transpose()
    }
}

/// Makes a type [`Settable`], from its kind and its conversions to a value and back.
macro_rules! settable {
    ($type:ty, $kind:expr, $to_value:expr, $($value:pat => $converted:expr),+) => {
        const _: () = {
            use $crate::base::Error;
            use $crate::base::options::{Kind, Settable, Value};

            impl Settable for $type {
                const KIND: Kind = $kind;

                fn to_value(&self) -> Value {
                    let to_value: fn(&Self) -> Value = $to_value;
                    to_value(self)
                }

                fn from_value(value: Value) -> Result<Self, Error> {
                    match value {
                        $($value => Ok($converted),)+
                        other => Err(other.misfit()),
                    }
                }
            }
        };
    };
}
pub(crate) use settable;

/// NumPy allows no longer row of 8-byte values.
const MAX_COUNT: u64 = isize::MAX as u64 / 8;

settable!(bool, Kind::Flag, |&on| Value::Flag(on), Value::Flag(on) => on);
settable!(f64, Kind::Number, |&x| Value::Number(x), Value::Number(x) => x);
settable!(Vec<f64>, Kind::Numbers, |all| Value::Numbers(all.clone()), Value::Numbers(all) => all);
settable!(usize, Kind::Whole(1, MAX_COUNT), |&n| Value::Whole(n as u64),
    Value::Whole(n) => narrowed(n)?);
settable!(u32, Kind::Whole(0, u32::MAX as u64), |&n| Value::Whole(n.into()),
    Value::Whole(n) => narrowed(n)?);

fn narrowed<T: TryFrom<u64>>(count: u64) -> Result<T, Error> {
    count.try_into().map_err(|_| Error::Argument(format!("{count} is too large for its option")))
}

/// Declares a struct of options, as this module's comment shows.
macro_rules! options {
    (
        $(#[$attribute:meta])*
        pub struct $options:ident {$(
            $(#[doc = $doc:literal])+
            $(#[setter($of_setter:meta)])?
            $name:ident: $type:tt $(<$inner:ty>)? = $default:expr $(=> $members:tt)?,
        )+}
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct $options {$(
            $(#[doc = $doc])+
            #[doc = concat!("\n The default is `", stringify!($default), "`.")]
            pub $name: $type $(<$inner>)?,
        )+}

        impl Default for $options {
            fn default() -> Self {
                Self { $($name: $default),+ }
            }
        }

        impl $options {$(
            #[doc = concat!("Sets `", stringify!($name), "`.")]
            #[must_use]
            $(#[$of_setter])?
            pub fn $name(self, $name: options!(@argument $type $(<$inner>)?)) -> Self {
                Self { $name: $name.into(), ..self }
            }
        )+}

        impl $crate::base::options::Options for $options {
            fn settings() -> Vec<$crate::base::options::Setting<Self>> {
                let settings = [$(
                    options!(@setting $name: $type $(<$inner>)?, concat!($($doc, "\n"),+), $($members)?)
                ),+];
                settings.into_iter().flatten().collect()
            }
        }
    };
    (@argument $type:tt) => { $type };
    (@argument $type:tt<$inner:ty>) => { impl Into<$type<$inner>> };
    (@setting $name:ident: $type:ty, $doc:expr,) => { None };
    (@setting $name:ident: $type:ty, $doc:expr, { $($member:ident: $value:expr),* $(,)? }) => {{
        use $crate::base::options::{Settable, Setting};
        let plain = Setting::<Self> {
            name: stringify!($name),
            doc: $doc,
            kind: <$type>::KIND,
            is_optional: <$type>::IS_OPTIONAL,
            value_name: "VALUE",
            requires: "",
            label: stringify!($name),
            get: |options| options.$name.to_value(),
            set: |options, value| <$type>::from_value(value).map(|value| options.$name = value),
        };
        Some(Setting::<Self> { $($member: $value,)* ..plain })
    }};
}
pub(crate) use options;

/// Declares an enum with the names by which the command line and Python know its values, or gives
/// them to one that exists. Messages call it `$what`.
macro_rules! named {
    (
        $(#[$attribute:meta])*
        pub enum $type:ident as $what:literal {
            $($(#[$of_variant:meta])* $variant:ident = $name:literal,)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $type {
            $($(#[$of_variant])* $variant,)+
        }

        named!($type, $what, $($variant = $name),+);
    };
    ($type:ty, $what:literal, $($variant:ident = $name:literal),+) => {
        impl $type {
            /// The names that `from_str` accepts.
            pub const NAMES: &[&str] = &[$($name),+];

            /// The name that the command line and Python use.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }

        $crate::base::options::settable!($type, Kind::Name(Self::NAMES),
            |own| Value::Name(own.name().into()), Value::Name(name) => name.parse()?);

        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::base::Error;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                match name {
                    $($name => Ok(Self::$variant),)+
                    _ => Err($crate::base::Error::Argument(format!(
                        "{} must be one of {}, not '{name}'", $what, Self::NAMES.join(", ")
                    ))),
                }
            }
        }
    };
}
pub(crate) use named;

pub fn check_max_distance(max_distance: Option<f64>) -> Result<(), Error> {
    check_not_negative("max_distance", max_distance)
}

pub fn check_not_negative(name: &str, value: Option<f64>) -> Result<(), Error> {
    let Some(value) = value else { return Ok(()) };
    ensure!(value >= 0.0, "{name} must be zero or more, not {value}");
    Ok(())
}

/// For a length that is divided by, or squared.
pub fn check_length(name: &str, length: Option<f64>) -> Result<(), Error> {
    let Some(length) = length else { return Ok(()) };
    let fits = (SHORTEST_LENGTH..=LARGEST_COORDINATE).contains(&length);
    let range = if length > 0.0 { "from 1e-75 to 1e75" } else { "above zero" };
    ensure!(fits, "{name} must be a length {range}, not {length:?}");
    Ok(())
}

pub fn check_count(name: &str, count: usize, range: RangeInclusive<u64>) -> Result<(), Error> {
    let (least, most) = range.into_inner();
    ensure!(count as u64 >= least, "{name} must be {least} or more, not {count}");
    ensure!(count as u64 <= most, "{name} must be at most {most}, not {count}");
    Ok(())
}

pub fn check_plane_points(name: &str, points: usize) -> Result<(), Error> {
    check_count(name, points, 3..=u64::MAX)
}
