//! A texture atlas: texels of about one size on every face of a mesh, however long and thin it is.

use nearfield_core::geometry::Triangle;

use crate::base::{Error, Vec3, memory};

/// The texels of one face stand in columns on its longest edge.
#[derive(Clone, Copy, Debug)]
struct Chart {
    first: usize,
    columns: u32,
    rows: u32,
    /// The corner at which that edge starts.
    corner: usize,
    /// Where along that edge the third corner stands, from 0 to 1.
    apex: f64,
}

impl Chart {
    fn new(face: &Triangle, side: f64, first: usize) -> Self {
        let [a, b, c] = Triangle::longest_edge_first(&face.corners);
        let (width, length) = face.width_and_length();
        let [columns, rows] =
            [length, 0.7 * width].map(|span| ((span / side) as u32).saturating_add(1));
        let apex = (c - a).dot(b - a) / (b - a).length_sq();
        let apex = if apex.is_nan() { 0.0 } else { apex.clamp(0.0, 1.0) };
        Self { first, columns, rows, corner: Triangle::longest_edge(&face.corners), apex }
    }

    fn len(&self) -> usize {
        self.columns as usize * self.rows as usize
    }

    /// The face's height at a place along the edge, as a share of its greatest.
    fn height(&self, along: f64) -> f64 {
        (along / self.apex).min((1.0 - along) / (1.0 - self.apex))
    }
}

pub struct Texel {
    pub face: u32,
    pub centre: Vec3,
    pub area: f64,
}

#[derive(Clone, Debug)]
pub struct Atlas(Vec<Chart>);

impl Atlas {
    /// With up to about `count` texels besides one for each face.
    pub fn new(faces: &[Triangle], count: usize) -> Result<Self, Error> {
        let area: f64 = faces.iter().map(Triangle::area).sum();
        if area == 0.0 {
            return Err(Error::Unfit("the mesh has no area".into()));
        }
        let len = faces.len();
        let what = format_args!("the texels of {len} faces");
        memory::admit((count + len) as u128 * 96, what, "use a coarser mesh")?;
        let mut side = (1.4 * area / count as f64).sqrt();
        let len =
            |side| faces.iter().map(|face| Chart::new(face, side, 0).len() as f64).sum::<f64>();
        while len(side) > (count + faces.len()) as f64 {
            side *= 1.2;
        }
        let charts = faces.iter().scan(0, |first, face| {
            let chart = Chart::new(face, side, *first);
            *first += chart.len();
            Some(chart)
        });
        Ok(Self(charts.collect()))
    }

    /// All the texels of these faces, in their order.
    pub fn texels(&self, faces: &[Triangle]) -> Vec<Texel> {
        let mut texels =
            Vec::with_capacity(self.0.last().map_or(0, |last| last.first + last.len()));
        for ((chart, triangle), face) in self.0.iter().zip(faces).zip(0..) {
            let [a, b, c] = Triangle::longest_edge_first(&triangle.corners);
            let middles =
                |count: u32| (0..count).map(move |at| (f64::from(at) + 0.5) / f64::from(count));
            let heights: f64 = middles(chart.columns).map(|along| chart.height(along)).sum();
            let per_height = triangle.area() / (heights * f64::from(chart.rows));
            for (along, height) in middles(chart.columns).map(|along| (along, chart.height(along)))
            {
                texels.extend(middles(chart.rows).map(|share| {
                    let up = share * height;
                    let centre = a + ((b - a) * (along - up * chart.apex) + (c - a) * up);
                    Texel { face, centre, area: per_height * height }
                }));
            }
        }
        texels
    }

    /// The numbers of a face's texels.
    pub fn texels_of(&self, face: usize) -> std::ops::Range<usize> {
        self.0[face].first..self.0[face].first + self.0[face].len()
    }

    /// The number of the texel at these barycentric coordinates of a face.
    pub fn texel_at(&self, face: u32, weights: [f64; 3]) -> usize {
        let chart = &self.0[face as usize];
        let [second, up] = [1, 2].map(|step| weights[(chart.corner + step) % 3]);
        let along = second + up * chart.apex;
        let place =
            |share: f64, count: u32| ((share * f64::from(count)) as u32).min(count - 1) as usize;
        let row = place(up / chart.height(along), chart.rows);
        chart.first + place(along, chart.columns) * chart.rows as usize + row
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_texel_holds_its_centre_and_they_share_out_the_area() {
        let faces = [[9.0, 0.1, 0.0], [0.0, 3.0, 1.0], [2.0, 0.0, 5.0]]
            .map(|apex| Triangle::new([apex, [0.0; 3], [4.0, 0.0, 0.0]].map(Vec3::from)));
        let atlas = Atlas::new(&faces, 500).unwrap();
        let texels = atlas.texels(&faces);
        assert!((300..=503).contains(&texels.len()), "{}", texels.len());
        for (number, texel) in texels.iter().enumerate() {
            let face = faces[texel.face as usize];
            let weights = face.closest_point(texel.centre, face.closest(texel.centre).feature).1;
            assert_eq!(atlas.texel_at(texel.face, weights), number);
        }
        let area: f64 = texels.iter().map(|texel| texel.area).sum();
        assert!((area - faces.iter().map(Triangle::area).sum::<f64>()).abs() < 1e-12);
    }
}
