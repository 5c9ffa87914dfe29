use std::fs;

use nearfield_io::{ErrorKind, read_mesh};
use serde_json::{Value, json};

use super::{Model, SQUARE};
use crate::scratch::{Scratch, assert_fails, mesh};

#[test]
fn compression_and_old_versions_are_refused_by_name() {
    for (key, value, expected) in [
        ("extensionsRequired", json!(["KHR_draco_mesh_compression"]), "Draco compression"),
        ("extensionsRequired", json!(["EXT_meshopt_compression"]), "meshopt compression"),
        ("extensionsRequired", json!(["ACME_solids"]), "the extension \"ACME_solids\""),
        ("asset", json!({ "version": "1.0" }), "glTF 1.0 is not read"),
    ] {
        let mut model = Model::triangle();
        model.json[key] = value;
        assert_eq!(model.mesh().unwrap_err().kind(), ErrorKind::Unsupported);
        assert_fails(model.mesh(), expected);
        assert_fails(model.cloud(), "export an uncompressed mesh");
    }
    assert_fails(mesh("a.glb", b"glTF\x01\0\0\0\x0c\0\0\0"), "glTF 1.0 is not read");

    let mut model = Model::triangle();
    model.primitive()["extensions"] = json!({ "KHR_draco_mesh_compression": {} });
    assert_eq!(model.mesh().unwrap().vertices, SQUARE);
    model.json["accessors"][0]["bufferView"] = Value::Null;
    assert_fails(model.mesh(), "Draco compression");
}

#[test]
fn faults_name_their_place() {
    for (pointer, value, expected) in [
        ("/accessors/0/count", json!(1u64 << 62), "accessors[0]: 4611686018427387904 rows"),
        ("/accessors/0/count", json!(-1), "accessors[0]: count is not a whole number"),
        ("/accessors/0/count", json!(2), "primitives[0]: a face uses vertex 2, but there are 2"),
        ("/accessors/0/type", json!("VEC2"), "\"VEC2\" does not suit POSITION"),
        ("/accessors/1/count", json!(2), "2 corners make no whole triangles"),
        ("/accessors/1/componentType", json!(5120), "not unsigned integers"),
        ("/bufferViews/0/byteLength", json!(99), "bufferViews[0]: 99 bytes from byte 0"),
        ("/buffers/0/byteLength", json!(99), "buffers[0]: it is cut short"),
        ("/nodes/0/mesh", json!(7), "meshes[7] is used, but there are 1"),
        ("/nodes/0", json!({ "children": [0] }), "nodes[0]: it is its own ancestor"),
        ("/nodes/0", json!({ "mesh": 0, "scale": [1] }), "scale is not a list of 3 numbers"),
        ("/nodes/0", json!({}), "neither triangles nor points"),
        ("/nodes", json!([{ "children": [1, 1] }, { "mesh": 0 }]), "two parents"),
    ] {
        let mut model = Model::triangle();
        *model.json.pointer_mut(pointer).unwrap() = value;
        assert_fails(model.mesh(), expected);
    }
    let mut model = Model::triangle();
    model.buffer[..4].copy_from_slice(&f32::NAN.to_le_bytes());
    assert_fails(model.mesh(), "a face uses vertex 0, which is not finite");
    assert_fails(mesh("a.gltf", &model.text()[..90]), "line 1: the JSON is cut short");
    assert_fails(mesh("a.gltf", format!("{{\"asset\":{}", "[".repeat(9999))), "recursion limit");
}

#[test]
fn a_small_file_cannot_ask_for_a_huge_scene() {
    let mut model = Model::triangle();
    let rows = model.accessor(&[0; 90_000], 5121, "VEC3", 30_000);
    model.primitive()["attributes"]["POSITION"] = json!(rows);
    model.json["nodes"][0]["extensions"] =
        json!({ "EXT_mesh_gpu_instancing": { "attributes": { "TRANSLATION": rows } } });
    assert_fails(model.mesh(), "the scene has 900000000 vertices");
    assert_fails(model.cloud(), "the limit for a file of this size");
}

#[test]
fn a_small_file_cannot_ask_for_endless_checking() {
    let mut model = Model::triangle();
    let indices = model.view(&Vec::from_iter((0..30_000u16).flat_map(u16::to_le_bytes)));
    model.json["accessors"][1] = json!({
        "componentType": 5121, "type": "SCALAR", "count": 30_000,
        "sparse": {
            "count": 30_000,
            "indices": { "bufferView": indices, "componentType": 5123 },
            "values": { "bufferView": indices },
        },
    });
    model.json["meshes"][0]["primitives"] = json!(vec![model.primitive().clone(); 1000]);
    assert_fails(model.cloud(), "accessors[1].sparse: a file of this size may use at most");
}

#[test]
fn buffers_are_read_only_inside_the_folder() {
    let model = Model::triangle();
    let outside = Scratch::holding("out.bin", &model.buffer);
    let folder = outside.path.with_file_name("model");
    fs::create_dir_all(folder.join("data")).unwrap();
    fs::write(folder.join("data/a b.bin"), &model.buffer).unwrap();
    let read = |uri: &str| {
        fs::write(folder.join("a.gltf"), model.text_with_uri(uri)).unwrap();
        read_mesh(&folder.join("a.gltf"))
    };
    for uri in ["data/a%20b.bin", "./data\\a b.bin"] {
        assert_eq!(read(uri).unwrap().vertices, SQUARE);
    }
    let absolute = outside.path.to_str().unwrap();
    for uri in
        ["../out.bin", "%2e%2e%2fout.bin", "..\\out.bin", absolute, &format!("file://{absolute}")]
    {
        assert_fails(read(uri), "is outside the folder");
    }
    assert_fails(read("data"), "is not a regular file");
    assert_fails(read("gone.bin"), "buffers[0]: \"gone.bin\" cannot be read");
    assert_fails(read("data:;base64,?"), "not valid base64");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside.path, folder.join("link.bin")).unwrap();
        assert_fails(read("link.bin"), "is outside the folder");
    }
}
