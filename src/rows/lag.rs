//! The lag window: each sample stacked with those before it.

use ringbuf::LocalRb;
use ringbuf::storage::Heap;
use ringbuf::traits::Observer;

use crate::maths::cache::prefetch;

/// The last `lags + 1` samples of one device.
pub struct LagWindow {
    values: LocalRb<Heap<f32>>,
    width: usize,
}

impl LagWindow {
    /// A window for samples of `width` values, which must be at least one.
    pub fn new(width: usize, lags: usize) -> Self {
        Self { values: LocalRb::new(width * (lags + 1)), width }
    }

    /// Adds a sample, dropping the oldest if the window is full.
    pub fn push(&mut self, sample: &[f32]) {
        debug_assert_eq!(sample.len(), self.width);
        if self.values.is_full() {
            self.values.skip(self.width);
        }
        self.values.push_slice(sample);
    }

    #[inline(always)]
    pub fn prefetch(&mut self) {
        let (older, newer) = self.values.as_slices();
        prefetch(older);
        prefetch(newer);
    }

    pub fn is_full(&self) -> bool {
        self.values.is_full()
    }

    pub fn clear(&mut self) {
        self.values.clear();
    }

    /// The samples held, newest first.
    pub fn samples(&mut self) -> impl Iterator<Item = &[f32]> {
        // The capacity is a whole number of samples, so none straddles the ring's seam.
        let (older, newer) = self.values.as_slices();
        newer.rchunks(self.width).chain(older.rchunks(self.width))
    }

    /// Writes the lagged row: the samples side by side, newest first.
    pub fn stack(&mut self, row: &mut [f32]) {
        let width = self.width;
        for (sample, cells) in self.samples().zip(row.chunks_mut(width)) {
            cells.copy_from_slice(sample);
        }
    }

    /// Replaces the newest sample, once its missing values have been estimated.
    pub fn amend(&mut self, sample: &[f32]) {
        let (older, newer) = self.values.as_mut_slices();
        let last = if newer.is_empty() { older } else { newer };
        if let Some(newest) = last.rchunks_mut(self.width).next() {
            newest.copy_from_slice(sample);
        }
    }
}
