//! `nearfield devices`.

use clap::Args;
use nearfield::DeviceStatus;
use serde_json::json;

use crate::Failure;
use crate::arguments::Shared;
use crate::report::Report;

/// List the devices that can do the work
#[derive(Args)]
pub struct Devices;

impl Devices {
    pub fn run(self, _: &Shared) -> Result<Report, Failure> {
        let mut report = Report::default();
        let mut rows = Vec::new();
        for DeviceStatus { device, available, description, .. } in nearfield::devices() {
            let name = device.name();
            let state = if available { "" } else { "not available: " };
            report.line(name, format!("{state}{description}"));
            rows.push(json!({"device": name, "available": available, "description": description}));
        }
        report.key("devices", rows);
        Ok(report)
    }
}
