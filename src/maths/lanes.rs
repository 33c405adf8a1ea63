//! Arithmetic on several channels at once.

pub(crate) use fearless_simd::f32x8 as Vector;
use fearless_simd::prelude::*;

/// Runs `job` compiled for this processor's vector instructions, which `simd` stands for. Only
/// code that is inlined into it gains, and arithmetic on a [`Vector`] that is not becomes slow.
macro_rules! vectorised {
    ($simd:pat => $job:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $job)
    };
}
pub(crate) use vectorised;

/// Channels are worked on this many at a time, so that the work vectorises.
pub(crate) const LANES: usize = 8;
pub(crate) type Lanes = [f32; LANES];

/// For the arithmetic of every row. Left to itself, the compiler splits lanes up or mixes groups.
pub(crate) trait Vectors: Simd {
    #[inline(always)]
    fn vector(self, lanes: Lanes) -> Vector<Self> {
        Vector::load_array(self, lanes)
    }

    #[inline(always)]
    fn all(self, value: f32) -> Vector<Self> {
        Vector::splat(self, value)
    }

    #[inline(always)]
    fn dot(self, a: &[f32], b: &[f32]) -> f32 {
        let ((a_groups, a_rest), (b_groups, b_rest)) = (a.as_chunks(), b.as_chunks());
        let ((a_fours, a_groups), (b_fours, b_groups)) =
            (a_groups.as_chunks::<4>(), b_groups.as_chunks::<4>());
        // With one sum, each addition would wait for the one before.
        let mut fours = [self.all(0.0); 4];
        for (a, b) in a_fours.iter().zip(b_fours) {
            for at in 0..4 {
                fours[at] = self.vector(a[at]).mul_add(b[at], fours[at]);
            }
        }
        let mut sums = (fours[0] + fours[1]) + (fours[2] + fours[3]);
        for (&a, &b) in a_groups.iter().zip(b_groups) {
            sums = self.vector(a).mul_add(self.vector(b), sums);
        }
        sums.reduce_sum() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
    }
}

impl<S: Simd> Vectors for S {}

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

pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    vectorised!(simd => simd.dot(a, b))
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
pub(crate) fn padded<T: Copy>(values: impl IntoIterator<Item = T>, padding: T) -> Vec<[T; LANES]> {
    let mut values: Vec<T> = values.into_iter().collect();
    values.resize(values.len().next_multiple_of(LANES), padding);
    values.as_chunks().0.to_vec()
}

#[inline(always)]
pub(crate) fn clipped<S: Simd>(values: Vector<S>, most: Vector<S>) -> Vector<S> {
    values.min(most).max(-most)
}
