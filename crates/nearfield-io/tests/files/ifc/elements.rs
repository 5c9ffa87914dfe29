//! Elements: their labels, units, places and openings, and the choice among them.

use std::io::{Cursor, Write};

use nearfield_core::runtime::threads::Threads;
use zip::write::SimpleFileOptions;

use super::*;
use crate::parts::{chosen, names};
use crate::scratch::{assert_fails, mesh};

/// On a storey, a wall of 4 x 0.2 x 3 with an opening of 1 x 1, a space, and a stair with a flight.
pub(super) fn house() -> String {
    let shifted = format!("[LocalPlacement($,{})]", at("1,0,1"));
    let products = [
        product(1, "WallStandardCase", "$", &block("0,0,0", "4,0.2,3")),
        product(2, "OpeningStandardCase", &shifted, &block("0,0,0", "1,0.2,1")),
        product(3, "Space", "$", &block("0,0.2,0", "4,4,3")),
        product(4, "StairFlight", "$", &block("1,1,0", "1,1,1")),
    ];
    let relations = "#5=IFCSTAIR('g5',$,$,$,$,$,$);\n#6=IFCBUILDINGSTOREY('g6',$,'Upper',$,$,$,$);\n\
        #7=IFCRELVOIDSELEMENT('g7',$,$,$,#1,#2);\n#8=IFCRELAGGREGATES('g8',$,$,$,#5,(#4));\n\
        #9=IFCRELAGGREGATES('g9',$,$,$,#6,(#3));\n\
        #10=IFCRELCONTAINEDINSPATIALSTRUCTURE('g10',$,$,$,(#1),#6);\n\
        #11=IFCRELCONTAINEDINSPATIALSTRUCTURE('g11',$,$,$,(#5),#3);";
    file(METRES, &(products.concat() + relations))
}

pub(super) fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn each_element_has_its_labels() {
    let read = read(&house(), None).unwrap();
    let labels =
        read.parts.list.iter().map(|it| [&it.kind, &it.guid, &it.storey].map(Option::as_deref));
    let expected = [["IfcWallStandardCase", "g1", "Upper"], ["IfcStairFlight", "g4", "Upper"]];
    assert_eq!(labels.collect::<Vec<_>>(), expected.map(|it| it.map(Some)));
    assert!(read.parts.are_bodies && read.warnings.is_empty());
    assert_volume(Ok(read), 2.2 + 1.0, 1e-12);
}

#[test]
fn supertypes_choose_and_openings_and_spaces_come_on_request() {
    let file = Scratch::holding("a.ifc", house());
    for (parts, skipped, expected) in [
        (&["ifcwall"][..], &[][..], &["n1"][..]),
        (&["IfcBuildingElement"], &["g1"], &["n4"]),
        (&["IfcBuiltElement"], &["IfcWall"], &["n4"]),
        (&["IfcElement", "Upper", "*"], &[], &["n1", "n4"]),
        (&["IfcSpace", "IfcOpeningElement"], &[], &["n2", "n3"]),
        (&["g3"], &[], &["n3"]),
    ] {
        assert_eq!(names(&chosen(&file, parts, skipped).unwrap()), expected);
    }
    assert_volume(chosen(&file, &["n1"], &["IfcOpeningElement"]), 2.2, 1e-12);
    assert_fails(chosen(&file, &["IfcDoor"], &[]), "IfcDoor");
}

#[test]
fn an_opening_goes_through_the_layers_of_its_host() {
    let records = [
        product(1, "BuildingElementPart", "$", &block("0,0,0", "4,0.1,3")),
        product(2, "BuildingElementPart", "$", &block("0,0.1,0", "4,0.1,3")),
        // Rounding has left it 0.02 mm short, which must leave no skin.
        product(3, "OpeningElement", "$", &block("1,0.00002,1", "1,0.19996,1")),
        "#4=IFCWALL('g4',$,$,$,$,$,$);#5=IFCRELVOIDSELEMENT('g5',$,$,$,#4,#3);\
         #6=IFCRELAGGREGATES('g6',$,$,$,#4,(#1,#2));"
            .into(),
    ];
    assert_volume(read(&file(METRES, &records.concat()), None), 2.2, 1e-12);
}

#[test]
fn an_unknown_product_is_read_and_a_bad_property_is_not() {
    let property = "#2=IFCPROPERTYSINGLEVALUE('U',$,IFCREAL(-1.#IND),$);";
    let records = product(1, "Novelty", "$", &block("0,0,0", "1,1,1")) + property;
    let read = read(&file(METRES, &records), None).unwrap();
    assert_eq!(read.parts.list[0].kind.as_deref(), Some("IFCNOVELTY"));
}

#[test]
fn any_unit_gives_metres() {
    let foot = format!(
        "[ConversionBasedUnit($,.LENGTHUNIT.,'foot',[MeasureWithUnit(IFCLENGTHMEASURE(0.3048),{METRES})])]"
    );
    for (unit, metres) in
        [(&*foot, 0.3048), ("[SiUnit(*,.LENGTHUNIT.,.MILLI.,.METRE.)]", 1e-3), ("", 1.0)]
    {
        let read = read(&file(unit, &product(1, "Wall", "$", &block("0,0,0", "1,2,3"))), None);
        assert_volume(read, 6.0 * f64::powi(metres, 3), 1e-12);
    }
}

#[test]
fn placements_nest_and_keep_float64_on_a_map() {
    let site = "[LocalPlacement($,[Axis2Placement3D(<500000.0001,5400000.0002,300>,$,{0,1,0})])]";
    let place = format!("[LocalPlacement({site},{})]", at("1,0,0"));
    let map = "#2=IFCMAPCONVERSION($,$,1000.,2000.,0.,1.,0.,$);";
    let read =
        read(&file(METRES, &(product(1, "Wall", &place, &block("0,0,0", "4,1,3")) + map)), None)
            .unwrap();
    let expected =
        [[499_999.000_1, 5_400_001.000_2, 300.0], [500_000.000_1, 5_400_005.000_2, 303.0]];
    for (found, expected) in bounds(&read).as_flattened().iter().zip(expected.as_flattened()) {
        assert!((found - expected).abs() < 2e-9, "{found} is not {expected}");
    }
    assert!(read.warnings[0].contains("IfcMapConversion (origin at 1000.000, 2000.000"));
}

#[test]
fn an_element_stands_where_the_axes_of_its_grid_cross() {
    let grid = format!(
        "#2=IFCGRIDAXIS('A',[Polyline((<0,2>,<9,2>))],.T.);#3=IFCGRIDAXIS('1',[Polyline((<5,0>,<5,9>))],.T.);\
         #4=IFCGRID('g4',$,$,$,$,[LocalPlacement($,{})],$,(#2),(#3),$);",
        at("0,0,10")
    );
    let place = "[GridPlacement([VirtualGridIntersection((#2,#3),(0.,0.))],$)]";
    let read =
        read(&file(METRES, &(product(1, "Column", place, &block("0,0,0", "1,1,1")) + &grid)), None);
    assert_eq!(bounds(&read.unwrap())[0], [5.0, 2.0, 10.0]);
}

#[test]
fn a_mapped_item_may_mirror_and_stretch() {
    let source = format!("[RepresentationMap({},{})]", at("0,0,0"), body(&block("1,1,1", "1,1,1")));
    let operator =
        "[CartesianTransformationOperator3DnonUniform({1,0,0},{0,-1,0},<10,0,0>,2.,$,3.,4.)]";
    let read = wall(&format!("[MappedItem({source},{operator})]"), None).unwrap();
    assert_eq!(bounds(&read), [[12.0, -6.0, 4.0], [14.0, -3.0, 8.0]]);
    assert_eq!(volume(&read), 24.0);
}

#[test]
fn an_element_that_is_cut_away_is_named() {
    let text = house().replace("4,0.2,3", "1,0.2,1").replace("1,0,1", "0,0,0");
    let read = read(&text, None).unwrap();
    assert_eq!(names(&read), ["n4"]);
    assert!(read.warnings[0].contains("\"n1\" (GUID g1) has no surface"), "{:?}", read.warnings);
}

#[test]
fn a_file_gives_the_same_however_it_is_saved() {
    let text = house().replace("'n1'", r"'T\X2\00FC\X0\r ''1''; \X\E4'");
    let clean = read(&text, None).unwrap();
    assert_eq!(names(&clean)[0], "Tür '1'; ä");
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, content) in [
        ("a.ifc", format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes()),
        ("A.IFC", text.replace("=IFC", " = /* it's; */ ifc").replace("IFC4", "IFC2X3").into()),
        ("a.stp", text.replace("IFC4", "IFC4X3_ADD2").replace(r"\X\E4", "ä").into()),
        ("a.ifc", utf16),
        ("a.ifczip", zipped(&[("logo.png", b"png"), ("b/A.IFC", text.as_bytes())])),
    ] {
        let read = mesh(name, content).unwrap();
        assert!(read.vertices == clean.vertices && read.parts == clean.parts, "{name}");
    }
}

#[test]
fn the_threads_do_not_change_the_mesh() {
    let ball = format!("#500=IFCSPHERE({},1.);", at("0,0,0"));
    let cut = |id| {
        let cutter = block(&format!("0.{id},0,0"), "1,1,1");
        product(id, "Wall", "$", &format!("[BooleanResult(.DIFFERENCE.,#500,{cutter})]"))
    };
    let text = file(METRES, &((1..7).map(cut).collect::<String>() + &ball));
    let [one, four] = [1, 4].map(|count| {
        Threads(std::num::NonZeroUsize::new(count)).run(|| read(&text, Some(0.1)).unwrap()).unwrap()
    });
    assert!(one.vertices == four.vertices && one.faces == four.faces);
}
