//! Times kiddo on all cores: `time-kiddo FOLDER CONFIGURATION STRIDE (k K | radius R)`.
//!
//! `FOLDER` holds `points` and `queries`, as raw float64 triples. The seconds for the build and for
//! the query are printed. The distances of every `STRIDE`th query, or for a radius their number,
//! are written to `FOLDER/found` as raw float64.

mod search;

use std::error::Error;
use std::num::NonZeroUsize;
use std::path::Path;
use std::{env, fs};

use search::{Job, Point, Search};

fn read_points(path: &Path) -> Result<Vec<Point>, Box<dyn Error>> {
    let bytes = fs::read(path).map_err(|cause| format!("{}: {cause}", path.display()))?;
    let points = bytes.as_chunks::<8>().0.as_chunks::<3>().0;
    Ok(points.iter().map(|point| point.map(f64::from_ne_bytes)).collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [folder, configuration, stride, kind, value] = arguments.as_slice() else {
        return Err("usage: time-kiddo FOLDER CONFIGURATION STRIDE (k K | radius R)".into());
    };
    let search = match kind.as_str() {
        "k" => Search::Nearest(value.parse()?),
        "radius" => Search::Within(value.parse()?),
        _ => return Err(format!("the search must be k or radius, not {kind}").into()),
    };
    let folder = Path::new(folder);
    let job = Job {
        points: read_points(&folder.join("points"))?,
        queries: read_points(&folder.join("queries"))?,
        search,
        stride: stride.parse::<NonZeroUsize>()?.get(),
    };

    let timing = search::time(configuration, &job)?;
    let bytes: Vec<u8> = timing.found.into_iter().flat_map(f64::to_ne_bytes).collect();
    fs::write(folder.join("found"), bytes)?;
    println!("{} {}", timing.build_seconds, timing.query_seconds);
    Ok(())
}
