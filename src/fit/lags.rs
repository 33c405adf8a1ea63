//! The number of lags, by the procedure of Ku, Storer and Georgakis (1995).

use std::ops::Range;

use super::components::above_chance;
use super::moments::Moments;
use super::{FitError, MAX_COLUMNS};
use crate::maths::eigen::Eigen;
use crate::maths::runs::{count, lagged};
use crate::maths::table::Table;

const MOST: usize = 10;
const ROWS_A_COLUMN: usize = 2;

/// Adds lags while each brings a new linear relation. A relation is a component that parallel
/// analysis does not keep, and one found at an earlier lag recurs once for each lag added since.
pub(super) fn choose(
    signals: &Table,
    stretches: &[Range<usize>],
) -> Result<(usize, String), FitError> {
    let mut found: Vec<isize> = Vec::new();
    let why = loop {
        let lags = found.len();
        let (runs, columns) = (lagged(stretches, lags), signals.width * (lags + 1));
        if lags > MOST || columns > MAX_COLUMNS || count(&runs) < ROWS_A_COLUMN * columns {
            break "the data is too short or too wide to try more";
        }
        let moments = Moments::of(signals, &runs, lags);
        let eigen = Eigen::of(moments.covariance(&moments.means(), &moments.scales()).as_ref())
            .ok_or(FitError::Numerical)?;
        let relations = (columns - above_chance(&eigen.values, moments.count)) as isize;
        let recurring: isize =
            found.iter().zip((2..lags as isize + 2).rev()).map(|(a, b)| a * b).sum();
        if lags > 0 && relations <= recurring {
            break "one more brings no new relation among the channels";
        }
        found.push(relations - recurring);
    };
    let lags = found.len().saturating_sub(1);
    Ok((lags, format!("Lags: {lags}, by the procedure of Ku, Storer and Georgakis; {why}.")))
}
