use nearfield_io::{CloudReader, Column, Kind, kind_of};
use serde_json::{Value, json};

use super::{Model, SQUARE, floats, push};
use crate::scratch::{Scratch, area_vectors, assert_fails, mesh};

#[test]
fn content_decides_the_format() {
    assert_eq!(mesh("a.xyz", Model::triangle().text()).unwrap().vertices, SQUARE);
}

#[test]
fn the_default_scene_is_placed_in_float64() {
    let mut model = Model::triangle();
    let east = 512_345.678;
    let north = 5_412_345.001;
    model.json["scene"] = json!(1);
    push(&mut model.json["scenes"], json!({ "nodes": [1] }));
    model.json["nodes"] = json!([
        { "mesh": 0 },
        { "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, east, north, 0, 1], "children": [2, 3] },
        { "mesh": 0 },
        { "mesh": 0, "translation": [0, 0, 5], "rotation": [0, 0, 1, 1], "scale": [2, 1, 1] },
    ]);
    let read = model.mesh().unwrap();
    assert_eq!(read.faces, [[0, 1, 2], [4, 5, 6]]);
    assert_eq!(read.vertices[..4], SQUARE.map(|[x, y, z]| [east + x, north + y, z]));
    assert_eq!(read.vertices[4..], SQUARE.map(|[x, y, _]| [east - y, north + 2.0 * x, 5.0]));

    let file = Scratch::holding("a.gltf", model.text());
    let mut reader = CloudReader::open(&file.path).unwrap();
    let chunks = std::iter::from_fn(|| reader.read(3).unwrap());
    assert_eq!(chunks.flat_map(|chunk| chunk.points).collect::<Vec<_>>(), read.vertices);
}

#[test]
fn a_mirror_keeps_faces_and_normals_outward() {
    let mut model = Model::triangle();
    let normals = model.accessor(&floats(&[0.0, 0.0, 1.0].repeat(4)), 5126, "VEC3", 4);
    model.primitive()["attributes"]["NORMAL"] = json!(normals);
    model.json["nodes"][0]["scale"] = json!([1, 1, -3]);
    assert_eq!(area_vectors(&model.mesh().unwrap()).next(), Some([0.0, 0.0, -0.5]));
    assert_eq!(*model.cloud().unwrap().column("nz"), Column::F32(vec![-1.0; 4]));
}

#[test]
fn strips_and_fans_need_no_indices() {
    for (mode, faces) in [(5, [[0, 1, 2], [1, 3, 2]]), (6, [[1, 2, 0], [2, 3, 0]])] {
        let mut model = Model::triangle();
        *model.primitive() = json!({ "attributes": { "POSITION": 0 }, "mode": mode });
        assert_eq!(model.mesh().unwrap().faces, faces);
    }
}

#[test]
fn primitives_share_their_vertices_and_the_rest_is_listed() {
    let mut model = Model::triangle();
    let again = model.primitive().clone();
    let points = json!({ "attributes": { "POSITION": 0, "TEXCOORD_0": 0 }, "mode": 0 });
    for primitive in [again, points, json!({ "attributes": { "POSITION": 0 }, "mode": 1 })] {
        push(&mut model.json["meshes"][0]["primitives"], primitive);
    }
    model.json["materials"] = json!([{}, {}]);
    model.json["extensionsRequired"] = json!(["KHR_texture_basisu", "KHR_materials_unlit"]);
    let read = model.mesh().unwrap();
    assert_eq!((read.vertices.len(), read.faces.len()), (4, 2));
    assert_eq!(
        model.cloud().unwrap().unread,
        [
            "the texture coordinates",
            "the lines",
            "the points that belong to no surface",
            "2 materials"
        ]
    );
}

#[test]
fn points_alone_are_a_cloud() {
    let mut model = Model::triangle();
    let colours = model.accessor(&Vec::from_iter(0..16), 5121, "VEC4", 4);
    let attributes = json!({ "POSITION": 0, "COLOR_0": colours, "_UV": 0 });
    *model.primitive() = json!({ "attributes": attributes, "mode": 0 });
    assert_eq!(kind_of(&Scratch::holding("a.gltf", model.text()).path).unwrap(), Kind::Cloud);
    assert_fails(model.mesh(), "no faces");
    let read = model.cloud().unwrap();
    assert_eq!(read.names(), ["red", "green", "blue", "alpha", "UV_0", "UV_1", "UV_2"]);
    assert_eq!(*read.column("green"), Column::U8(vec![1, 5, 9, 13]));

    let plain = json!({ "attributes": { "POSITION": 0 }, "mode": 0 });
    push(&mut model.json["meshes"][0]["primitives"], plain);
    let read = model.cloud().unwrap();
    assert_eq!(read.column("green").number(1), Some(f64::from(5.0f32 / 255.0)));
    assert!(read.column("green").number(4).unwrap().is_nan());
}

#[test]
fn positions_may_be_quantized_strided_and_sparse() {
    let mut model = Model::triangle();
    let shorts = |values: &[i16]| Vec::from_iter(values.iter().flat_map(|it| it.to_le_bytes()));
    let rows = shorts(&[9, 0, 0, 0, 9, 32767, 0, 0, 9, 0, -32768, 0]);
    let positions = model.accessor(&rows, 5122, "VEC3", 3);
    let indices = model.view(&[0]);
    let values = model.view(&shorts(&[0, 0, 32767]));
    model.primitive()["attributes"]["POSITION"] = json!(positions);
    model.json["extensionsRequired"] = json!(["KHR_mesh_quantization"]);
    model.json["bufferViews"][positions]["byteStride"] = json!(8);
    let accessor = &mut model.json["accessors"][positions];
    accessor["byteOffset"] = json!(2);
    accessor["normalized"] = json!(true);
    accessor["sparse"] = json!({
        "count": 1,
        "indices": { "bufferView": indices, "componentType": 5121 },
        "values": { "bufferView": values },
    });
    let expected = [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, -1.0, 0.0]];
    assert_eq!(model.mesh().unwrap().vertices, expected);
    model.json["accessors"][positions]["bufferView"] = Value::Null;
    assert_eq!(model.mesh().unwrap().vertices, [expected[0], [0.0; 3], [0.0; 3]]);
    model.json["accessors"][positions]["count"] = json!(1u64 << 40);
    assert_fails(model.mesh(), "accessors[2]: it has no buffer view to back");
}

#[test]
fn gpu_instances_are_placed_within_their_node() {
    let mut model = Model::triangle();
    model.json["nodes"][0] = json!({
        "mesh": 0,
        "scale": [2, 2, 2],
        "extensions": { "EXT_mesh_gpu_instancing": { "attributes": { "TRANSLATION": 0 } } },
    });
    let read = model.mesh().unwrap();
    assert_eq!((read.faces.len(), read.vertices[15]), (4, [4.0, 4.0, 0.0]));
    assert_eq!(model.cloud().unwrap().chunk.points, read.vertices);
}

#[test]
fn a_pose_that_is_not_applied_gets_a_warning() {
    let mut model = Model::triangle();
    model.json["nodes"][0] = json!({ "mesh": 0, "skin": 0, "weights": [0.5], "scale": [2, 2, 2] });
    let read = model.mesh().unwrap();
    assert_eq!((read.vertices, read.warnings.len()), (SQUARE.to_vec(), 2));
}

#[test]
fn nodes_nest_to_any_depth() {
    let mut model = Model::triangle();
    let links = (1..=50_000).map(|next| json!({ "children": [next], "translation": [1, 0, 0] }));
    model.json["nodes"] = links.chain([json!({ "mesh": 0 })]).collect();
    model.json["scenes"] = Value::Null;
    assert_eq!(model.mesh().unwrap().vertices[0], [50_000.0, 0.0, 0.0]);
}

#[test]
fn each_placed_node_is_a_part_if_any_has_a_name() {
    let mut model = Model::triangle();
    model.json["scenes"][0]["nodes"] = json!([0, 3]);
    model.json["nodes"] =
        json!([{ "children": [1, 2] }, { "mesh": 0 }, { "mesh": 0 }, { "mesh": 0 }]);
    assert!(model.mesh().unwrap().parts.list.is_empty());
    assert_eq!(model.cloud().unwrap().unread, ["the division into nodes"]);
    model.json["nodes"][0]["name"] = json!("frame");
    model.json["nodes"][2]["name"] = json!("bolt");
    assert_eq!(crate::parts::names(&model.mesh().unwrap()), ["frame", "bolt", "node 3"]);
    model.json["meshes"][0]["name"] = json!("plate");
    let read = model.mesh().unwrap();
    assert_eq!(crate::parts::names(&read), ["plate", "bolt", "plate"]);
    assert_eq!(read.parts.face_part, [0, 1, 2]);
}
