//! Arithmetic on several channels at once.

use faer::traits::pulp::{Arch, Simd, WithSimd};

/// Runs `job` compiled for the widest vector instructions of this processor. Only code that is
/// inlined into it gains.
#[inline(always)]
pub(crate) fn vectorised<R>(job: impl FnOnce() -> R) -> R {
    struct Job<F>(F);
    impl<R, F: FnOnce() -> R> WithSimd for Job<F> {
        type Output = R;
        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) -> R {
            self.0()
        }
    }
    Arch::new().dispatch(Job(job))
}

/// Channels are worked on this many at a time, so that the work vectorises.
pub(crate) const LANES: usize = 8;
pub(crate) type Lanes = [f32; LANES];

#[inline(always)]
pub(crate) fn lanes(value: impl Fn(usize) -> f32) -> Lanes {
    let mut lanes = [0.0; LANES];
    for (index, lane) in lanes.iter_mut().enumerate() {
        *lane = value(index);
    }
    lanes
}

/// Unlike `f32::max`, this is one instruction. It gives `b` if `a` is NaN.
#[inline(always)]
pub(crate) fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
pub(crate) fn smaller(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(always)]
pub(crate) fn across(values: Lanes, join: impl Fn(f32, f32) -> f32) -> f32 {
    let half = [0, 1, 2, 3].map(|lane| join(values[lane], values[lane + 4]));
    join(join(half[0], half[2]), join(half[1], half[3]))
}

#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a_groups, a_rest), (b_groups, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a_groups.iter().zip(b_groups) {
        sums = lanes(|lane| sums[lane] + a[lane] * b[lane]);
    }
    across(sums, |a, b| a + b) + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// `sum += weight × vector`
#[inline(always)]
pub(crate) fn add_scaled(sum: &mut [f32], weight: f32, vector: &[f32]) {
    for (sum, value) in sum.iter_mut().zip(vector) {
        *sum += weight * value;
    }
}

/// The groups of lanes that hold so many channels.
pub(crate) fn groups(channels: usize) -> usize {
    channels.div_ceil(LANES)
}

/// One value for each channel, with `padding` in the lanes left over.
pub(crate) fn padded(values: impl IntoIterator<Item = f32>, padding: f32) -> Vec<Lanes> {
    let mut values: Vec<f32> = values.into_iter().collect();
    values.resize(values.len().next_multiple_of(LANES), padding);
    values.as_chunks().0.to_vec()
}

#[inline(always)]
pub(crate) fn clipped(value: f32, most: f32) -> f32 {
    larger(smaller(value, most), -most)
}

/// Of all the values and 0.
#[inline(always)]
pub(crate) fn highest(values: &[Lanes]) -> f32 {
    let mut most = [0.0; LANES];
    for group in values {
        most = lanes(|i| larger(group[i], most[i]));
    }
    across(most, larger)
}
