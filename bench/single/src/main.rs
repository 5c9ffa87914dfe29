//! Times one query a call on a built index, from one thread: `time-single FOLDER [K]`.
//!
//! `FOLDER` holds raw triples, of uint32 for faces and of float64 otherwise. Without `K`, each of
//! `queries` is measured to the mesh of `vertices` and `faces`. With it, each finds its `K` nearest
//! of `points`. A line of JSON is printed for each contender, nearfield first.

mod cloud;
mod mesh;
mod race;

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use bytemuck::Pod;
use serde_json::json;

type Point = [f64; 3];
type Fallible<T> = Result<T, Box<dyn Error>>;

fn read<T: Pod>(folder: &str, name: &str) -> Fallible<Vec<T>> {
    let path = Path::new(folder).join(name);
    let bytes = fs::read(&path).map_err(|cause| format!("{}: {cause}", path.display()))?;
    if bytes.is_empty() || bytes.len() % size_of::<T>() != 0 {
        return Err(format!("{}: expected one or more whole triples", path.display()).into());
    }
    Ok(bytemuck::pod_collect_to_vec(&bytes))
}

fn main() -> Fallible<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (folder, contenders) = match arguments.as_slice() {
        [folder] => (folder, mesh::contenders(&read(folder, "vertices")?, read(folder, "faces")?)?),
        [folder, k] => (folder, cloud::contenders(&read(folder, "points")?, k.parse()?)?),
        _ => return Err("usage: time-single FOLDER [K]".into()),
    };
    for outcome in race::run(&contenders, &read(folder, "queries")?) {
        let race::Outcome { name, query_ns, difference } = outcome;
        println!("{}", json!({ "name": name, "query_ns": query_ns, "difference": difference }));
    }
    Ok(())
}
