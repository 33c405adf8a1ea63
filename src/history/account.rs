//! Says in a line what rows a history has become.

use itertools::Itertools;
use rayon::prelude::*;

use crate::{
    names::{count, list},
    rows::{
        frame::{Timing, has_missing},
        series::Series,
    },
};

pub(super) fn of_rows(all: &[Series], timing: &Timing) -> String {
    let devices: Vec<&str> = all.iter().map(|series| series.device.as_str()).collect();
    let rows = count(all.iter().map(|series| series.times.len()).sum(), "row");
    let channels = count(all.iter().flat_map(Series::names).unique().count(), "channel");
    let pace = match timing.irregular {
        true => format!("at no fixed period, and up to {} apart", timing.gap),
        false => format!("one every {}", timing.period),
    };
    let mut words = format!("That gave {rows} of {channels} for {}, {pace}.", list(&devices));
    let units = all
        .iter()
        .flat_map(|series| &series.units)
        .unique()
        .map(|(name, unit)| format!("{name} in {unit}"));
    let holes = all.iter().flat_map(|series| {
        let rows = series.values.par_chunks(series.channels.len()).filter(|row| has_missing(row));
        rows.collect::<Vec<_>>().into_iter().flat_map(|row| {
            series.names().zip(row).filter(|(_, value)| value.is_nan()).map(|(name, _)| name)
        })
    });
    let holes = holes
        .counts()
        .into_iter()
        .sorted_by_key(|(name, holes)| (std::cmp::Reverse(*holes), *name));
    let holes = holes.map(|(name, holes)| format!("{holes} of {name}"));
    for (what, parts) in [("Units", units.collect_vec()), ("Missing", holes.collect_vec())] {
        words.extend((!parts.is_empty()).then(|| format!(" {what}: {}.", list(&parts))));
    }
    words
}
