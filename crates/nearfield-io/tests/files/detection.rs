use std::io;

use nearfield_io::{CloudReader, CloudWriter, Error, ErrorKind, Kind, kind_of};

use crate::scratch::{Scratch, assert_fails, cloud, mesh};
use crate::{obj, ply, stl};

#[test]
fn content_decides_the_format() {
    let obj = format!("{}f 1 2 3\n", obj::TRIANGLE);
    for name in ["a.PLY", "a.stl", "a.obj", "a.xyz", "a"] {
        for file in [
            ply::ascii_square("3 0 1 2").as_bytes(),
            &stl::binary(b"", 1),
            stl::ASCII.as_bytes(),
            obj.as_bytes(),
        ] {
            assert_eq!(kind_of(&Scratch::holding(name, file).path).unwrap(), Kind::Mesh);
            assert_eq!(mesh(name, file).unwrap().faces, [[0, 1, 2]]);
        }
        for file in ["x,y,z\n0,0,0\n1,0,0\n0,1,0\n", obj::TRIANGLE] {
            assert_eq!(kind_of(&Scratch::holding(name, file).path).unwrap(), Kind::Cloud);
            assert_eq!(cloud(name, file).unwrap().chunk.points.len(), 3);
            assert_fails(mesh(name, file), "no faces");
        }
        assert_fails(cloud(name, ""), "the file is empty");
    }
}

#[test]
fn other_formats_are_refused_by_name() {
    let iges = format!("{:72}S      1\n1,2,3\n", "A part");
    for (file, expected) in [
        (&*iges, "IGES is not read; export STEP"),
        ("; FBX 7.4.0 project file\n", "FBX is not read"),
        ("AC1032\0\0\0", "DWG is not read"),
        ("{\n\"points\": [1, 2, 3]}", "JSON other than glTF"),
        ("\x01\0\x02", "binary"),
    ] {
        assert_eq!(cloud("a.dat", file).unwrap_err().kind(), ErrorKind::Unsupported);
        assert_fails(cloud("a.dat", file), expected);
    }
}

#[test]
fn a_missing_file_gets_one_line() {
    let missing = Scratch::named("a.ply");
    assert_eq!(kind_of(&missing.path).unwrap_err().kind(), ErrorKind::Os(io::ErrorKind::NotFound));
    let folder = missing.path.parent().unwrap();
    assert_eq!(kind_of(folder).unwrap_err().kind(), ErrorKind::Os(io::ErrorKind::IsADirectory));
    assert_eq!(kind_of(&folder.join("two\nlines")).unwrap_err().to_string().lines().count(), 1);
}

const _: () = {
    const fn assert_send<T: Send>() {}
    assert_send::<(CloudReader, CloudWriter, Error)>();
};

#[test]
fn the_formats_of_cad_programs_are_refused_by_name() {
    const OLE: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0";
    for (name, file, program) in [
        ("a.SLDPRT", &b"\x12\x34\0\0\0\x04"[..], "SolidWorks"),
        ("a.ipt", OLE, "Inventor"),
        ("a.rvt", OLE, "Revit"),
        ("a.f3d", b"PK\x03\x04\0\0", "Fusion"),
        ("a.sat", b"700 0 1 0\n1 2 3 4\n", "ACIS"),
        ("a", b"V5_CFV2\0", "CATIA"),
        ("a", b"**ABCDEFGHIJKLMNOPQRSTUVWXYZabc\n1 2 3\n", "Parasolid"),
        ("a", b"Version 9.5 JT  \n\0", "JT"),
        ("a", b"3D Geometry File Format       70\0", "Rhino"),
        ("a.prt.3", b"#UGC:2 PART 1\n#END\n", "Creo"),
    ] {
        assert_fails(mesh(name, file), &format!("{program} is not read; export STEP"));
    }
    assert_eq!(cloud("a.par", "1 2 3\n4 5 6\n").unwrap().chunk.points.len(), 2);
}
