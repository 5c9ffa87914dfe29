//! Parses the values of flags. The library's checks run here, so that a bad value is wrong usage.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use nearfield::{Error, NormalOptions, Orientation, Polygon, Unit};

pub type Parsed<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = Error> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}

pub fn share(text: &str) -> Parsed<f64> {
    // A division would round twice, and 99.9% would not be 0.999.
    let number =
        text.strip_suffix('%').map_or(text.into(), |percent| format!("{}e-2", percent.trim()));
    let share = number.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    Ok(share.ok_or("it must be a share from 0 to 1 or a percentage, such as 0.95 or 95%")?)
}

pub fn axis(text: &str) -> Parsed<Orientation> {
    orientation(Orientation::Axis(triple(text)?))
}

pub fn viewpoint(text: &str) -> Parsed<Orientation> {
    orientation(Orientation::Viewpoint(triple(text)?))
}

pub fn scale(text: &str) -> Parsed<f64> {
    if let Some((from, to)) = text.split_once(':') {
        return Ok(from.parse::<Unit>()?.per(to.parse()?));
    }
    let factor = text.parse().ok().filter(|factor: &f64| *factor > 0.0 && factor.is_normal());
    Ok(factor.ok_or("it must be a positive number, or two units as FROM:TO, such as mm:m")?)
}

/// The LAS classes that one item of a list stands for.
pub type Classes = Vec<u8>;

/// LAS 1.4 divides noise into low and high.
const CLASSES: [(&str, &[u8]); 10] = [
    ("unclassified", &[1]),
    ("ground", &[2]),
    ("low-vegetation", &[3]),
    ("medium-vegetation", &[4]),
    ("high-vegetation", &[5]),
    ("building", &[6]),
    ("noise", &[7, 18]),
    ("low-noise", &[7]),
    ("high-noise", &[18]),
    ("water", &[9]),
];

pub fn class(text: &str) -> Parsed<Classes> {
    let named = CLASSES.into_iter().find(|class| class.0.eq_ignore_ascii_case(text.trim()));
    let numbered = text.trim().parse().ok().map(|class| vec![class]);
    let classes = numbered.or(named.map(|class| class.1.into()));
    let names = CLASSES.map(|class| class.0).join(", ");
    Ok(classes.ok_or(format!("it must be a number from 0 to 255, or one of {names}"))?)
}

pub fn columns(text: &str) -> Parsed<[String; 3]> {
    let names: Vec<_> = text.split(',').map(|name| name.trim().to_owned()).collect();
    Ok(names.try_into().map_err(|_| "it must be three columns, such as 2,3,4 or lon,lat,h")?)
}

/// The value of `--polygon FILE|X,Y,X,Y,...`.
#[derive(Clone)]
pub enum Outline {
    File(PathBuf),
    Corners(Polygon),
}

impl Outline {
    /// A file is read only now, as a bad one is no wrong usage.
    pub fn read(self) -> Result<Polygon, Error> {
        match self {
            Self::File(path) => Polygon::read(path),
            Self::Corners(polygon) => Ok(polygon),
        }
    }
}

pub fn polygon() -> impl TypedValueParser<Value = Outline> {
    OsStringValueParser::new().try_map(|value: OsString| -> Parsed<Outline> {
        let is_list = |text: &&str| {
            text.contains(',') && text.chars().all(|c| "0123456789.,;+-eE ".contains(c))
        };
        let Some(text) = value.to_str().filter(is_list) else {
            return Ok(Outline::File(value.into()));
        };
        let misfit = "it must be a file, or the x and y of each corner, such as 0,0,10,0,10,5";
        let numbers = list::<f64>(text).filter(|numbers| numbers.len() % 2 == 0).ok_or(misfit)?;
        Ok(Outline::Corners(Polygon::new(vec![numbers.as_chunks().0.into()])?))
    })
}

fn orientation(value: Orientation) -> Parsed<Orientation> {
    checked(value, |value| NormalOptions::default().orientation(value).check())
}

/// The value, if the library's `check` accepts it.
pub fn checked<T: Copy, U>(value: T, check: impl Fn(T) -> Result<U, Error>) -> Parsed<T> {
    Ok(check(value).map(|_| value)?)
}

pub fn triple(text: &str) -> Parsed<[f64; 3]> {
    Ok(numbers(text).ok_or("it must be three numbers with commas between them, such as 0,0,1")?)
}

/// Exactly `N` numbers, with commas between them.
pub fn numbers<T: FromStr, const N: usize>(text: &str) -> Option<[T; N]> {
    list(text)?.try_into().ok()
}

/// Any count of numbers, with commas between them.
pub fn list<T: FromStr>(text: &str) -> Option<Vec<T>> {
    text.split(',').map(|cell| cell.trim().parse().ok()).collect()
}
