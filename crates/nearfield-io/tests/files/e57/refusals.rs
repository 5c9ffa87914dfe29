//! Damage, and XML beyond the limits.

use std::fs;

use super::{add_rotated, edited, project};
use crate::scratch::{Cloud, Scratch, assert_fails, cloud};

fn repair_checksum(bytes: &mut [u8], at: usize) {
    let (payload, sum) = bytes[at / 1024 * 1024..][..1024].split_at_mut(1020);
    sum.copy_from_slice(&crc32c::crc32c(payload).to_be_bytes());
}

#[test]
fn bad_xml_is_refused_with_its_cause() {
    let deep = "<a>".repeat(100_000);
    let wide = "<a b=\"\" c=\"\" d=\"\"/>".repeat(1_000_000);
    let cases = [
        ("<e57Root", "<!DOCTYPE a [<!ENTITY b \"c\">]>", "has a document type"),
        ("<data3D", &deep, "nested more than 64 deep"),
        ("<data3D", &wide, "more than 4000000 elements and attributes"),
        ("<data3D", "&b;", "unknown entity"),
        ("<data3D", "<a></b>", "the XML is malformed"),
        ("<data3D", "<a b=\"1\" b=\"2\"/>", "the XML is malformed"),
        ("<data3D", "<a&b/>", "malformed name \"a&b\""),
    ];
    for (place, text, cause) in cases {
        let file = edited(add_rotated, |xml| xml.replacen(place, &format!("{text}{place}"), 1));
        assert_fails(Cloud::read(&file.path), cause);
    }
    let file = edited(add_rotated, |xml| xml.replace("</e57Root>", ""));
    assert_fails(Cloud::read(&file.path), "ends too soon");
}

#[test]
fn counts_are_checked_before_anything_is_allocated() {
    let file = edited(add_rotated, |xml| xml.replace("Count=\"2\"", "Count=\"9000000000\""));
    assert_fails(Cloud::read(&file.path), "9000000000 records, more than the file holds");

    let mut bytes = fs::read(&project(add_rotated).path).unwrap();
    bytes[32..40].copy_from_slice(&(129_u64 << 20).to_le_bytes());
    repair_checksum(&mut bytes, 0);
    let file = Scratch::holding("a.e57", bytes);
    assert_fails(Cloud::read(&file.path), "lie outside the file");
    fs::File::options().write(true).open(&file.path).unwrap().set_len(130 << 20).unwrap();
    assert_fails(Cloud::read(&file.path), "the XML is over 128 MiB");
}

#[test]
fn damage_gives_one_line_even_with_repaired_checksums() {
    let whole = fs::read(&project(add_rotated).path).unwrap();
    let copy = Scratch::named("b.e57");
    for at in 0..whole.len() {
        assert!(cloud("a.e57", &whole[..at]).is_err());
        let mut bytes = whole.clone();
        bytes[at] = b"\0\xff9<"[at % 4];
        assert!(bytes == whole || cloud("a.e57", &bytes).is_err());
        repair_checksum(&mut bytes, at);
        let file = Scratch::holding("a.e57", bytes);
        match Cloud::read(&file.path).and_then(|read| read.write(&copy.path)) {
            Ok(_) => drop(Cloud::read(&copy.path).unwrap()),
            Err(error) => assert_eq!(error.to_string().lines().count(), 1),
        }
    }
}
