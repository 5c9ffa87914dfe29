//! `nearfield devices`.

use nearfield::DeviceStatus;
use serde_json::json;

use crate::report::Report;

pub fn run() -> Report {
    let devices = nearfield::devices();
    let row = |status: &DeviceStatus| json!({"device": status.device.name(), "available": status.available, "description": status.description});
    let mut report =
        Report::new(json!({"devices": devices.iter().map(row).collect::<Vec<_>>()}), Vec::new());
    for DeviceStatus { device, available, description, .. } in devices {
        let state = if available { "" } else { "not available: " };
        report.line(device.name(), format!("{state}{description}"));
    }
    report
}
