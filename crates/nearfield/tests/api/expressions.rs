//! What expressions mean, and what is said of faulty ones.

use std::f64::consts::{E, PI};
use std::sync::Arc;

use nearfield::field::{Expression, Field, region_around};

fn value(text: &str) -> f64 {
    let mut value = [0.0];
    Expression::new(text).unwrap().evaluate(&[[0.5, -2.0, 3.0]], &mut value);
    value[0]
}

fn fault(text: &str) -> String {
    Expression::new(text).unwrap_err().to_string()
}

#[test]
fn operators_and_functions_have_their_usual_meaning() {
    #[rustfmt::skip]
    let cases = [
        ("1 + y * z - 4 / y", -3.0), ("-y^2", -4.0), ("2^z^2", 512.0), ("z**-1 * 6", 2.0), ("1 - x - y", 2.5),
        ("y % z", 1.0), ("mod(z, y)", -1.0), ("--.5e1 * x", 2.5), ("pow(y, z)", -8.0), ("4^x", 2.0),
        ("abs(y) + sign(y)", 1.0), ("floor(x) + ceil(x) + round(z + x)", 5.0), ("clamp(z, y, x)", 0.5),
        ("min(x, y, z) * max(x, y, z)", -6.0), ("length(y, z, 6) + hypot(z, 4)", 12.0), ("sqrt(z * 3)", 3.0),
        ("sin(pi * x) + cos(pi * z)", 0.0), ("tan(x)", 0.5f64.tan()), ("asin(x)", PI / 6.0), ("acos(x)", PI / 3.0),
        ("atan(z)", 3f64.atan()), ("atan2(y, -2)", -0.75 * PI), ("tanh(y)", (-2f64).tanh()),
        ("exp(2 * x)", E), ("ln(e^z) + log(1)", 3.0), ("log2(x) + log10(100)", 1.0),
        ("smin(x, x, 1)", 0.25), ("smax(x, x, 1)", 0.75), ("smin(x, z, 1)", 0.5), ("smin(x, x, 0)", 0.5),
    ];
    for (text, expected) in cases {
        assert!(
            (value(text) - expected).abs() < 1e-14 * expected.abs().max(1.0),
            "{text}: {}",
            value(text)
        );
    }
    assert!(
        ["sqrt(y)", "min(sqrt(y), 1)", "max(1, ln(y))", "y^x"]
            .map(value)
            .iter()
            .all(|value| value.is_nan())
    );
}

#[test]
fn remainders_rounding_and_whole_logarithms_are_exact() {
    for (text, expected) in [
        ("mod(1.7, 0.1)", 0.09999999999999987),
        ("mod(-1.7, -0.1)", -0.09999999999999987),
        ("mod(1e17, z)", 1.0),
        ("-1e17 % z", 2.0),
        ("round(0.49999999999999994)", 0.0),
        ("round(-x)", 0.0),
        ("round(2^52 + 1)", 4503599627370497.0),
    ] {
        assert_eq!(value(text), expected, "{text}");
    }
    for power in -307..=308 {
        assert_eq!(value(&format!("log10(1e{power})")), f64::from(power));
    }
    for power in -1022..=1023 {
        assert_eq!(value(&format!("log2({:e})", 2f64.powi(power))), f64::from(power));
    }
    assert!(value("log10(999.99999999999)") < 3.0);
}

#[test]
fn a_fault_has_its_column_and_its_cause() {
    for (text, column, cause) in [
        ("", 1, "expected a number"),
        ("x + * y", 5, "found '*'"),
        ("sin(x", 6, "'(' at column 4 is not closed"),
        ("2 x", 3, "expected an operator"),
        ("x + part", 5, "no value 'part'"),
        ("cosine(x)", 1, "no function 'cosine'"),
        ("1 + min(x)", 5, "takes 2 or more arguments, not 1"),
        ("x + 1.2.3", 5, "not a finite number"),
        ("é + $", 5, "no meaning"),
    ] {
        let fault = fault(text);
        assert!(
            fault.contains(&format!("column {column}: ")) && fault.contains(cause),
            "{text}: {fault}"
        );
    }
}

#[test]
fn length_and_depth_have_limits() {
    let nested = |depth| format!("{}x{}", "(".repeat(depth), ")".repeat(depth));
    assert_eq!((value(&nested(64)), value(&format!("{}x", "x+".repeat(8191)))), (0.5, 4096.0));
    assert!(
        fault(&nested(65)).contains("more than 64 deep")
            && fault(&"x^".repeat(8000)).contains("64 deep")
    );
    assert!(fault(&"x+".repeat(8193)).contains("at most 16384 characters"));
    let doubled = |leaf: Arc<dyn Field>, _| {
        Expression::with_leaves("a + b", [("a", leaf.clone()), ("b", leaf)])
            .map(|sum| Arc::new(sum) as _)
    };
    let nested = |depth| (0..depth).try_fold(Arc::new(Expression::new("x").unwrap()) as _, doubled);
    assert!(
        nested(9).is_ok()
            && nested(10).is_err_and(|error| error.to_string().contains("at most 1024 fields"))
    );
}

#[test]
fn leaves_need_free_names() {
    let leaf: Arc<dyn Field> = Arc::new(|[x, _, _]: [f64; 3]| x);
    for names in [["x", "a"], ["sin", "a"], ["a", "a"], ["a b", "c"], ["", "c"], ["1a", "c"]] {
        let error =
            Expression::with_leaves("1", names.map(|name| (name, leaf.clone()))).unwrap_err();
        assert!(error.to_string().starts_with("a leaf cannot be named"), "{error}");
    }
}

#[test]
fn the_box_of_a_solid_is_found_from_its_bounds() {
    let region = |text| region_around(&Expression::new(text).unwrap(), 0.0, 0.0).unwrap();
    let ball = region("length(x - 500, y, z / 2) - 10");
    let corners = [ball.min, ball.max].concat();
    assert!(
        corners
            .iter()
            .zip([490.0, -10.0, -20.0, 510.0, 10.0, 20.0])
            .all(|(a, b)| (a - b).abs() < 1e-9),
        "{ball:?}"
    );
    assert_eq!(region("sin(x) + z").max, [2.0; 3]);
}

#[test]
fn so_is_that_of_a_formula_that_names_a_coordinate_twice() {
    let ball = 1.25f64.sqrt();
    for (text, low, high) in [
        ("x*x + y*y + z*z - x - 1", [0.5 - ball, -ball, -ball], [0.5 + ball, ball, ball]),
        ("(x^2 + y^2 + z^2 + 0.84)^2 - 4*(x^2 + y^2)", [-1.4, -1.4, -0.4], [1.4, 1.4, 0.4]),
        (
            "(x^2 + 9/4*y^2 + z^2 - 1)^3 - x^2*z^3 - 9/80*y^2*z^3",
            [-1.13, -0.67, -1.0],
            [1.13, 0.67, 1.23],
        ),
        ("x^4 - 5*x^2 + y^4 - 5*y^2 + z^4 - 5*z^2 + 11.8", [-2.26; 3], [2.26; 3]),
        ("length(x, y, z) - 1 + 0.2*x", [-1.25, -1.02, -1.02], [0.83, 1.02, 1.02]),
        ("max(abs(x + y), abs(x - y), abs(z)) - 5e-6", [-5e-6; 3], [5e-6; 3]),
    ] {
        let found = region_around(&Expression::new(text).unwrap(), 0.0, 0.0).unwrap();
        for axis in 0..3 {
            let margins = [low[axis] - found.min[axis], found.max[axis] - high[axis]];
            let shares = margins.map(|margin| margin / (high[axis] - low[axis]));
            assert!(shares.iter().all(|share| (-1e-9..0.25).contains(share)), "{text}: {found:?}");
        }
    }
}
