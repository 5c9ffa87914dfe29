//! Bad files, and the limits.

use super::elements::{house, zipped};
use super::*;
use crate::parts::{chosen, names};
use crate::scratch::{assert_fails, mesh};

#[test]
fn an_element_that_fails_is_named_until_it_is_left_out() {
    let bow = "[ArbitraryClosedProfileDef(.AREA.,$,[Polyline((<0,0>,<3,3>,<3,0>,<0,1>,<0,0>))])]";
    let flat = "[ExtrudedAreaSolid([CircleProfileDef(.AREA.,$,$,1)],$,{0,0,0},1)]";
    for (item, cause) in [
        ("[SectionedSpine($,(),())]", "(IfcSectionedSpine) is of a type that is not read"),
        ("#77", "refers to #77, which is not in the file"),
        ("[Sphere($,1.2.3)]", "cannot be parsed"),
        (flat, "has no length"),
        (&extruded(bow, 1.0), "has a profile that crosses itself"),
    ] {
        let records =
            product(1, "Wall", "$", &block("0,0,0", "1,1,1")) + &product(2, "Beam", "$", item);
        let file = Scratch::holding("a.ifc", file(METRES, &records));
        for expected in ["line ", cause, "IfcBeam \"n2\" (GUID g2) cannot be tessellated"] {
            assert_fails(chosen(&file, &[], &[]), expected);
        }
        assert_eq!(names(&chosen(&file, &[], &["g2"]).unwrap()), ["n1"]);
    }
}

#[test]
fn a_corrupt_record_is_given_with_its_line() {
    for (from, to, expected) in [
        ("#5=IFCSTAIR", "#1=IFCWALL();#5=IFCSTAIR", "line 3: #1 is defined twice"),
        ("#4=IFC", "4=IFC", "line 6: a record must start with #"),
        ("IFCSTAIR('g5',", "IFCSTAIR(('g5',", "line 7: the brackets"),
        ("#1,#2);", "#1,#222);", "line 9: #7 (IfcRelVoidsElement) refers to #222"),
        ("'g5'", &format!("{}{}", "(".repeat(99), ")".repeat(99)), "line 7: brackets are nested"),
        ("ISO-10303-21;HEADER", "HEADER", "line 1: an IFC file starts with"),
    ] {
        assert_fails(read(&house().replace(from, to), None), expected);
    }
}

#[test]
fn a_misspelt_type_is_refused_or_named_or_changes_nothing() {
    let text = house();
    let clean = read(&text, None).unwrap();
    for (start, _) in text.match_indices("=IFC") {
        let end = start + text[start..].find('(').unwrap();
        for at in [start + 2, end - 1] {
            let damaged = format!("{}Q{}", &text[..at], &text[at + 1..]);
            let kind = &damaged[start + 1..end];
            let message = match read(&damaged, None) {
                Ok(found)
                    if (&found.vertices, &found.parts.list)
                        == (&clean.vertices, &clean.parts.list) =>
                {
                    continue;
                }
                Ok(found) => found.warnings.concat(),
                Err(error) => error.to_string(),
            };
            assert!(message.contains(kind) || message.contains(": line "), "{kind}: {message}");
        }
    }
    let damaged = text.replace("RELVOIDS", "RELVOIXS");
    assert_fails(read(&damaged, None), "line 9: #7 (IFCRELVOIXSELEMENT) relates elements");
    assert_fails(read(&text.replace("OPENING", "OPENINX"), None), "is used as an opening");
}

#[test]
fn an_opening_without_a_host_and_a_missing_unit_are_named() {
    for (from, to, expected) in [
        ("#7=IFCRELVOIDSELEMENT('g7',$,$,$,#1,#2);", "", "IfcOpeningStandardCase \"n2\" (GUID g2)"),
        (".LENGTHUNIT.", ".LENGTHUNIX.", "declares no unit of length"),
    ] {
        let warnings = read(&house().replace(from, to), None).unwrap().warnings;
        assert!(matches!(&warnings[..], [only] if only.contains(expected)), "{warnings:?}");
    }
}

#[test]
fn a_cut_file_is_refused_and_a_changed_byte_does_no_harm() {
    let text = house();
    for length in (60..text.len() - 3).step_by(7) {
        assert_fails(read(&text[..length], None), "the file is cut short");
    }
    for (at, byte) in (0..text.len()).zip(b"9'(\0#-".iter().cycle()) {
        let mut damaged = text.clone().into_bytes();
        damaged[at] = *byte;
        if let Err(error) = mesh("a.ifc", damaged) {
            let message = error.to_string();
            assert!(message.lines().count() == 1 && !message.contains("internal"), "{message}");
        }
    }
}

#[test]
fn cycles_and_endless_instances_are_refused() {
    let cube = block("0,0,0", "1,1,1");
    let mapped = |id: u32, items: &str| {
        let source = format!("[RepresentationMap({},{})]", at("0,0,0"), body(items));
        format!(
            "#{id}=IFCMAPPEDITEM({source},[CartesianTransformationOperator3D($,$,<0,0,0>,$,$)]);"
        )
    };
    let tenfold = (2..20).map(|id| mapped(id, &vec![format!("#{}", id + 1); 10].join(",")));
    let profile = extruded("[ArbitraryClosedProfileDef(.AREA.,$,#2)]", 1.0);
    let walls: String = (30..50).map(|id| product(id, "Wall", "$", "#15")).collect();
    let tenfold = tenfold.collect::<String>() + &mapped(20, &cube);
    for (place, item, records, expected) in [
        ("$", "#20", walls + &tenfold, "the model places over"),
        ("$", "#2", tenfold.clone(), "or 200000 solids"),
        ("$", "#2", mapped(2, "#2"), "is part of itself"),
        ("$", "#2", format!("#2=IFCBOOLEANRESULT(.UNION.,#2,{cube});"), "is part of itself"),
        ("$", &profile, "#2=IFCTRIMMEDCURVE(#2,(0.),(1.),.T.,$);".into(), "is part of itself"),
        ("#2", &cube, "#2=IFCLOCALPLACEMENT(#2,$);".into(), "form a cycle"),
        ("$", &cube, "#2=IFCRELAGGREGATES($,$,$,$,#1,(#1));".into(), "is a part of itself"),
    ] {
        assert_fails(
            read(&file(METRES, &(product(1, "Wall", place, item) + &records)), None),
            expected,
        );
    }
}

#[test]
fn bad_archives_and_xml_are_refused() {
    let text = house();
    let one = zipped(&[("a.ifc", text.as_bytes())]);
    for (archive, expected) in [
        (one[..one.len() / 2].to_vec(), "cut short or damaged"),
        (zipped(&[("a.ifc", text.as_bytes()), ("b.ifc", text.as_bytes())]), "2 IFC files"),
        (zipped(&[("a.ifc", &vec![b' '; 4 << 20])]), "times its size"),
        (zipped(&[("a.ifcxml", b"<?xml version='1.0'?>")]), "ifcXML is not read"),
    ] {
        assert_fails(mesh("a.ifczip", archive), expected);
    }
    assert_fails(mesh("a.ifcxml", "<?xml version='1.0'?><ifcXML/>"), "ifcXML is not read");
}
