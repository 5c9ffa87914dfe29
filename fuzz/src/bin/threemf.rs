#![no_main]

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

const RELATIONSHIPS: &[u8] = b"<Relationships><Relationship Target='/3D/3dmodel.model' \
    Type='http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel'/></Relationships>";
const MEMBERS: [&str; 4] =
    ["_rels/.rels", "3D/3dmodel.model", "Metadata/model_settings.config", "3D/other.model"];

/// Nearly every mutation of an archive stops at a checksum. So any other input is taken for the
/// XML of the members, with a zero byte between them.
fn packed(file: &[u8]) -> Vec<u8> {
    if file.starts_with(b"PK") {
        return file.to_vec();
    }
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let texts = [RELATIONSHIPS].into_iter().chain(file.split(|&byte| byte == 0));
    for (name, text) in MEMBERS.into_iter().zip(texts) {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(text).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| nearfield_fuzz::exercise(
    "3mf",
    &packed(file),
    &["ply", "obj", "glb"]
));
