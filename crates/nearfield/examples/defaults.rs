//! Prints the default of every setting. `.ci/api` lists them with the rest of the interface.

use std::fmt::Debug;

use nearfield::field::*;
use nearfield::inspection::*;
use nearfield::picture::*;
use nearfield::*;

fn main() {
    let defaults: &[&dyn Debug] = &[
        &AlignJob::new("", ""),
        &ChangeJob::new("", ""),
        &CompareJob::new("", ""),
        &ConvertJob::new("", ""),
        &DistanceJob::new("", ""),
        &FilterJob::new("", ""),
        &InspectJob::new("", ""),
        &NeighborsJob::new("", NeighborSearch::Within(1.0), ""),
        &NormalsJob::new("", ""),
        &RenderJob::new([""], ""),
        &SdfJob::new(Source::file(""), ""),
        &SurfaceJob::new(Source::file(""), ""),
        &ThicknessJob::new(""),
        &Camera::new([0.0, -1.0, 0.0], [0.0; 3]),
        &CloudDistanceOptions::default(),
        &DistanceOptions::default(),
        &FacingOptions::default(),
        &InsertOptions::default(),
        &Outliers::default(),
        &SampleOptions::default(),
        &Scene::new([]),
    ];
    for default in defaults {
        println!("{default:?}");
    }
}
