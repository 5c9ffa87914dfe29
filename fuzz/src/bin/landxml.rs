#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| nearfield_fuzz::exercise("xml", file, &["ply", "obj"]));
