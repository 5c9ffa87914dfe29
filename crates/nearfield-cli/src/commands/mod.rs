//! One file for each command: a struct that is its grammar, with a method `run`.

mod align;
mod change;
mod clearance;
mod compare;
mod convert;
mod devices;
mod distance;
mod filter;
mod info;
mod inspect;
mod neighbors;
mod normals;
mod reconstruct;
mod render;
mod sdf;
mod surface;
mod thickness;
mod view;
mod volume;

use clap::{Parser, Subcommand};

use crate::Failure;
use crate::arguments::Shared;
use crate::report::{Report, figure_like};

const FORMATS: &str = "\
Clouds are read from LAS, LAZ, COPC, E57, PLY, PCD, PTS, PTX, NPY, NPZ, VTK, KITTI's .bin,
COLMAP's points and delimited text, and written as .las, .laz, .e57, .ply, .pcd, .csv, .xyz, .txt, .npy and .npz.
Meshes are read from STEP, IFC, 3MF, PLY, STL, OBJ, OFF, glTF, VTK and NPZ, and written as .ply, .stl, .obj, .off and .glb.
An input may be packed with gzip, a pipe, or - for standard input.";

/// Exact distances and neighbours for point clouds and meshes.
#[derive(Parser)]
#[command(name = "nearfield", bin_name = "nearfield", version)]
#[command(after_help = format!("{FORMATS}\n\nExit status: 0 done, 1 failed, 2 wrong usage, 3 a required check did not hold."))]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub shared: Shared,
}

impl Report {
    /// Adds a line for the unit of the lengths, if it is known.
    fn unit(&mut self, unit: Option<nearfield::Unit>) {
        unit.into_iter().for_each(|unit| self.line("unit", unit));
    }

    /// Adds a line for the error to which curved faces were cut, if there were any.
    fn tessellation(&mut self, tessellation: Option<f64>) {
        if let Some(error) = tessellation {
            let error = figure_like(error, 100.0 * error);
            self.line("tessellated", format!("to within {error} of the curved faces"));
        }
    }
}

macro_rules! commands {
    ($($file:ident::$name:ident,)+) => {
        #[derive(Subcommand)]
        pub enum Command {
            $($name(Box<$file::$name>),)+
        }

        impl Command {
            pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
                match self {
                    $(Self::$name(command) => command.run(shared),)+
                }
            }
        }
    };
}

// In the order of the help.
commands! {
    inspect::Inspect,
    distance::Distance,
    align::Align,
    filter::Filter,
    reconstruct::Reconstruct,
    thickness::Thickness,
    clearance::Clearance,
    compare::Compare,
    change::Change,
    volume::Volume,
    neighbors::Neighbors,
    normals::Normals,
    sdf::Sdf,
    surface::Surface,
    render::Render,
    view::View,
    info::Info,
    convert::Convert,
    devices::Devices,
}
