//! How a backtest compares with the user's own labels.

use crate::time::{Micros, Time};

#[derive(Clone, Debug, Default)]
pub struct Outcomes {
    /// Samples, by whether they are labelled faulty and then by whether they were flagged.
    pub samples: [[u64; 2]; 2],
    /// Stretches of faulty samples.
    pub faults: usize,
    /// For each fault that was flagged, how long that took.
    pub delays: Vec<Micros>,
    /// Stretches of flagged samples with no faulty one among them.
    pub false_alarms: usize,
}

/// Where one device stands in its labels.
#[derive(Debug, Default)]
pub struct Progress {
    /// The start of the present fault, and whether it has been flagged.
    fault: Option<(Time, bool)>,
    /// Whether the present flagged stretch is counted as false.
    flagged: Option<bool>,
}

impl Progress {
    pub(super) fn is_in_fault(&self) -> bool {
        self.fault.is_some()
    }
}

impl Outcomes {
    pub(super) fn add(&mut self, progress: &mut Progress, time: Time, faulty: bool, flagged: bool) {
        self.samples[usize::from(faulty)][usize::from(flagged)] += 1;
        self.faults += usize::from(faulty && progress.fault.is_none());
        progress.fault = faulty.then(|| progress.fault.unwrap_or((time, false)));
        if let Some((start, caught @ false)) = progress.fault.as_mut().filter(|_| flagged) {
            *caught = true;
            self.delays.push(time - *start);
        }
        self.false_alarms += usize::from(flagged && progress.flagged.is_none());
        progress.flagged = flagged.then(|| progress.flagged.unwrap_or(true));
        if let Some(is_false @ true) = progress.flagged.as_mut().filter(|_| faulty) {
            *is_false = false;
            self.false_alarms -= 1;
        }
    }

    /// The share of the faulty, or of the healthy, samples that were flagged.
    pub fn flagged(&self, faulty: bool) -> Option<f64> {
        let [quiet, flagged] = self.samples[usize::from(faulty)];
        (quiet + flagged > 0).then(|| flagged as f64 / (quiet + flagged) as f64)
    }

    pub fn median_delay(&self) -> Option<Micros> {
        let mut delays = self.delays.clone();
        delays.sort_unstable();
        delays.get(delays.len() / 2).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faults_delays_and_false_alarms_are_counted() {
        let (mut outcomes, mut progress) = (Outcomes::default(), Progress::default());
        let (labels, flags) = ("....###...##..", ".#....###....#");
        for (time, (label, flag)) in (0..).zip(labels.chars().zip(flags.chars())) {
            outcomes.add(&mut progress, Time(time), label == '#', flag == '#');
        }
        assert_eq!(
            (outcomes.faults, &outcomes.delays[..], outcomes.false_alarms),
            (2, &[2][..], 2)
        );
        assert_eq!((outcomes.flagged(true), outcomes.flagged(false)), (Some(0.2), Some(4.0 / 9.0)));
    }
}
