use std::ops::ControlFlow;

use super::histogram::Histogram;
use super::maps::Maps;
use super::sample::{MAX_CELLS, worst_places};
use super::scale::Scale;
use super::*;
use crate::base::progress;
use crate::statistics::Tolerance;

const LIMITS: Tolerance = Tolerance { lower: -0.1, upper: 0.2 };
const ORIGIN: [f64; 2] = [500_000.0, 5_400_000.0];

/// A square grid in map coordinates, with a value for each column and row.
fn terrain(side: u32, mut value: impl FnMut(f64, f64) -> f64) -> (Vec<[f64; 3]>, Vec<f64>) {
    let places = (0..side * side).map(|row| [row % side, row / side].map(f64::from));
    places.map(|[x, y]| ([ORIGIN[0] + x, ORIGIN[1] + y, 0.0], value(x, y))).unzip()
}

fn sample_of(worst: Worst, points: &[[f64; 3]], values: &[f64], chunk: usize) -> ValueSample {
    let mut sample = ValueSample::new(worst);
    points
        .chunks(chunk)
        .zip(values.chunks(chunk))
        .for_each(|part| sample.add(part.0.into(), part.1));
    sample
}

fn statistics(values: &[f64], tolerance: Option<Tolerance>) -> Statistics {
    let mut statistics = Statistics::with_tolerance(tolerance);
    statistics.add(values);
    statistics
}

fn section(points: &[[f64; 3]], values: &[f64]) -> Section {
    Section {
        stretch: None,
        unit: None,
        defects: None,
        parts: Vec::new(),
        profiles: Vec::new(),
        has_rows: true,
        heading: "Scan".into(),
        quantity: "Signed distance".into(),
        statistics: statistics(values, Some(LIMITS)),
        total: values.len() as u64,
        counts: Vec::new(),
        sample: sample_of(Worst::Outside(LIMITS), points, values, 1000),
        drawing: Drawing::Points,
    }
}

/// The page, without its style sheet.
fn body(report: &HtmlReport) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    report.write(&path, false, IndexOptions::default()).unwrap();
    let page = std::fs::read_to_string(path).unwrap();
    let (head, rest) = page.split_once("<style>").unwrap();
    head.to_owned() + rest.split_once("</style>").unwrap().1
}

#[test]
fn all_text_stays_text() {
    let text = || "\"'></title><script>&amp;\u{202e}\u{1b}".to_owned();
    let (points, values) = terrain(4, |x, _| x);
    let counts = vec![(text(), 1)];
    let own = Section { heading: text(), quantity: text(), counts, ..section(&points, &values) };
    let report = HtmlReport {
        title: text(),
        subject: text(),
        verdict: Verdict { grade: Grade::Failed, text: text() },
        figures: vec![(text(), Figure::Text(text()))],
        facts: vec![(text(), vec![(text(), Figure::Code(text()))])],
        sections: vec![own],
        settings: vec![(text(), text())],
        definitions: vec![text()],
        warnings: vec![text()],
        ..HtmlReport::default()
    };
    let page = body(&report.input(&text(), text()).command(text()));
    assert!(!page.contains("<script") && !page.contains(['\u{202e}', '\u{1b}']));
    let escaped = r"&quot;'&gt;&lt;/title&gt;&lt;script&gt;&amp;amp;\u{202e}\u{1b}";
    assert_eq!(page.matches(escaped).count(), page.matches("script").count());
}

#[test]
fn a_dent_is_one_place_however_wide() {
    let dent = |x: f64, y: f64, [cx, cy, radius, depth]: [f64; 4]| {
        depth * (1.0 - (x - cx).hypot(y - cy) / radius).max(0.0)
    };
    let dents = [[60.0, 60.0, 55.0, -0.9], [170.0, 30.0, 2.0, 0.95], [150.0, 180.0, 9.0, 0.3]];
    let (mut points, values) = terrain(200, |x, y| dents.iter().map(|&own| dent(x, y, own)).sum());
    // Neither an outlier nor a point that is not finite changes the places or their rows.
    (points[0], points[1]) = ([1e9; 3], [f64::NAN; 3]);
    let rows = |worst| {
        let places = worst_places(&sample_of(worst, &points, &values, 999));
        Vec::from_iter(places.iter().filter(|place| place.value != 0.0).map(|place| place.row))
    };
    assert_eq!(rows(Worst::Farthest), [6170, 12060, 36150]);
    assert_eq!(rows(Worst::Outside(LIMITS)), [12060, 6170, 36150]);
    assert_eq!(rows(Worst::Lowest), [12060]);
}

#[test]
fn a_long_stream_keeps_a_small_defect_whatever_its_chunks() {
    let mut random = fastrand::Rng::with_seed(1);
    // One point, beside a large fault that is worse.
    let (points, values) = terrain(1500, |x, y| match (x, y) {
        (..300.0, _) => 5.0,
        (1001.0, 702.0) => 0.5,
        _ => 0.1 * random.f64(),
    });
    let [whole, cut] =
        [usize::MAX, 777].map(|len| sample_of(Worst::Farthest, &points, &values, len));
    let sample = whole.shown_points();
    assert!(sample == cut.shown_points() && worst_places(&whole) == worst_places(&cut));
    assert!((MAX_CELLS / 4..=MAX_CELLS).contains(&sample.len()));
    assert!(sample.iter().any(|point| point.value == 0.5));
    assert!(worst_places(&whole).iter().any(|place| place.row == 702 * 1500 + 1001));
    let noise = Vec::from_iter(sample.iter().map(|point| point.value).filter(|&value| value < 0.1));
    assert!((statistics(&noise, None).mean() - 0.05).abs() < 1e-3, "the sample is biased");
}

#[test]
fn outliers_that_outlast_the_thinning_stay_out_of_the_trimmed_bounds() {
    let (mut points, values) = terrain(1500, |_, _| 0.0);
    let mut random = fastrand::Rng::with_seed(1);
    points.iter_mut().step_by(200).for_each(|point| point[2] = 1e5 * random.f64());
    points[..300_000].fill([0.0; 3]);
    let size = sample_of(Worst::Farthest, &points, &values, 1 << 16).trimmed_bounds().size();
    assert!(size.max_abs() < 1500.0, "{size:?}");
}

#[test]
fn the_colour_jumps_just_beyond_a_limit() {
    let scale = Scale::of(&statistics(&[-40.0, 0.0, 90.0], Some(LIMITS)));
    let is_green = |value| matches!(scale.color(value), [r, g, b] if g > r && g > b);
    assert!([LIMITS.lower, 0.0, LIMITS.upper].into_iter().all(is_green));
    assert!(
        ![LIMITS.lower.next_down(), LIMITS.upper.next_up(), f64::NAN].into_iter().any(is_green)
    );
}

#[test]
fn scales_and_histograms_hold_any_values() {
    let sets =
        [&[0.0][..], &[3.0; 2], &[-2.0, -1.0], &[-1e-9, 2e-9], &[1e9, 1e9 + 1.0], &[0.0, 7.0]];
    let endless = f64::INFINITY;
    let limits = [[0.0, 0.0], [-0.1, 0.2], [2.0, endless], [-endless, -1.5], [-endless, endless]];
    let limits = limits.map(|[lower, upper]| Some(Tolerance { lower, upper }));
    for (values, tolerance) in sets.iter().flat_map(|set| limits.map(|own| (set, own))) {
        for statistics in [statistics(values, tolerance), statistics(values, None)] {
            let scale = Scale::of(&statistics);
            let bars = Histogram::of(&statistics);
            let ends = Vec::from_iter(scale.bands.iter().flat_map(|band| band.range));
            assert!(ends.is_sorted() && ends.iter().all(|end| end.is_finite()), "{scale:?}");
            assert!(values.iter().all(|&value| scale.color(value) != scale.color(f64::NAN)));
            assert_eq!(bars.counts.iter().sum::<u64>(), values.len() as u64, "{values:?}");
        }
    }
}

#[test]
fn a_bar_across_the_limits_is_divided_by_their_counts() {
    let values = [10.001, 10.011, 10.012, 10.013, 10.03];
    let statistics = statistics(&values, Some(Tolerance { lower: 10.01, upper: 10.02 }));
    let bars = Histogram::of(&statistics);
    let bar = bars.counts.iter().position(|&count| count == 5).unwrap();
    let ranks = Vec::from_iter(bars.layers(bar, &statistics).into_iter().map(|layer| layer.0));
    assert_eq!(ranks, [0..1, 1..4, 4..5]);
}

#[test]
fn outliers_ruin_neither_the_scale_nor_the_framing() {
    let (mut points, mut values) = terrain(100, |x, _| x / 100.0);
    values[..200].fill(1e6);
    points[0] = [0.0; 3];
    let statistics = statistics(&values, None);
    assert!(Scale::of(&statistics).bands[0].range[1] < 3.0);
    assert_eq!(Histogram::of(&statistics).beyond, [0, 200]);

    let mut listener = |_| ControlFlow::Continue(());
    let own = section(&points, &values);
    let maps = progress::observe(&mut listener, || {
        Maps::draw(&own, false, 1 << 20, IndexOptions::default())
    })
    .unwrap()
    .unwrap();
    assert!(maps.is_flat && maps.has_outliers && maps.pictures[0].view.pixel < 0.2);
}

#[test]
fn a_section_with_no_value_shows_no_number() {
    let (points, values) = terrain(3, |_, _| f64::NAN);
    let sections = vec![section(&points, &values), section(&[], &[])];
    let page = body(&HtmlReport {
        sections,
        figures: vec![("RMS".into(), Figure::Length(f64::NAN))],
        ..<_>::default()
    });
    assert_eq!(page.matches("No value was measured").count(), 2);
    assert!(["NaN", "<img", "%", "Minimum"].iter().all(|text| !page.contains(text)), "{page}");
}

#[test]
fn a_single_point_and_a_single_face_are_drawn() {
    let vertices = vec![[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
    let values = vec![0.1, f64::NAN, 0.3];
    let point = section(&vertices[..1], &values[..1]);
    let face = section(&vertices, &values);
    let drawing = Drawing::Mesh { vertices, faces: vec![[0, 1, 2]], values };
    let page =
        body(&HtmlReport { sections: vec![point, Section { drawing, ..face }], ..<_>::default() });
    assert_eq!(page.matches("<figure class=\"maps\"").count(), 2);
    assert!(!page.contains("\"NaN") && !page.contains(">NaN"));
}

#[test]
fn an_input_is_hashed_when_it_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scan.xyz");
    std::fs::write(&path, "abc").unwrap();
    let report = HtmlReport::default().input("Cloud", &path).input("Reference", folder.path());
    std::fs::write(&path, "replaced").unwrap();
    let page = body(&report);
    assert!(page.contains("3 bytes, SHA-256 <code>ba7816bf8f01cfea414140de5dae2223b00361a3"));
    assert_eq!(page.matches("SHA-256").count(), 1);
}

#[test]
fn a_file_is_replaced_only_on_request_and_only_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.HTM");
    std::fs::write(&path, "earlier").unwrap();
    assert!(ReportFile::create(&path, false).is_err());
    for name in ["report.pdf", "report", "absent/report.html"] {
        assert!(ReportFile::create(folder.path().join(name), true).is_err());
    }
    let report = HtmlReport::default();
    let options = IndexOptions::default();
    assert!(report.clone().input("Cloud", &path).write(&path, true, options).is_err());
    let mut file = ReportFile::create(&path, true).unwrap();
    let cancelled = progress::observe(|_| ControlFlow::Break(()), || file.draw(&report, options));
    assert!(matches!(cancelled, Err(Error::Cancelled)));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "earlier");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);

    report.write(&path, true, options).unwrap();
    assert!(std::fs::read_to_string(&path).unwrap().starts_with("<!DOCTYPE html>"));
}

#[test]
fn colours_do_not_show_rounding() {
    let mut statistics = Statistics::default();
    statistics.add(&[20f64.next_down(), 20.0, 20f64.next_up()]);
    let scale = super::scale::Scale::of(&statistics);
    assert_eq!(scale.color(statistics.min()), scale.color(statistics.max()));
}
