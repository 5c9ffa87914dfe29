//! Each kind of shape has its true volume, and keeps to the error that is asked for.

use std::f64::consts::{PI, TAU};

use super::*;

const ORIGIN: &str = "[Axis2Placement3D(<0,0,0>,$,$)]";

fn outline(curve: &str) -> String {
    format!("[ArbitraryClosedProfileDef(.AREA.,$,{curve})]")
}

fn circle(centre: &str, radius: f64) -> String {
    format!("[Circle({},{radius:?})]", at(centre))
}

fn arc(radius: f64, from: f64, to: f64) -> String {
    let [from, to] = [from, to].map(|angle| format!("(IFCPARAMETERVALUE({angle:?}))"));
    format!("[TrimmedCurve({},{from},{to},.T.,.PARAMETER.)]", circle("0,0,0", radius))
}

fn chain(curves: &[&str]) -> String {
    let segments =
        curves.iter().map(|it| format!("[CompositeCurveSegment(.CONTINUOUS.,.T.,{it})]"));
    format!("[CompositeCurve(({}),.F.)]", segments.collect::<Vec<_>>().join(","))
}

/// A profile turned about the y axis.
fn revolved(profile: &str, angle: f64) -> String {
    format!("[RevolvedAreaSolid({profile},$,[Axis1Placement(<0,0,0>,{{0,1,0}})],{angle:?})]")
}

/// A B-rep of height 2 between two unit circles, whose side lies on `surface`.
fn drum(surface: &str, tessellation: f64) -> Result<Mesh, Error> {
    let rim = |id: u32, z: u32| {
        let (vertex, circle) =
            (format!("[VertexPoint(<1,0,{z}>)]"), circle(&format!("0,0,{z}"), 1.0));
        format!(
            "#{id}=IFCEDGELOOP(([OrientedEdge(*,*,[EdgeCurve({vertex},{vertex},{circle},.T.)],.T.)]));"
        )
    };
    let faces = format!(
        "[AdvancedFace(([FaceBound(#2,.T.)],[FaceBound(#3,.F.)]),{surface},.T.)],\
         [AdvancedFace(([FaceBound(#2,.F.)]),[Plane({ORIGIN})],.F.)],\
         [AdvancedFace(([FaceBound(#3,.T.)]),[Plane({})],.T.)]",
        at("0,0,2")
    );
    let solid = product(1, "Column", "$", &format!("[AdvancedBrep([ClosedShell(({faces}))])]"));
    read(&file(METRES, &(solid + &rim(2, 0) + &rim(3, 2))), Some(tessellation))
}

#[test]
fn profiles() {
    let fillet = 1.0 - PI / 4.0;
    let indexed = "[IndexedPolyCurve([CartesianPointList2D(((1,0),(0,1),(-1,0)))],\
                   (IFCARCINDEX((1,2,3)),IFCLINEINDEX((3,1))),$)]";
    let parabola = "[BSplineCurveWithKnots(2,(<0,0>,<1,2>,<2,0>),$,.F.,.F.,(3,3),(0.,1.),$)]";
    let square = "[Polyline((<0,0>,<4,0>,<4,4>,<0,4>,<0,0>))]";
    let holed =
        |hole: String| format!("[ArbitraryProfileDefWithVoids(.AREA.,$,{square},({hole}))]");
    for (profile, area) in [
        ("[RectangleHollowProfileDef(.AREA.,$,$,4,6,1,$,$)]".into(), 16.0),
        ("[RoundedRectangleProfileDef(.AREA.,$,$,4,6,1)]".into(), 24.0 - 4.0 * fillet),
        ("[CircleHollowProfileDef(.AREA.,$,$,2,1)]".into(), 3.0 * PI),
        ("[EllipseProfileDef(.AREA.,$,$,2,1)]".into(), 2.0 * PI),
        ("[TrapeziumProfileDef(.AREA.,$,$,4,2,1,0.5)]".into(), 3.0),
        ("[IShapeProfileDef(.AREA.,$,$,6,10,1,1,1)]".into(), 20.0 + 4.0 * fillet),
        ("[AsymmetricIShapeProfileDef(.AREA.,$,$,6,10,1,1,$,4,2,$,$)]".into(), 21.0),
        ("[LShapeProfileDef(.AREA.,$,$,6,4,1,1,$,$)]".into(), 9.0 + fillet),
        ("[TShapeProfileDef(.AREA.,$,$,6,4,1,1,$,$,$,$,$)]".into(), 9.0),
        ("[UShapeProfileDef(.AREA.,$,$,6,4,1,1,$,$,$)]".into(), 12.0),
        ("[CShapeProfileDef(.AREA.,$,$,6,4,1,2,$)]".into(), 14.0),
        ("[ZShapeProfileDef(.AREA.,$,$,6,4,1,1,$,$)]".into(), 12.0),
        ("[CenterLineProfileDef(.AREA.,$,[Polyline((<0,0>,<4,0>,<4,4>))],1)]".into(), 8.0),
        (outline(indexed), PI / 2.0),
        (outline(&chain(&[parabola, "[Polyline((<2,0>,<0,0>))]"])), 4.0 / 3.0),
        (holed(circle("2,2,0", 1.0)), 16.0 - PI),
        (holed(circle("4,2,0", 1.0)), 16.0 - PI / 2.0),
    ] {
        assert_volume(wall(&extruded(&profile, 2.0), Some(1e-4)), 2.0 * area, 3e-4);
    }
}

#[test]
fn solids() {
    let square = |size: u32| format!("[RectangleProfileDef(.AREA.,$,$,{size},{size})]");
    let cube = block("0,0,0", "2,2,2");
    let boolean =
        |operator: &str, other: &str| format!("[BooleanResult(.{operator}.,{cube},{other})]");
    let level = format!("[Plane({})]", at("0,0,0.5"));
    let strip = "[Polyline((<0,0>,<1,0>,<1,2>,<0,2>,<0,0>))]";
    let corners = "[CartesianPointList3D(((0,0,0),(1,0,0),(0,1,0),(0,0,1)))]";
    let bend = "[Polyline((<0,0,0>,<4,0,0>,<4,4,0>))]";
    for (item, expected) in [
        (format!("[ExtrudedAreaSolidTapered({},$,{{0,0,1}},3,{})]", square(2), square(1)), 7.0),
        (format!("[RectangularPyramid({ORIGIN},2,3,4)]"), 8.0),
        (format!("[RightCircularCone({ORIGIN},3,1)]"), PI),
        (format!("[SweptDiskSolid({},0.5,0.25,$,$)]", arc(2.0, 0.0, PI)), 0.375 * PI * PI),
        (format!("[FixedReferenceSweptAreaSolid({},$,{bend},$,$,{{0,0,1}})]", square(1)), 8.0),
        // Exporters mean the whole of a chain by its share, or by its length.
        (
            format!("[SurfaceCurveSweptAreaSolid({},$,{bend},0.,1.,[Plane({ORIGIN})])]", square(1)),
            8.0,
        ),
        (format!("[SweptDiskSolid({bend},0.5,$,0.,1.5)]"), 1.5 * PI),
        (boolean("UNION", &block("1,1,1", "2,2,2")), 15.0),
        (boolean("INTERSECTION", &block("1,1,0", "2,2,2")), 2.0),
        (boolean("DIFFERENCE", &block("0.5,0.5,0.5", "1,1,1")), 7.0),
        (boolean("DIFFERENCE", &format!("[HalfSpaceSolid({level},.F.)]")), 2.0),
        (
            boolean(
                "DIFFERENCE",
                &format!("[PolygonalBoundedHalfSpace({level},.T.,{ORIGIN},{strip})]"),
            ),
            7.0,
        ),
        (format!("{cube},{}", block("2,0,0", "1,1,1")), 9.0),
        // One of its faces is the wrong way round.
        (
            format!("[TriangulatedFaceSet({corners},$,.T.,((1,2,3),(1,2,4),(2,3,4),(3,1,4)),$)]"),
            1.0 / 6.0,
        ),
    ] {
        assert_volume(wall(&item, Some(2e-4)), expected, 1e-3);
    }
}

#[test]
fn a_face_may_have_islands() {
    let bound = |x: u32| format!("[FaceBound([PolyLoop((<{x},0,0>,<{x}.5,0,0>,<{x},1,0>))],.T.)]");
    let face = format!("[Face(({},{}))]", bound(0), bound(1));
    let read =
        wall(&format!("[FaceBasedSurfaceModel(([ConnectedFaceSet(({face}))]))]"), None).unwrap();
    assert_eq!(area_vectors(&read).map(|area| area[2]).sum::<f64>(), 0.5);
}

#[test]
fn undeclared_degrees_are_recognised() {
    let radian = "[SiUnit(*,.PLANEANGLEUNIT.,$,.RADIAN.)]";
    let degree = format!(
        "[ConversionBasedUnit($,.PLANEANGLEUNIT.,'degree',[MeasureWithUnit(IFCREAL(0.01745),{radian})])]"
    );
    for (unit, half_turn) in [(radian, PI), (&*degree, 180.0), (METRES, 180.0)] {
        let profile = outline(&chain(&[&arc(1.0, 0.0, half_turn), "[Polyline((<-1,0>,<1,0>))]"]));
        let text = file(unit, &product(1, "Wall", "$", &extruded(&profile, 1.0)));
        assert_volume(read(&text, Some(1e-4)), PI / 2.0, 3e-4);
    }
}

#[test]
fn a_surface_that_revit_places_twice_is_found_by_its_bounds() {
    for (centre, direction) in [("0,0,0", "{0,0,1}"), ("0,0,1", "{0,1,0}")] {
        let profile = format!("[ArbitraryOpenProfileDef(.CURVE.,$,{})]", circle(centre, 1.0));
        let position = "[Axis2Placement3D(<5,0,0>,{0,-1,0},{1,0,0})]";
        let surface = format!("[SurfaceOfLinearExtrusion({profile},{position},{direction},2.)]");
        assert_volume(drum(&surface, 1e-4), TAU, 3e-4);
    }
}

/// Checks a lattice on each triangle, but for those that lie in a level end.
#[track_caller]
fn assert_within(mesh: Result<Mesh, Error>, error: f64, distance: impl Fn([f64; 3]) -> f64) {
    let mesh = mesh.unwrap();
    assert!(mesh.tessellation == Some(error) && volume(&mesh) > 0.0);
    let triangles = mesh.faces.iter().map(|face| face.map(|at| mesh.vertices[at as usize]));
    let mut worst = 0.0_f64;
    for [a, b, c] in triangles.filter(|[a, b, c]| a[2] != b[2] || b[2] != c[2]) {
        for (i, j) in (0..=6).flat_map(|i| (0..=6 - i).map(move |j| (f64::from(i), f64::from(j)))) {
            let point =
                [0, 1, 2].map(|it| a[it] + ((b[it] - a[it]) * i + (c[it] - a[it]) * j) / 6.0);
            worst = worst.max(distance(point).abs());
        }
    }
    assert!((0.1 * error..=error).contains(&worst), "{worst} against {error}");
}

#[test]
fn curved_faces_keep_to_the_error() {
    let error = 1e-3;
    let ball = |[x, y, z]: [f64; 3]| x.hypot(y).hypot(z) - 1.0;
    let torus = |[x, y, z]: [f64; 3]| (x.hypot(y) - 2.0).hypot(z) - 0.5;
    let cylinder = |radius: f64| move |[x, y, _]: [f64; 3]| x.hypot(y) - radius;
    let item = |item: &str| wall(item, Some(error));
    assert_within(item(&extruded("[CircleProfileDef(.AREA.,$,$,30)]", 1.0)), error, cylinder(30.0));
    assert_within(item(&format!("[Sphere({ORIGIN},1)]")), error, ball);
    assert_within(
        item(&format!("[SweptDiskSolid({},0.5,$,$,$)]", circle("0,0,0", 2.0))),
        error,
        torus,
    );
    let ring = revolved(&outline(&circle("2,0,0", 0.5)), TAU);
    assert_within(item(&ring), error, |[x, y, z]| torus([x, z, y]));
    let source =
        format!("[RepresentationMap({ORIGIN},{})]", body(&format!("[Sphere({ORIGIN},0.01)]")));
    let enlarged =
        format!("[MappedItem({source},[CartesianTransformationOperator3D($,$,<0,0,0>,100,$)])]");
    assert_within(item(&enlarged), error, ball);

    assert_within(drum(&format!("[CylindricalSurface({ORIGIN},1)]"), error), error, cylinder(1.0));
    let barrel = drum(&format!("[SphericalSurface({},{})]", at("0,0,1"), 2f64.sqrt()), error);
    assert_within(barrel, error, |[x, y, z]| x.hypot(y).hypot(z - 1.0) - 2f64.sqrt());
    let square = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0)];
    let rows = square.map(|(x, y)| format!("(<{x},{y},0>,<{x},{y},2>)")).join(",");
    let weights =
        square.map(|(x, y)| format!("({0:?},{0:?})", f64::from(x * x + y * y).powf(-0.5)));
    let spline = format!(
        "[RationalBSplineSurfaceWithKnots(2,1,({rows}),$,.T.,.F.,.F.,(3,2,2,2,3),(2,2),(0,1,2,3,4),(0,1),$,({}))]",
        weights.join(",")
    );
    assert_within(drum(&spline, error), error, cylinder(1.0));
}

#[test]
fn a_slight_camber_is_kept() {
    let plate = "[RectangleProfileDef(.AREA.,$,[Axis2Placement2D(<1000,0>,$)],0.01,0.1)]";
    let read = wall(&revolved(plate, 0.01), Some(1e-3)).unwrap();
    let is_midway = |&[x, _, z]: &[f64; 3]| (z.abs() - 5.0).abs() < 2.0 && x > 999.99;
    assert!(read.tessellation == Some(1e-3) && read.vertices.iter().any(is_midway));
}

#[test]
fn an_error_that_cannot_be_reached_is_not_claimed() {
    let read = wall(&extruded("[CircleProfileDef(.AREA.,$,$,1)]", 1.0), Some(1e-12)).unwrap();
    assert!(read.tessellation.unwrap() > 1e-8 && read.warnings[0].contains("only within"));
}
