//! Finds the dirt that would blind a model if it were learned: error codes, spikes, and the odd
//! stretch in which one sensor was wild on its own. A machine's stops and upsets are left in.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use super::TrainingData;
use crate::constants::{FAR_DEVIATIONS, RARE_STRETCHES, SET_POINT_MOVES, WILD_GAP};
use crate::maths::runs::{count, joined};
use crate::maths::table::Table;
use crate::model::Diagnostics;
use crate::names::{self, list};
use crate::rows::error_code::ErrorCode;

const LONGEST_SPIKE: usize = 2;
/// In a larger share of the rows, spikes are what the machine does.
const MOST_SPIKES: f64 = 0.05;
/// A wild value that comes this often, to the last digit, is no measurement.
const FEWEST_REPEATS: usize = 3;

/// In levels.
#[derive(Clone, Copy)]
pub(super) struct Fences {
    /// Beyond this, a channel shows that the machine is in another state.
    far: f32,
    wild: f32,
    /// It mostly rests, so what it does otherwise cannot be judged by its distance.
    rests: bool,
}

impl Fences {
    /// Around levels that lie at these ascending distances from their median, which is `size` from 0.
    pub fn around(distances: &[f64], size: f64) -> Self {
        let at = |share: f64| (distances.len() as f64 * share) as usize;
        let distance = |rank: usize| distances.get(rank).copied().unwrap_or(0.0);
        // A heavy tail runs on without a gap, and a coarse sensor's gaps are small beside its size.
        let edge = |rank: usize| distance(rank).max(size / 10.0);
        let is_gap = |&rank: &usize| edge(rank) > 0.0 && distance(rank + 1) > WILD_GAP * edge(rank);
        let outer = (at(0.6)..at(0.99)).find(is_gap).map_or(distance(at(0.99)), edge);
        let far = FAR_DEVIATIONS * 1.4826 * distance(at(0.5));
        Self { far: far as f32, wild: (WILD_GAP * outer) as f32, rests: distance(at(0.8)) == 0.0 }
    }
}

/// Whether a reading is one that devices send for a failure: all nines, or the end of an integer's
/// or a float's range, with the decimal point anywhere.
pub(super) fn is_sentinel(reading: f64) -> bool {
    const ENDS: [f64; 12] = [
        999.0,
        9999.0,
        99_999.0,
        999_999.0,
        9_999_999.0,
        32_767.0,
        32_768.0,
        65_535.0,
        65_536.0,
        2_147_483_647.0,
        2_147_483_648.0,
        4_294_967_295.0,
    ];
    let is_end = |digits: f64| ENDS.iter().any(|end| (digits - end).abs() < 1e-7 * end);
    reading.abs() > 1e37 || [1.0, 10.0, 100.0].iter().any(|shift| is_end(reading.abs() * shift))
}

/// Takes the dirt out of `levels` as missing, and says so.
pub(super) fn screen(
    data: &TrainingData,
    levels: &mut Table,
    fences: &[Fences],
    Diagnostics { notes, error_codes, .. }: &mut Diagnostics,
) {
    let is_odd = |sample: &[f32]| {
        sample
            .iter()
            .zip(fences)
            .fold(false, |odd, (level, fences)| odd | (level.abs() > fences.wild))
    };
    let rows = levels.values.par_chunks(levels.width).enumerate();
    let odd: Vec<usize> = rows.filter(|(_, sample)| is_odd(sample)).map(|(row, _)| row).collect();
    let is_far = |(level, fences): (&f32, &Fences)| level.abs() > fences.far;
    let mut company = vec![0; data.rows()];
    for &row in &odd {
        company[row] = levels.sample(row).iter().zip(fences).filter(|it| is_far(*it)).count();
    }
    let is_alone = |rows: &[usize]| {
        levels.width > 1 && 2 * rows.iter().filter(|&&row| company[row] > 1).count() < rows.len()
    };

    let dirt_of = |(channel, fences): (usize, &Fences)| {
        let is_wild = |row: &usize| levels.sample(*row)[channel].abs() > fences.wild;
        let mut repeats: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
        for row in odd.iter().copied().filter(is_wild) {
            repeats.entry(data.row(row)[channel].to_bits()).or_default().push(row);
        }
        let moves =
            || (1..data.rows()).filter(|&row| data.row(row)[channel] != data.row(row - 1)[channel]);
        // Each value of a set point is far from the others.
        let rests = fences.rests
            || (!repeats.is_empty()
                && moves().count() as f64 <= SET_POINT_MOVES * data.rows() as f64);
        let is_code = |reading: f64, rows: &[usize]| {
            let repeats = !rests && reading != 0.0 && rows.len() >= FEWEST_REPEATS;
            let is_set_apart = fences.wild > 0.0 || 2 * rows.len() < data.rows();
            (is_sentinel(reading) && is_set_apart) || (repeats && is_alone(rows))
        };
        let (codes, rest): (Vec<_>, Vec<_>) =
            repeats.into_iter().partition(|(bits, rows)| is_code(f64::from_bits(*bits), rows));
        let mut wild: Vec<usize> = rest.into_iter().flat_map(|(_, rows)| rows).collect();
        wild.sort_unstable();
        let (mut spikes, mut lasting): (Vec<Range<usize>>, _) =
            joined(wild).into_iter().filter(|_| !rests).partition(|it| it.len() <= LONGEST_SPIKE);
        let spike_share = count(&spikes) as f64 / data.rows() as f64;
        spikes.retain(|_| spike_share <= MOST_SPIKES);
        let is_rare = lasting.len() <= RARE_STRETCHES;
        lasting.retain(|stretch| is_rare && is_alone(&Vec::from_iter(stretch.clone())));
        (codes, [spikes, lasting].concat())
    };
    let dirt: Vec<_> = fences.iter().enumerate().map(dirt_of).collect();

    let (mut told, mut wild_names, mut wild_values) = (vec![], vec![], 0);
    for (channel, (codes, wild)) in dirt.into_iter().enumerate() {
        let name = data.channels[channel].name.as_str();
        wild_values += count(&wild);
        wild_names.extend((!wild.is_empty()).then_some(name));
        let coded = codes.iter().flat_map(|(_, rows)| rows.iter().copied());
        coded
            .chain(wild.into_iter().flatten())
            .for_each(|row| levels.sample_mut(row)[channel] = f32::NAN);
        for (bits, rows) in codes {
            error_codes.push(ErrorCode { channel: Some(name.into()), value: f64::from_bits(bits) });
            told.push(format!(
                "{:?} in {name} ({})",
                f64::from_bits(bits),
                names::count(rows.len(), "time")
            ));
        }
    }
    if !told.is_empty() {
        notes.push(format!("Taken as error codes, here and while watching: {}.", list(&told)));
    }
    if wild_values > 0 {
        notes.push(format!(
            "Wild values were taken as missing: {wild_values}, in {}.",
            list(&wild_names)
        ));
    }
}
