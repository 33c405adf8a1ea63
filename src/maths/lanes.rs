//! Arithmetic on several channels at once.

use faer::traits::pulp::{Arch, Simd, WithSimd};
pub(crate) use wide::f32x8 as Vector;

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

/// For the arithmetic of every row. Left to itself, the compiler splits lanes up or mixes groups.
#[inline(always)]
pub(crate) fn vector(lanes: Lanes) -> Vector {
    Vector::from_array(lanes)
}

#[inline(always)]
pub(crate) fn all(value: f32) -> Vector {
    Vector::splat(value)
}

#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a_groups, a_rest), (b_groups, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let ((a_fours, a_groups), (b_fours, b_groups)) =
        (a_groups.as_chunks::<4>(), b_groups.as_chunks::<4>());
    // With one sum, each addition would wait for the one before.
    let mut fours = [all(0.0); 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        for at in 0..4 {
            fours[at] += vector(a[at]) * vector(b[at]);
        }
    }
    let mut sums = (fours[0] + fours[1]) + (fours[2] + fours[3]);
    for (a, b) in a_groups.iter().zip(b_groups) {
        sums += vector(*a) * vector(*b);
    }
    sums.reduce_add() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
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
pub(crate) fn clipped(values: Vector, most: Vector) -> Vector {
    values.fast_min(most).fast_max(-most)
}

#[inline(always)]
pub(crate) fn highest(values: Vector) -> f32 {
    let [a, b, c, d, e, f, g, h] = values.to_array();
    let half =
        wide::f32x4::from_array([a, b, c, d]).fast_max(wide::f32x4::from_array([e, f, g, h]));
    let [a, b, c, d] = half.to_array();
    larger(larger(a, c), larger(b, d))
}

/// Reads the start of `items`. In a fleet a device's state has left the cache by its next sample,
/// and asking for all of it at once costs one wait in place of a dozen.
#[inline(always)]
pub(crate) fn preload<T: Copy>(items: &[T]) {
    let (count, stride) = (512_usize.div_ceil(size_of::<T>()), (64 / size_of::<T>()).max(1));
    items.iter().take(count).step_by(stride).for_each(|item| _ = std::hint::black_box(*item));
}
