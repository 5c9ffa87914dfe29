//! The types of IFC2X3, IFC4 and IFC4X3 that the reader tells apart, as one hierarchy.

use std::sync::LazyLock;

use foldhash::HashMap;

/// Each supertype with its subtypes, without the prefix `Ifc`. Where the versions differ, the
/// newest counts; but `BuiltElement` also answers to its former name.
#[rustfmt::skip]
const SUBTYPES: &[(&str, &str)] = &[
    ("Product", "Annotation Element LinearElement Port PositioningElement Proxy SpatialElement \
        StructuralActivity StructuralItem"),
    ("Element", "BuildingElement CivilElement DistributionElement ElectricalElement \
        ElementAssembly ElementComponent EquipmentElement FeatureElement FurnishingElement \
        GeographicElement GeotechnicalElement TransportationDevice VirtualElement"),
    ("BuildingElement", "BuildingElementComponent BuiltElement"),
    ("BuiltElement", "Beam Bearing BuildingElementProxy Chimney Column Course Covering \
        CurtainWall DeepFoundation Door EarthworksElement Footing Kerb Member MooringDevice \
        NavigationElement Pavement Plate Rail Railing Ramp RampFlight Roof ShadingDevice Slab \
        Stair StairFlight TrackElement Wall Window"),
    ("Beam", "BeamStandardCase"),
    ("Column", "ColumnStandardCase"),
    ("DeepFoundation", "CaissonFoundation Pile"),
    ("Door", "DoorStandardCase"),
    ("EarthworksElement", "EarthworksFill ReinforcedSoil"),
    ("Member", "MemberStandardCase"),
    ("Plate", "PlateStandardCase"),
    ("Slab", "SlabElementedCase SlabStandardCase"),
    ("Wall", "WallElementedCase WallStandardCase"),
    ("Window", "WindowStandardCase"),
    ("DistributionElement", "DistributionControlElement DistributionFlowElement"),
    ("DistributionControlElement", "Actuator Alarm Controller FlowInstrument \
        ProtectiveDeviceTrippingUnit Sensor UnitaryControlElement"),
    ("DistributionFlowElement", "DistributionChamberElement EnergyConversionDevice \
        FlowController FlowFitting FlowMovingDevice FlowSegment FlowStorageDevice FlowTerminal \
        FlowTreatmentDevice"),
    ("EnergyConversionDevice", "AirToAirHeatRecovery Boiler Burner Chiller Coil Condenser \
        CooledBeam CoolingTower ElectricGenerator ElectricMotor Engine EvaporativeCooler \
        Evaporator HeatExchanger Humidifier MotorConnection SolarDevice Transformer TubeBundle \
        UnitaryEquipment"),
    ("FlowController", "AirTerminalBox Damper DistributionBoard ElectricDistributionBoard \
        ElectricDistributionPoint ElectricTimeControl FlowMeter ProtectiveDevice SwitchingDevice \
        Valve"),
    ("FlowFitting", "CableCarrierFitting CableFitting DuctFitting JunctionBox PipeFitting"),
    ("FlowMovingDevice", "Compressor Fan Pump"),
    ("FlowSegment", "CableCarrierSegment CableSegment ConveyorSegment DuctSegment PipeSegment"),
    ("FlowStorageDevice", "ElectricFlowStorageDevice Tank"),
    ("FlowTerminal", "AirTerminal AudioVisualAppliance CommunicationsAppliance \
        ElectricAppliance FireSuppressionTerminal Lamp LightFixture LiquidTerminal MedicalDevice \
        MobileTelecommunicationsAppliance Outlet SanitaryTerminal Signal SpaceHeater StackTerminal \
        WasteTerminal"),
    ("FlowTreatmentDevice", "DuctSilencer ElectricFlowTreatmentDevice Filter Interceptor"),
    ("ElementComponent", "BuildingElementPart DiscreteAccessory Fastener \
        ImpactProtectionDevice MechanicalFastener ReinforcingElement Sign VibrationDamper \
        VibrationIsolator"),
    ("ReinforcingElement", "ReinforcingBar ReinforcingMesh Tendon TendonAnchor TendonConduit"),
    ("FeatureElement", "FeatureElementAddition FeatureElementSubtraction SurfaceFeature"),
    ("FeatureElementAddition", "ProjectionElement"),
    ("FeatureElementSubtraction", "EarthworksCut EdgeFeature OpeningElement VoidingFeature"),
    ("EdgeFeature", "ChamferEdgeFeature RoundedEdgeFeature"),
    ("OpeningElement", "OpeningStandardCase"),
    ("FurnishingElement", "Furniture SystemFurnitureElement"),
    ("GeotechnicalElement", "GeotechnicalAssembly GeotechnicalStratum"),
    ("GeotechnicalAssembly", "Borehole Geomodel Geoslice"),
    ("TransportationDevice", "TransportElement Vehicle"),
    ("LinearElement", "AlignmentCant AlignmentHorizontal AlignmentSegment AlignmentVertical"),
    ("Port", "DistributionPort"),
    ("PositioningElement", "Grid LinearPositioningElement Referent"),
    ("LinearPositioningElement", "Alignment"),
    ("SpatialElement", "ExternalSpatialStructureElement SpatialStructureElement SpatialZone"),
    ("ExternalSpatialStructureElement", "ExternalSpatialElement"),
    ("SpatialStructureElement", "BuildingStorey Facility FacilityPart Site Space"),
    ("Facility", "Bridge Building MarineFacility Railway Road"),
    ("FacilityPart", "BridgePart FacilityPartCommon MarinePart RailwayPart RoadPart"),
    ("StructuralActivity", "StructuralCurveAction StructuralPointAction \
        StructuralSurfaceAction StructuralLinearAction StructuralLinearActionVarying \
        StructuralPlanarAction StructuralPlanarActionVarying StructuralCurveReaction \
        StructuralPointReaction StructuralSurfaceReaction"),
    ("StructuralItem", "StructuralConnection StructuralMember"),
    ("StructuralConnection", "StructuralCurveConnection StructuralPointConnection \
        StructuralSurfaceConnection"),
    ("StructuralMember", "StructuralCurveMember StructuralSurfaceMember"),
    ("StructuralCurveMember", "StructuralCurveMemberVarying"),
    ("StructuralSurfaceMember", "StructuralSurfaceMemberVarying"),
    ("BooleanResult", "BooleanClippingResult"),
    ("CartesianPointList", "CartesianPointList2D CartesianPointList3D"),
    ("CartesianTransformationOperator", "CartesianTransformationOperator2D \
        CartesianTransformationOperator3D"),
    ("CartesianTransformationOperator2D", "CartesianTransformationOperator2DnonUniform"),
    ("CartesianTransformationOperator3D", "CartesianTransformationOperator3DnonUniform"),
    ("CsgPrimitive3D", "Block RectangularPyramid RightCircularCone RightCircularCylinder Sphere"),
    ("Curve", "BoundedCurve Conic Line OffsetCurve Pcurve PolynomialCurve Spiral SurfaceCurve"),
    ("BoundedCurve", "BSplineCurve CompositeCurve IndexedPolyCurve Polyline TrimmedCurve"),
    ("BSplineCurve", "BSplineCurveWithKnots BezierCurve"),
    ("BSplineCurveWithKnots", "RationalBSplineCurveWithKnots"),
    ("BezierCurve", "RationalBezierCurve"),
    ("CompositeCurve", "2DCompositeCurve CompositeCurveOnSurface GradientCurve \
        SegmentedReferenceCurve"),
    ("CompositeCurveOnSurface", "BoundaryCurve"),
    ("BoundaryCurve", "OuterBoundaryCurve"),
    ("Conic", "Circle Ellipse"),
    ("OffsetCurve", "OffsetCurve2D OffsetCurve3D OffsetCurveByDistances"),
    ("Spiral", "Clothoid CosineSpiral SecondOrderPolynomialSpiral SeventhOrderPolynomialSpiral \
        SineSpiral ThirdOrderPolynomialSpiral"),
    ("SurfaceCurve", "IntersectionCurve SeamCurve"),
    ("GeometricSet", "GeometricCurveSet"),
    ("HalfSpaceSolid", "BoxedHalfSpace PolygonalBoundedHalfSpace"),
    ("LightSource", "LightSourceAmbient LightSourceDirectional LightSourceGoniometric \
        LightSourcePositional"),
    ("LightSourcePositional", "LightSourceSpot"),
    ("Placement", "Axis1Placement Axis2Placement2D Axis2Placement3D Axis2PlacementLinear"),
    ("Point", "CartesianPoint PointByDistanceExpression PointOnCurve PointOnSurface"),
    ("Segment", "CompositeCurveSegment CurveSegment"),
    ("CompositeCurveSegment", "ReparametrisedCompositeCurveSegment"),
    ("SolidModel", "CsgSolid ManifoldSolidBrep SectionedSolid SweptAreaSolid SweptDiskSolid"),
    ("ManifoldSolidBrep", "AdvancedBrep FacetedBrep"),
    ("AdvancedBrep", "AdvancedBrepWithVoids"),
    ("FacetedBrep", "FacetedBrepWithVoids"),
    ("SectionedSolid", "SectionedSolidHorizontal"),
    ("SweptAreaSolid", "DirectrixCurveSweptAreaSolid ExtrudedAreaSolid RevolvedAreaSolid"),
    ("DirectrixCurveSweptAreaSolid", "FixedReferenceSweptAreaSolid SurfaceCurveSweptAreaSolid"),
    ("FixedReferenceSweptAreaSolid", "DirectrixDerivedReferenceSweptAreaSolid"),
    ("ExtrudedAreaSolid", "ExtrudedAreaSolidTapered"),
    ("RevolvedAreaSolid", "RevolvedAreaSolidTapered"),
    ("SweptDiskSolid", "SweptDiskSolidPolygonal"),
    ("Surface", "BoundedSurface ElementarySurface SectionedSurface SweptSurface"),
    ("BoundedSurface", "BSplineSurface CurveBoundedPlane CurveBoundedSurface \
        RectangularTrimmedSurface"),
    ("BSplineSurface", "BSplineSurfaceWithKnots"),
    ("BSplineSurfaceWithKnots", "RationalBSplineSurfaceWithKnots"),
    ("ElementarySurface", "CylindricalSurface Plane SphericalSurface ToroidalSurface"),
    ("SweptSurface", "SurfaceOfLinearExtrusion SurfaceOfRevolution"),
    ("TessellatedItem", "IndexedPolygonalFace TessellatedFaceSet"),
    ("IndexedPolygonalFace", "IndexedPolygonalFaceWithVoids"),
    ("TessellatedFaceSet", "PolygonalFaceSet TriangulatedFaceSet"),
    ("TriangulatedFaceSet", "TriangulatedIrregularNetwork"),
    ("TextLiteral", "TextLiteralWithExtent"),
    ("ConnectedFaceSet", "ClosedShell OpenShell"),
    ("Edge", "EdgeCurve OrientedEdge Subedge"),
    ("Face", "FaceSurface"),
    ("FaceSurface", "AdvancedFace"),
    ("FaceBound", "FaceOuterBound"),
    ("Loop", "EdgeLoop PolyLoop VertexLoop"),
    ("Vertex", "VertexPoint"),
    ("ProfileDef", "ArbitraryClosedProfileDef ArbitraryOpenProfileDef CompositeProfileDef \
        DerivedProfileDef OpenCrossProfileDef ParameterizedProfileDef"),
    ("ArbitraryClosedProfileDef", "ArbitraryProfileDefWithVoids"),
    ("ArbitraryOpenProfileDef", "CenterLineProfileDef"),
    ("DerivedProfileDef", "MirroredProfileDef"),
    ("ParameterizedProfileDef", "AsymmetricIShapeProfileDef CShapeProfileDef CircleProfileDef \
        CraneRailAShapeProfileDef CraneRailFShapeProfileDef EllipseProfileDef IShapeProfileDef \
        LShapeProfileDef RectangleProfileDef TShapeProfileDef TrapeziumProfileDef UShapeProfileDef \
        ZShapeProfileDef"),
    ("CircleProfileDef", "CircleHollowProfileDef"),
    ("RectangleProfileDef", "RectangleHollowProfileDef RoundedRectangleProfileDef"),
    ("ObjectPlacement", "GridPlacement LinearPlacement LocalPlacement"),
    ("NamedUnit", "ContextDependentUnit ConversionBasedUnit SIUnit"),
    ("ConversionBasedUnit", "ConversionBasedUnitWithOffset"),
    ("MapConversion", "MapConversionScaled"),
    ("ProductRepresentation", "ProductDefinitionShape"),
    ("Representation", "ShapeRepresentation StyledRepresentation TopologyRepresentation"),
    ("Relationship", "RelAggregates RelContainedInSpatialStructure RelFillsElement RelNests \
        RelProjectsElement RelVoidsElement RelAdheresToElement RelCoversBldgElements \
        RelCoversSpaces RelFlowControlElements RelPositions RelReferencedInSpatialStructure \
        RelServicesBuildings"),
    ("RepresentationItem", "AnnotationFillArea AnnotationSurface BoundingBox Direction \
        FaceBasedSurfaceModel MappedItem SectionedSpine ShellBasedSurfaceModel StyledItem \
        Vector"),
];

/// Types that stand alone.
const OTHERS: [&str; 3] = ["Project", "UnitAssignment", "VirtualGridIntersection"];

/// By the name in capitals: the name as the schema spells it, and the supertype.
static TYPES: LazyLock<HashMap<String, (&str, Option<&str>)>> = LazyLock::new(|| {
    let roots = SUBTYPES.iter().map(|it| it.0).chain(OTHERS).map(|name| (name, None));
    let subtypes = SUBTYPES.iter().flat_map(|&(supertype, names)| {
        names.split_whitespace().map(move |name| (name, Some(supertype)))
    });
    roots.chain(subtypes).map(|known| (known.0.to_ascii_uppercase(), known)).collect()
});

/// A type of entity: its name, and then those of its supertypes.
pub(super) struct Kind {
    lineage: Vec<String>,
    /// One that is not known is named in capitals.
    pub(super) is_known: bool,
}

impl Kind {
    pub(super) fn new(keyword: &[u8]) -> Self {
        let keyword = String::from_utf8_lossy(keyword).to_ascii_uppercase();
        let own = keyword.strip_prefix("IFC").and_then(|name| TYPES.get(name));
        let lineage = std::iter::successors(own, |known| TYPES.get(&known.1?.to_ascii_uppercase()));
        let lineage = match own {
            Some(_) => lineage.map(|known| format!("Ifc{}", known.0)).collect(),
            None => vec![keyword],
        };
        Self { lineage, is_known: own.is_some() }
    }

    pub(super) fn lineage(&self) -> &[String] {
        &self.lineage
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.lineage.iter().any(|own| own == name)
    }
}
