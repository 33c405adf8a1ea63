//! Order statistics.

/// The value at this share of the way up, rounding the rank down; 0 if there is none.
pub(crate) fn quantile(values: &mut [f64], share: f64) -> f64 {
    if values.is_empty() {
        return 0.0;
    }
    *values.select_nth_unstable_by(((values.len() - 1) as f64 * share) as usize, f64::total_cmp).1
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> f64 {
    quantile(&mut values.collect::<Vec<_>>(), 0.5)
}
