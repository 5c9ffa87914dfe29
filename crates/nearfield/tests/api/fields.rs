//! A field of one's own, and what a sampler makes of it.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nearfield::field::{
    CloudDistance, Expression, Field, Grid, GridLayout, MeshDistance, Region, Resolution,
    SampleOptions, Sampler, SurfaceOptions,
};
use nearfield::picture::{Camera, Element, Layer, RenderOptions, Scene};
use nearfield::{CloudIndex, Device, DistanceOptions, Error, IndexOptions, MeshIndex, Sign};

const REGION: Region = Region { min: [-2.0; 3], max: [2.0; 3] };

fn length(point: [f64; 3]) -> f64 {
    point.iter().map(|x| x * x).sum::<f64>().sqrt()
}

/// The unit ball, which counts its values.
#[derive(Default)]
struct Ball(AtomicUsize);

impl Field for Ball {
    fn evaluate(&self, points: &[[f64; 3]], values: &mut [f64]) {
        self.0.fetch_add(points.len(), Relaxed);
        points.iter().zip(values).for_each(|(&point, value)| *value = length(point) - 1.0);
    }

    fn bound(&self, region: Region) -> Option<RangeInclusive<f64>> {
        let middle = length(region.center()) - 1.0;
        Some(middle - 1.001 * region.radius()..=middle + 1.001 * region.radius())
    }
}

#[test]
fn a_surface_samples_only_blocks_that_can_hold_it() {
    let ball = Arc::new(Ball::default());
    let sampler = Sampler::shared(ball.clone(), IndexOptions::default()).unwrap();
    let mesh = sampler.surface(
        Resolution::Longest(256).over(REGION).unwrap(),
        SurfaceOptions::default().level(0.25),
    );
    assert!(mesh.unwrap().vertices.iter().all(|&vertex| (length(vertex) - 1.25).abs() < 1e-4));
    assert!(ball.0.load(Relaxed) < 256 * 256 * 256 / 20);
}

#[test]
fn rays_meet_a_field_at_its_level_even_in_a_thin_shell() {
    let shell = Sampler::new(Expression::new("abs(length(x, y, z) - 1) - 0.002").unwrap()).unwrap();
    let height = Sampler::new(Expression::new("z").unwrap()).unwrap();
    for (sampler, radius) in [(Sampler::new(Ball::default()).unwrap(), 1.0), (shell, 1.002)] {
        let mut scene = Scene::new([Layer::field(&sampler, 0.0, REGION)
            .unwrap()
            .field_values("z", &height)
            .unwrap()]);
        scene.color_bar = false;
        let (camera, options) =
            (Camera::new([0.0, -6.0, 0.0], [0.0; 3]), RenderOptions::default().size(200, 200));
        let picture = scene.render(&camera, &options, |_| ControlFlow::Continue(())).unwrap();
        assert!(
            picture.pick(3, 3).unwrap().is_none()
                && (picture.range().unwrap()[1] - 0.98).abs() < 0.02
        );
        for step in 70..130 {
            let pick = picture.pick(step, 200 - step).unwrap().unwrap();
            assert_eq!((pick.element, pick.value), (Element::Field, Some(pick.position[2])));
            assert!(
                (length(pick.position) - radius).abs() < 1e-5 && pick.position[1] < 0.0,
                "{pick:?}"
            );
        }
    }
}

#[test]
fn a_field_that_jumps_and_a_thin_shell_are_lit_like_a_smooth_ball() {
    let (camera, options) =
        (Camera::new([1.0, -6.0, 2.0], [0.0; 3]), RenderOptions::default().size(90, 90));
    // The shell is a fifth as thick as a ray is wide.
    let texts = [
        "length(x, y, z) - 1",
        "sign(length(x, y, z) - 1)",
        "abs(length(x, y, z) - 0.998) - 0.002",
    ];
    let [smooth, stepped, shell] = texts.map(|text| {
        let layer =
            Layer::field(&Sampler::new(Expression::new(text).unwrap()).unwrap(), 0.0, REGION);
        Scene::new([layer.unwrap()])
            .render(&camera, &options, |_| ControlFlow::Continue(()))
            .unwrap()
    });
    assert_ne!(smooth.pixels()[45 * 90 + 45], [255; 4]);
    for other in [stepped, shell] {
        let pairs = smooth.pixels().iter().zip(other.pixels());
        let differing = pairs.filter(|(a, b)| a[0].abs_diff(b[0]) > 3).count();
        assert!(differing < 40, "{differing}");
    }
}

#[test]
fn the_search_for_a_box_can_be_cancelled() {
    let ball = Arc::new(Ball::default());
    let field = Expression::with_leaves("ball", [("ball", ball as Arc<dyn Field>)]).unwrap();
    let sampler = Sampler::new(field).unwrap();
    assert!((1.0..1.1).contains(&sampler.region_around(0.0, 0.0).unwrap().max[0]));
    let stopped = sampler.with_progress(|_| ControlFlow::Break(())).region_around(0.0, 0.0);
    assert!(matches!(stopped, Err(Error::Cancelled)));
}

#[test]
fn fields_of_indexes_give_their_distances() {
    let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
    let (mesh, points) =
        (MeshIndex::new(&corners, &[[0, 1, 2]]).unwrap(), [[0.2, 0.2, -3.0], [4.0, 0.0, 4.0]]);
    let values =
        Sampler::new(MeshDistance::new(&mesh, Sign::Auto).unwrap()).unwrap().values(&points);
    assert_eq!(values.unwrap(), mesh.distance(&points, DistanceOptions::default()).unwrap());
    let cloud =
        CloudIndex::with_options(&corners, IndexOptions::default().device(Device::Brute)).unwrap();
    assert_eq!(
        Sampler::new(CloudDistance::new(&cloud).unwrap()).unwrap().values(&points[1..]).unwrap(),
        [5.0]
    );
    assert!(CloudDistance::new(&CloudIndex::new(&[[f64::NAN; 3]]).unwrap()).is_err());
}

#[test]
fn a_grid_is_trilinear_within_and_rises_beyond() {
    let layout = GridLayout { origin: [1.0, 0.0, 0.0], spacing: [2.0, 1.0, 1.0], shape: [2, 2, 1] };
    let grid = Sampler::new(Grid::new(layout, vec![0.0, 1.0, 2.0, 7.0]).unwrap()).unwrap();
    assert_eq!(
        grid.values(&[[2.0, 0.5, 0.0], [3.0, 0.25, 0.0], [6.0, 1.0, 4.0]]).unwrap(),
        [2.5, 3.25, 12.0]
    );
    assert!(
        Grid::new(layout, vec![0.0; 3]).unwrap_err().to_string().contains("cannot have 3 values")
    );
}

#[test]
fn training_samples_follow_their_seed_and_their_shares() {
    let ball = Sampler::new(Ball::default()).unwrap();
    let options = SampleOptions::default().near(0.75).spread(0.01).seed(7);
    let drawn = ball.training_samples(20_000, REGION, options).unwrap();
    assert!(drawn == ball.training_samples(20_000, REGION, options).unwrap());
    assert!(drawn.points != ball.training_samples(20_000, REGION, options.seed(8)).unwrap().points);
    assert!(drawn.near == 15_000 && drawn.values == ball.values(&drawn.points).unwrap());
    let (near, far) = drawn.values.split_at(drawn.near);
    assert!(
        ((near.iter().map(|value| value * value).sum::<f64>() / 15_000.0).sqrt() - 0.01).abs()
            < 3e-4
    );
    assert!(
        (far.iter().filter(|&&value| value < 0.0).count() as f64 / 5000.0 - 4.19 / 64.0).abs()
            < 0.01
    );
    // Equal heights of a sphere have equal areas.
    let top = drawn.points[..15_000].iter().filter(|point| point[2] > 0.5).count();
    assert!((3550..3950).contains(&top), "{top}");
}

#[test]
fn what_cannot_be_done_is_refused_with_its_reason() {
    let ball = Sampler::new(Ball::default()).unwrap();
    let (layout, options) =
        (|count| Resolution::Cube(count).over(REGION).unwrap(), SurfaceOptions::default());
    let on_cuda =
        Sampler::with_options(Ball::default(), IndexOptions::default().device(Device::Cuda));
    let nowhere = Sampler::new(|_: [f64; 3]| f64::NAN).unwrap();
    for (error, words) in [
        (
            ball.sample(layout(100_000)).unwrap_err(),
            "100000 x 100000 x 100000 samples need 8000 TB",
        ),
        (ball.surface(layout(1_000_000), options).unwrap_err(), "1000000 samples need"),
        (
            ball.sample(GridLayout { spacing: [0.0; 3], ..layout(2) }).unwrap_err(),
            "spacing must be",
        ),
        (
            ball.sample(GridLayout { shape: [0, 1, 1], ..layout(2) }).unwrap_err(),
            "samples each way",
        ),
        (
            ball.sample(GridLayout { origin: [1e17; 3], ..layout(9) }).unwrap_err(),
            "lost in the rounding",
        ),
        (ball.surface(layout(9), options.level(f64::NAN)).unwrap_err(), "level must be finite"),
        (
            ball.surface(layout(9), options.level(5.0)).unwrap_err(),
            "level 5: the values that were tried range from -1.0 to 2.4641",
        ),
        (Layer::field(&ball, -3.0, REGION).unwrap_err(), "no surface at level -3"),
        (nowhere.surface(layout(9), options).unwrap_err(), "NaN at every sample"),
        (ball.sample_band(layout(9), -1.0).unwrap_err(), "band must be"),
        (on_cuda.unwrap_err(), "cuda: "),
    ] {
        assert!(error.to_string().contains(words), "{error}");
    }
    let impatient = ball.with_progress(|done| {
        if done.share > 0.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert!(matches!(impatient.sample(layout(64)), Err(Error::Cancelled)));
    assert!(matches!(impatient.surface(layout(64), options), Err(Error::Cancelled)));
}

#[test]
fn progress_follows_the_samples_and_not_the_empty_space() {
    let reports = Arc::new(std::sync::Mutex::new(Vec::new()));
    let log = reports.clone();
    let corner = Expression::new("length(x + 1.7, y + 1.7, z + 1.7) - 0.25").unwrap();
    let sampler = Sampler::new(corner).unwrap().with_progress(move |progress| {
        log.lock().unwrap().push(progress);
        ControlFlow::Continue(())
    });
    let layout = Resolution::Longest(4000).over(REGION).unwrap();
    assert!(sampler.sample_band(layout, 1e-3).unwrap().values.len() > 1_000_000);
    let reports = reports.lock().unwrap();
    let last = reports.last().unwrap().points as f64;
    let early = reports.iter().filter(|report| (report.points as f64) < 0.1 * last);
    assert!(early.map(|report| report.share).fold(0.0, f64::max) < 0.5, "{reports:?}");
}
