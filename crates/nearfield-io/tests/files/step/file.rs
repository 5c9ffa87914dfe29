//! Writes STEP files: solids, products and the links of an assembly.

use std::fmt::Display;

pub const MILLIMETRE: &str = "SI_UNIT(.MILLI.,.METRE.)";
pub const Z: [f64; 3] = [0.0, 0.0, 1.0];
pub const X: [f64; 3] = [1.0, 0.0, 0.0];

/// Each entity has a line of its own. Methods give references, such as `#12`.
#[derive(Default)]
pub struct File {
    entities: Vec<String>,
}

pub struct Product {
    definition: String,
    pub shape: String,
}

fn triple([x, y, z]: [f64; 3]) -> String {
    format!("({x:?},{y:?},{z:?})")
}

fn flag(value: bool) -> &'static str {
    if value { ".T." } else { ".F." }
}

impl File {
    pub fn add(&mut self, entity: impl Display) -> String {
        let reference = format!("#{}", self.entities.len() + 1);
        self.entities.push(format!("{reference}={entity};\n"));
        reference
    }

    /// The entity `#n` is on line `n + 5`.
    pub fn text(&self) -> String {
        let header =
            "ISO-10303-21;\nHEADER;\nFILE_SCHEMA(('AUTOMOTIVE_DESIGN'));\nENDSEC;\nDATA;\n";
        format!("{header}{}ENDSEC;\nEND-ISO-10303-21;\n", self.entities.concat())
    }

    pub fn point(&mut self, at: [f64; 3]) -> String {
        self.add(format!("CARTESIAN_POINT('',{})", triple(at)))
    }

    pub fn direction(&mut self, along: [f64; 3]) -> String {
        self.add(format!("DIRECTION('',{})", triple(along)))
    }

    pub fn frame(&mut self, origin: [f64; 3], z: [f64; 3], x: [f64; 3]) -> String {
        let (origin, z, x) = (self.point(origin), self.direction(z), self.direction(x));
        self.add(format!("AXIS2_PLACEMENT_3D('',{origin},{z},{x})"))
    }

    pub fn level(&mut self, height: f64) -> String {
        self.frame([0.0, 0.0, height], Z, X)
    }

    pub fn vertex(&mut self, at: [f64; 3]) -> String {
        let point = self.point(at);
        self.add(format!("VERTEX_POINT('',{point})"))
    }

    pub fn edge(&mut self, from: &str, to: &str, curve: impl Display) -> String {
        let curve = self.add(curve);
        self.add(format!("EDGE_CURVE('',{from},{to},{curve},.T.)"))
    }

    /// A whole circle about the z axis.
    pub fn circle(&mut self, radius: f64, height: f64) -> String {
        let (frame, vertex) = (self.level(height), self.vertex([radius, 0.0, height]));
        self.edge(&vertex, &vertex, format!("CIRCLE('',{frame},{radius:?})"))
    }

    /// A face with these loops, whose edges each run forwards or not.
    pub fn face(&mut self, surface: &str, is_outward: bool, loops: &[&[(&str, bool)]]) -> String {
        let mut bounds = Vec::new();
        for edges in loops {
            let used =
                |&(edge, way)| self.add(format!("ORIENTED_EDGE('',*,*,{edge},{})", flag(way)));
            let uses = Vec::from_iter(edges.iter().map(used)).join(",");
            let ring = self.add(format!("EDGE_LOOP('',({uses}))"));
            bounds.push(self.add(format!("FACE_BOUND('',{ring},.T.)")));
        }
        let surface = self.add(surface);
        self.add(format!("ADVANCED_FACE('',({}),{surface},{})", bounds.join(","), flag(is_outward)))
    }

    /// The flat face within a circle.
    pub fn disc(&mut self, circle: &str, height: f64, faces_up: bool) -> String {
        let plane = format!("PLANE('',{})", self.level(height));
        self.face(&plane, faces_up, &[&[(circle, faces_up)]])
    }

    pub fn shell(&mut self, faces: &[String]) -> String {
        self.add(format!("CLOSED_SHELL('',({}))", faces.join(",")))
    }

    pub fn solid(&mut self, name: &str, faces: &[String]) -> String {
        let shell = self.shell(faces);
        self.add(format!("MANIFOLD_SOLID_BREP('{name}',{shell})"))
    }

    /// The faces of a cube from `[low; 3]` to `[high; 3]`. With those swapped, it is inside out.
    pub fn cube_faces(&mut self, low: f64, high: f64) -> Vec<String> {
        let corner =
            |at: usize| self.point([1, 2, 4].map(|bit| if at & bit == 0 { low } else { high }));
        let corners = Vec::from_iter((0..8).map(corner));
        let sides =
            [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]];
        Vec::from(sides.map(|side| {
            let ring =
                self.add(format!("POLY_LOOP('',({}))", side.map(|at| &*corners[at]).join(",")));
            let bound = self.add(format!("FACE_OUTER_BOUND('',{ring},.T.)"));
            self.add(format!("FACE('',({bound}))"))
        }))
    }

    pub fn cube(&mut self, name: &str, side: f64) -> String {
        let faces = self.cube_faces(0.0, side);
        self.solid(name, &faces)
    }

    /// A solid between two circles about the z axis, of these radii, with `wall` around it.
    pub fn drum(&mut self, wall: &str, radii: [f64; 2], height: f64) -> String {
        let (low, high) = (self.circle(radii[0], 0.0), self.circle(radii[1], height));
        let wall = self.face(wall, true, &[&[(&low, true)], &[(&high, false)]]);
        let faces = [wall, self.disc(&low, 0.0, false), self.disc(&high, height, true)];
        self.solid("", &faces)
    }

    /// A face that is a whole closed surface, bounded by this point of it.
    pub fn whole(&mut self, surface: &str, point: [f64; 3]) -> String {
        let (surface, vertex) = (self.add(surface), self.vertex(point));
        let ring = self.add(format!("VERTEX_LOOP('',{vertex})"));
        let bound = self.add(format!("FACE_BOUND('',{ring},.T.)"));
        self.add(format!("ADVANCED_FACE('',({bound}),{surface},.T.)"))
    }

    /// A representation of the items, in this unit of length and in radians.
    pub fn shape(&mut self, items: &[&str], unit: &str) -> String {
        let length = self.add(format!("(LENGTH_UNIT()NAMED_UNIT(*){unit})"));
        let angle = self.add("(NAMED_UNIT(*)PLANE_ANGLE_UNIT()SI_UNIT($,.RADIAN.))");
        let context = self.add(format!(
            "(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({length},{angle}))\
             REPRESENTATION_CONTEXT('',''))"
        ));
        self.add(format!("SHAPE_REPRESENTATION('',({}),{context})", items.join(",")))
    }

    pub fn inch(&mut self) -> String {
        let base = self.add(format!("(LENGTH_UNIT()NAMED_UNIT(*){MILLIMETRE})"));
        let size = self.add(format!("LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(25.4),{base})"));
        format!("CONVERSION_BASED_UNIT('INCH',{size})")
    }

    pub fn product(&mut self, name: &str, items: &[&str], unit: &str) -> Product {
        let shape = self.shape(items, unit);
        let product = self.add(format!("PRODUCT('{name}','{name}','',())"));
        let formation = self.add(format!("PRODUCT_DEFINITION_FORMATION('','',{product})"));
        let definition = self.add(format!("PRODUCT_DEFINITION('','',{formation},$)"));
        let property = self.add(format!("PRODUCT_DEFINITION_SHAPE('','',{definition})"));
        self.add(format!("SHAPE_DEFINITION_REPRESENTATION({property},{shape})"));
        Product { definition, shape }
    }

    /// The text of a file with one more product, in millimetres.
    pub fn with_part(mut self, items: &[&str]) -> String {
        self.product("part", items, MILLIMETRE);
        self.text()
    }

    /// Puts the origin of `child` at a frame of `parent`.
    pub fn place(&mut self, child: &Product, parent: &Product, frame: &str) {
        let origin = self.level(0.0);
        let motion = self.add(format!("ITEM_DEFINED_TRANSFORMATION('','',{origin},{frame})"));
        let relation = self.add(format!(
            "(REPRESENTATION_RELATIONSHIP('','',{},{})\
             REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION({motion})SHAPE_REPRESENTATION_RELATIONSHIP())",
            child.shape, parent.shape
        ));
        let ends = format!("{},{}", parent.definition, child.definition);
        let usage = self.add(format!("NEXT_ASSEMBLY_USAGE_OCCURRENCE('','','',{ends},$)"));
        let property = self.add(format!("PRODUCT_DEFINITION_SHAPE('','',{usage})"));
        self.add(format!("CONTEXT_DEPENDENT_SHAPE_REPRESENTATION({relation},{property})"));
    }
}
