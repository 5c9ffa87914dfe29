//! Fields of one's own, in CUDA C++ and as PTX.

use std::sync::Arc;

use fastrand::Rng;
use nearfield::field::{CudaField, Expression, Field, Region, Resolution, Sampler, SurfaceOptions};
use nearfield::{Device, Error, IndexOptions, Sign};

use super::cubes::closed_volume;
use super::mls::mls;
use crate::shapes::{Shape, uniform};

const EXAMPLE: &str = include_str!("../../../../../examples/fields/integral_mls.cu");
const BALL: &str = r#"
#include "nearfield.cuh"
__device__ double field(double3 at, const nearfield::Array* arrays) {
    return norm3d(at.x, at.y, at.z) - arrays[0].as<double>()[0];
}
__device__ double2 bound(double3 min, double3 max, const nearfield::Array* arrays) {
    double reach = norm3d(max.x - min.x, max.y - min.y, max.z - min.z) + 1e-9, value = field(min, arrays);
    return make_double2(value - reach, value + reach);
}
NEARFIELD_BOUND(bound)
"#;

/// The field y, with the kernel that the header defines.
const PTX: &str = "
.version 6.0
.target sm_60
.address_size 64
.visible .entry nearfield_values(.param .u64 points, .param .u64 values, .param .u32 count, .param .u64 arrays) {
    .reg .u32 %r<4>; .reg .u64 %a; .reg .f64 %y; .reg .pred %past;
    mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x; mad.lo.u32 %r0, %r0, %r1, %r2;
    ld.param.u32 %r3, [count]; setp.ge.u32 %past, %r0, %r3; @%past ret;
    ld.param.u64 %a, [points]; mad.wide.u32 %a, %r0, 24, %a; ld.f64 %y, [%a+8];
    ld.param.u64 %a, [values]; mad.wide.u32 %a, %r0, 8, %a; st.f64 [%a], %y;
    ret;
}";

fn compile(source: &str, arrays: &[&[u8]]) -> Result<CudaField, Error> {
    // SAFETY: the sources here read only within their arrays.
    unsafe { CudaField::compile(source, arrays) }
}

fn compiling_a_field_is_a_clear_error() {
    for source in [BALL, EXAMPLE] {
        assert!(
            matches!(compile(source, &[]), Err(Error::Device(why)) if why.starts_with("cuda: "))
        );
    }
}

fn a_field_in_cuda_gets_values_bounds_and_a_surface() {
    let ball = compile(BALL, &[&0.5f64.to_ne_bytes()]);
    let ball: Arc<dyn Field> = Arc::new(ball.unwrap());
    assert!(*ball.bound(Region { min: [1.0; 3], max: [1.1; 3] }).unwrap().start() > 1.0);
    let half =
        Sampler::new(Expression::with_leaves("max(ball, z)", [("ball", ball.clone())]).unwrap())
            .unwrap();
    assert_eq!(
        (half.values(&[[3.0, 0.0, 0.0]]).unwrap(), half.device()),
        (vec![2.5], Device::Cuda)
    );
    let layout = Resolution::Longest(200).over(Region { min: [-1.0; 3], max: [1.0; 3] }).unwrap();
    let volume = closed_volume(&half.surface(layout, SurfaceOptions::default()).unwrap());
    assert!((volume - std::f64::consts::PI / 12.0).abs() < 1e-3, "{volume}");

    let on_cpu = Sampler::shared(ball, IndexOptions::default().device(Device::Cpu));
    assert!(matches!(on_cpu, Err(Error::Device(why)) if why.contains("only on cuda")));
    assert!(
        matches!(compile("\nnonsense", &[]), Err(Error::Argument(log)) if log.contains("field.cu(2)"))
    );
    assert!(compile("", &[]).is_err());
    // SAFETY: the kernel is the header's.
    let height = Sampler::new(unsafe { CudaField::from_ptx(PTX, &[]) }.unwrap()).unwrap();
    assert_eq!(height.values(&[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]).unwrap(), [2.0, 5.0]);
}

fn the_example_in_cuda_is_integral_mls() {
    let shape = Shape::torus(24, 10);
    let mut rng = Rng::with_seed(0);
    let points: Vec<_> = (0..500).map(|_| (uniform(&mut rng) * 2.0).to_array()).collect();
    let expected = mls(Device::Cuda, &shape, Sign::None, None, &points);
    let arrays = [bytemuck::cast_slice(&shape.vertices), bytemuck::cast_slice(&shape.faces)];
    let field = compile(EXAMPLE, &arrays);
    let found = Sampler::new(field.unwrap()).unwrap().values(&points).unwrap();
    assert!(
        found.iter().zip(expected).all(|(found, expected)| (found / expected - 1.0).abs() < 1e-10)
    );
}

tests! {
    NO_CUDA: compiling_a_field_is_a_clear_error;
    CUDA: a_field_in_cuda_gets_values_bounds_and_a_surface, the_example_in_cuda_is_integral_mls;
}
