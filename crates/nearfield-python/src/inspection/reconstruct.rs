//! The task `reconstruct`.

use nearfield::front_end;
use nearfield::inspection::ReconstructOptions;
use pyo3::prelude::*;

use super::{Call, Found};
use crate::grid::mesh_to_python;

pub(super) fn reconstruct<'py>(call: &Call<'py>) -> Found<'py> {
    let options = (call.options::<ReconstructOptions>()?)
        .viewpoints(call.keyword::<Vec<[f64; 3]>>("viewpoint")?)
        .index_options(call.index_options()?);
    let cloud = call.input(0)?;
    let mut mesh = nearfield::Mesh::default();
    let (found, warnings) = call.run(|pipeline| {
        let mut done = front_end::reconstruct(pipeline, cloud, &options)?;
        mesh = std::mem::take(&mut done.mesh);
        Ok(done)
    })?;
    found.set_item("crs", mesh.metadata.crs.as_ref().map(nearfield::Crs::text))?;
    found.set_item("mesh", mesh_to_python(found.py(), mesh)?)?;
    Ok((found, warnings))
}
