//! How many principal components to keep.

use std::f64::consts::PI;

use super::{Components, FitError};

/// The press rule watches the third component.
const FEWEST: usize = 3;

/// The closest sequence that never rises, by pooling adjacent violators.
pub(super) fn never_rising(values: &[f64]) -> Vec<f64> {
    let mut pools: Vec<(f64, usize)> = Vec::new();
    for &value in values {
        let (mut sum, mut size) = (value, 1);
        while let Some(pool) = pools.pop_if(|pool| pool.0 / (pool.1 as f64) < sum / size as f64) {
            (sum, size) = (sum + pool.0, size + pool.1);
        }
        pools.push((sum, size));
    }
    pools.into_iter().flat_map(|(sum, size)| std::iter::repeat_n(sum / size as f64, size)).collect()
}

/// The eigenvalues that uncorrelated data of this shape stays under about 95 times in 100:
/// quantiles of the Marchenko-Pastur law, which spares simulating such data.
pub(super) fn parallel_line(rows: f64, columns: usize) -> Vec<f64> {
    const STEPS: usize = 1 << 15;
    let ratio = columns as f64 / (rows - 1.0);
    let mut line = Vec::with_capacity(columns);
    let mut above = 0.0;
    for step in 0..STEPS {
        let (sine, cosine) = (PI * (step as f64 + 0.5) / STEPS as f64).sin_cos();
        let value = 1.0 + ratio + 2.0 * ratio.sqrt() * cosine;
        while line.len() < columns && above >= line.len() as f64 {
            line.push(value);
        }
        above += columns as f64 * 2.0 * sine * sine / (value * STEPS as f64);
    }
    line.resize(columns, 0.0);
    line
}

pub(super) fn above_chance(eigenvalues: &[f64], rows: f64) -> usize {
    let line = parallel_line(rows, eigenvalues.len());
    eigenvalues.iter().zip(line).take_while(|(value, chance)| *value > chance).count()
}

/// How many components to keep, and why in words.
pub(super) fn choose(
    rule: Components,
    eigenvalues: &[f64],
    rows: f64,
) -> Result<(usize, String), FitError> {
    let total: f64 = eigenvalues.iter().sum();
    let most = eigenvalues.len().min(rows as usize - 2);
    let (kept, why) = match rule {
        Components::Count(asked) if asked == 0 || asked > most => {
            return Err(FitError::ComponentCount { asked, most });
        }
        Components::Count(asked) => (asked, "as asked".into()),
        Components::Share(share) if !(share > 0.0 && share <= 1.0) => {
            return Err(FitError::Share(share));
        }
        Components::Share(share) => {
            let mut explained = 0.0;
            let short = eigenvalues.iter().take_while(|value| {
                explained += *value;
                explained < share * total
            });
            ((short.count() + 1).min(most), format!("the fewest that reach {}%", share * 100.0))
        }
        Components::Parallel => match above_chance(eigenvalues, rows).min(most) {
            found if found >= FEWEST => (found, "chosen by parallel analysis".into()),
            found => (FEWEST.min(most), format!("the minimum; parallel analysis found {found}")),
        },
    };
    let percent = 100.0 * eigenvalues[..kept].iter().sum::<f64>() / total;
    let columns = eigenvalues.len();
    let note =
        format!("{kept} of {columns} components explain {percent:.0}% of the variance ({why}).");
    Ok((kept, note))
}
