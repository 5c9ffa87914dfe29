#![no_main]

use std::sync::LazyLock;

const PAGE: usize = 1024;
const PAYLOAD: usize = PAGE - 4;

/// The CRC-32C remainder of each byte.
static REMAINDERS: LazyLock<[u32; 256]> = LazyLock::new(|| {
    let step = |sum: u32, _| (sum >> 1) ^ ((sum & 1) * 0x82f6_3b78);
    std::array::from_fn(|byte| (0..8).fold(byte as u32, step))
});

/// Otherwise nearly every mutation would stop at the checksum of its page.
fn with_repaired_checksums(file: &[u8]) -> Vec<u8> {
    let mut file = file.to_vec();
    let remainders = &*REMAINDERS;
    for page in file.as_chunks_mut::<PAGE>().0 {
        let step = |sum: u32, &byte: &u8| (sum >> 8) ^ remainders[usize::from(sum as u8 ^ byte)];
        let sum = !page[..PAYLOAD].iter().fold(!0, step);
        page[PAYLOAD..].copy_from_slice(&sum.to_be_bytes());
    }
    file
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| nearfield_fuzz::exercise(
    "e57",
    &with_repaired_checksums(file),
    &["e57", "ply", "las"]
));
