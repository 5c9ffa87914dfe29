//! Reads the values of options. The library's own checks run here, so that a bad one is wrong usage.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use nearfield::{
    CloudDistanceOptions, DistanceOptions, Error, NeighborSearch, NormalOptions, Orientation,
};

type Parsed<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = Error> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}

pub fn max_distance(text: &str) -> Parsed<f64> {
    checked(text.parse()?, |limit| DistanceOptions::default().max_distance(limit).check())
}

pub fn radius(text: &str) -> Parsed<f64> {
    checked(text.parse()?, |radius| NeighborSearch::Within(radius).check())
}

pub fn nearest_k(text: &str) -> Parsed<usize> {
    checked(whole(text)?, |k| NeighborSearch::Nearest { k, radius: None }.check())
}

pub fn normal_k(text: &str) -> Parsed<usize> {
    checked(whole(text)?, |k| NormalOptions::default().k(k).check())
}

pub fn plane(text: &str) -> Parsed<usize> {
    checked(whole(text)?, |k| CloudDistanceOptions::default().plane(k).check())
}

pub fn axis(text: &str) -> Parsed<Orientation> {
    orientation(Orientation::Axis(triple(text)?))
}

pub fn viewpoint(text: &str) -> Parsed<Orientation> {
    orientation(Orientation::Viewpoint(triple(text)?))
}

fn orientation(value: Orientation) -> Parsed<Orientation> {
    checked(value, |value| NormalOptions::default().orientation(value).check())
}

fn checked<T: Copy, U>(value: T, check: impl Fn(T) -> Result<U, Error>) -> Parsed<T> {
    Ok(check(value).map(|_| value)?)
}

fn whole(text: &str) -> Parsed<usize> {
    Ok(text.parse().map_err(|_| "it must be a number of points, such as 8")?)
}

fn triple(text: &str) -> Parsed<[f64; 3]> {
    let numbers: Option<Vec<f64>> = text.split(',').map(|cell| cell.trim().parse().ok()).collect();
    let triple = numbers.and_then(|numbers| numbers.try_into().ok());
    Ok(triple.ok_or("it must be three numbers with commas between them, such as 0,0,1")?)
}
