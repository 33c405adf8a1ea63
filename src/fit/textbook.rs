//! The textbook's limits of T² and SPE.

use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor, Normal};

use crate::chart::limit::Limits;

const TEXTBOOK_CONFIDENCE: f64 = 0.99;
/// Keeps a limit positive when its statistic is always zero.
const LEAST_LIMIT: f64 = 1e-6;

pub(super) fn limits(eigenvalues: &[f64], kept: usize, rows: f64) -> Limits {
    Limits::textbook(hotelling(kept as f64, rows), spe_limit(&eigenvalues[kept..]))
}

pub(super) fn chi_squared_quantile(freedom: f64, probability: f64) -> f64 {
    ChiSquared::new(freedom).map_or(f64::NAN, |law| law.inverse_cdf(probability))
}

/// The F limit of T² for a new observation.
fn hotelling(kept: f64, rows: f64) -> f64 {
    // statrs loses the F quantile's accuracy on many rows, where it has all but become χ²'s.
    let quantile = if rows > 1e5 {
        let chi = chi_squared_quantile(kept, TEXTBOOK_CONFIDENCE);
        chi / kept * (1.0 + (chi - kept + 2.0) / (2.0 * (rows - kept)))
    } else {
        FisherSnedecor::new(kept, rows - kept)
            .map_or(f64::NAN, |law| law.inverse_cdf(TEXTBOOK_CONFIDENCE))
    };
    kept * (rows * rows - 1.0) / (rows * (rows - kept)) * quantile
}

/// Jackson and Mudholkar's limit of SPE, from the eigenvalues left out.
fn spe_limit(left_out: &[f64]) -> f64 {
    let [a, b, c] = [1, 2, 3].map(|power| left_out.iter().map(|v| v.powi(power)).sum::<f64>());
    if a < LEAST_LIMIT {
        return LEAST_LIMIT;
    }
    let h = 1.0 - 2.0 * a * c / (3.0 * b * b);
    if h < 1e-3 {
        // Their approximation breaks down here; Box's does not.
        return b / a * chi_squared_quantile(a * a / b, TEXTBOOK_CONFIDENCE);
    }
    let z = Normal::standard().inverse_cdf(TEXTBOOK_CONFIDENCE);
    a * (z * h * (2.0 * b).sqrt() / a + 1.0 + b * h * (h - 1.0) / (a * a)).powf(1.0 / h)
}
