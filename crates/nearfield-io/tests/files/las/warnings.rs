//! What a LAS file says beside its points, and other formats would drop without a word.

use nearfield_io::Crs;

use super::{Las, holds, put, record, rewritten};
use crate::scratch::{Cloud, Scratch, cloud};

fn key(id: u16, value: u16) -> Vec<u8> {
    [id, 0, 1, value].map(u16::to_le_bytes).concat()
}

fn with_keys(keys: &[(u16, u16)]) -> Cloud {
    let mut directory = [1, 1, 0, keys.len() as u16].map(u16::to_le_bytes).concat();
    directory.extend(keys.iter().flat_map(|&(id, value)| key(id, value)));
    let vlrs = vec![record(54, "LASF_Projection", 34_735, &directory)];
    cloud("a.las", Las { vlrs, ..Las::random(0, 0, 2) }.bytes()).unwrap()
}

fn lost_in_ply(cloud: &Cloud) -> String {
    cloud.write(&Scratch::named("a.ply").path).unwrap().unwrap()
}

#[test]
fn units_beside_a_code_are_compared_and_reported() {
    let [metres, feet] = [9001, 9003].map(|unit| with_keys(&[(3072, 26_910), (4099, unit)]));
    let crs = |cloud: &Cloud| cloud.metadata.crs.clone().unwrap();
    assert_eq!(crs(&feet).to_string(), "EPSG:26910 with heights in US survey feet");
    assert!(crs(&feet).differs_from(&crs(&metres)));
    assert!(lost_in_ply(&feet).contains("keys that put heights in US survey feet"));
    assert!(!lost_in_ply(&metres).contains("keys"));
    assert!(lost_in_ply(&with_keys(&[(3072, 32_767)])).contains("keys of the coordinate system"));
}

#[test]
fn the_coordinates_tell_whether_a_code_is_in_degrees() {
    for (code, point, id) in
        [(4647, "32500000 5400000 0", 3072), (6318, "-120 45 9", 2048), (25_832, "1 2 3", 3072)]
    {
        let mut read = cloud("a.xyz", point).unwrap();
        read.metadata.crs = Crs::new(&format!("EPSG:{code}"));
        assert!(holds(&rewritten(&read, "a.las"), &key(id, code)), "{code}");
    }
    let is_geographic = |text| Crs::new(text).unwrap().is_geographic();
    assert!(is_geographic("EPSG:4326") && is_geographic("GEOGCS[\"ETRS89\"]"));
    assert!(!is_geographic("EPSG:4647") && !is_geographic(super::WKT));
}

#[test]
fn points_beyond_the_count_of_laz_are_reported() {
    let mut laz = rewritten(&cloud("a.las", Las::random(3, 0, 1000).bytes()).unwrap(), "a.laz");
    assert_eq!(cloud("a.laz", &laz).unwrap().warnings, [""; 0]);
    put(&mut laz, 107, 999_u32.to_le_bytes());
    assert!(cloud("a.laz", laz).unwrap().warnings[0].contains("follow the points that the header"));
}

#[test]
fn a_no_data_mark_and_a_name_that_promises_an_octree_are_reported() {
    let mut las = Las::survey();
    las.vlrs[2][54 + 3] |= 1;
    let read = cloud("a.las", las.bytes()).unwrap();
    assert!(lost_in_ply(&read).contains("the no-data mark of \"width\""));
    assert!(read.write(&Scratch::named("a.copc.laz").path).unwrap().unwrap().contains("plain LAZ"));
}
