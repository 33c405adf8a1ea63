//! From the charts' ratios to an episode: its severity, the channels to blame, what is news, and
//! the evidence that clears it.

pub(crate) mod diagnosis;
pub(crate) mod explain;
pub(crate) mod recent;
mod suspect;

use serde::{Deserialize, Serialize};

pub use suspect::Blame;

use crate::chart::Chart;
use crate::chart::Severity;
use crate::chart::board::{Board, Ratios, State};
use crate::chart::shift::{RESIDUAL_WINDOWS, Shift};
use crate::constants::{CLIP, MUCH_WORSE, NORMAL_RATIO, QUIET_ROWS};
use crate::expect::Expectation;
use crate::expect::row::{Row, Source};
use recent::Recent;
use suspect::{Proof, Suspect};

/// Each costs the other channels a witness, and this many faults at once are seldom apart.
const MOST_ISOLATED: usize = 3;
const LONGEST_QUIET: u32 = 64 * QUIET_ROWS;

/// What an episode needs to know of its model and settings.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    off_delay: u32,
    /// The rows that fill the averages.
    longest_window: u32,
    /// For each channel, the residual that no healthy machine keeps up for long. A fault's size is
    /// measured in it.
    units: Vec<f32>,
}

impl Rules {
    pub fn new(board: &Board, channels: usize, off_delay: u32) -> Self {
        let shortest =
            Chart::Shift(Shift { source: Source::Residual, window: RESIDUAL_WINDOWS[0] });
        let line = board.lines.iter().find(|line| line.chart == shortest);
        let unit = |channel| line.and_then(|line| line.limit(channel)).unwrap_or(CLIP);
        let units = (0..channels).map(unit).collect();
        Self { off_delay, longest_window: board.longest_window(), units }
    }
}

/// All that an episode reads at one row.
pub(crate) struct Moment<'a> {
    pub expectation: &'a Expectation,
    pub board: &'a Board,
    pub rules: &'a Rules,
    pub row: &'a Row,
    pub ratios: &'a Ratios,
    pub recent: &'a Recent,
}

/// A severity only rises until the episode clears.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Episode {
    pub severity: Severity,
    suspects: Vec<Suspect>,
    /// The suspects that no longer explain other channels.
    pub isolated: Vec<usize>,
    /// Of all the charts together.
    proof: Proof,
    since_call: u32,
    /// The rows that must pass between the last call and the next.
    quiet: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Stands,
    /// Something is new, and asks for attention.
    Calls,
    Clears,
}

impl Episode {
    pub fn open(severity: Severity, now: &Moment<'_>, charts: &mut State) -> Self {
        let mut episode = Self::empty(severity, Proof::FRESH);
        let weights =
            explain::weights(now.expectation, now.rules, &now.ratios.channels, now.recent);
        let leader = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b]));
        leader.into_iter().for_each(|channel| episode.blame(channel, true, now, charts));
        episode.call();
        episode
    }

    fn empty(severity: Severity, proof: Proof) -> Self {
        let (suspects, isolated) = (Vec::new(), Vec::new());
        Self { severity, suspects, isolated, proof, since_call: 0, quiet: QUIET_ROWS }
    }

    /// Takes up an alarm from before a restart or a new model. What `saved` does not hold may be
    /// missing from the averages too, so it cannot clear until they have filled.
    pub fn adopt(
        saved: Option<Self>,
        (severity, blames): (Severity, &[Blame]),
        expectation: &Expectation,
        rules: &Rules,
    ) -> Self {
        let unfilled = Proof::after(rules.longest_window);
        let mut episode = saved.unwrap_or_else(|| Self::empty(severity, unfilled));
        episode.severity = severity;
        for blame in blames {
            if !episode.blames(blame.channel) {
                let state = blame.state.filter(|&state| expectation.regimes.has_state(state));
                episode.suspects.push(Suspect::recalled(Blame { state, ..*blame }, unfilled));
                episode.isolate(blame.channel, expectation);
            }
        }
        episode
    }

    pub fn is_sound(&self, channels: usize) -> bool {
        self.suspects.iter().all(|suspect| suspect.channel < channels)
    }

    pub fn blames(&self, channel: usize) -> bool {
        self.suspects.iter().any(|suspect| suspect.channel == channel)
    }

    pub fn blamed(&self) -> impl Iterator<Item = Blame> {
        self.suspects.iter().map(Suspect::blame)
    }

    /// The size of the largest fault, which no chart holds back.
    pub fn size(&self) -> f32 {
        self.suspects.iter().map(|suspect| suspect.size.abs()).fold(0.0, f32::max)
    }

    /// Comes before the charts. A suspect that is in another state than its fault showed in, as
    /// when the machine stands, proves nothing, and is hidden from them.
    pub fn look(&mut self, expectation: &Expectation, rules: &Rules, row: &mut Row) {
        for suspect in &mut self.suspects {
            let at = suspect.channel;
            let known = &mut row.known.as_flattened_mut()[at];
            if *known > 0.0 {
                suspect.measure(row.residuals.scores.as_flattened()[at] / rules.units[at]);
            }
            let state = expectation.regimes.state(row.residuals.regimes.as_flattened()[at]);
            if suspect.state.is_some_and(|own| state != Some(own)) {
                *known = 0.0;
            }
        }
    }

    pub fn update(&mut self, now: &Moment<'_>, charts: &mut State) -> Outcome {
        self.since_call = self.since_call.saturating_add(1);
        let is_same_fault = self.since_call <= QUIET_ROWS / 2;
        if now.ratios.severity.is_some() {
            self.blame_further(!is_same_fault, now, charts);
        }
        for suspect in &mut self.suspects {
            let at = suspect.channel;
            suspect.compare(is_same_fault);
            if now.row.known.as_flattened()[at] > 0.0 {
                let ratio = now.ratios.channels.as_flattened()[at];
                suspect.proof.take(ratio < NORMAL_RATIO);
            }
        }
        self.proof.take(now.ratios.is_calm);

        let is_worse = now.ratios.severity > Some(self.severity);
        let has_news = self.suspects.iter().any(|suspect| suspect.is_news);
        if is_worse || (has_news && self.since_call >= self.quiet) {
            self.severity = self.severity.max(now.ratios.severity.unwrap_or(self.severity));
            // A fault that keeps spreading is told of at ever longer intervals.
            let longer = (MUCH_WORSE * self.quiet as f32) as u32;
            let is_spreading = !is_worse && self.since_call < longer;
            self.quiet = if is_spreading { longer.min(LONGEST_QUIET) } else { QUIET_ROWS };
            self.call();
            return Outcome::Calls;
        }
        let is_normal = |suspect: &Suspect| suspect.proof.holds(now.rules.off_delay);
        if self.proof.holds(now.rules.off_delay) && self.suspects.iter().all(is_normal) {
            self.suspects.clear();
            self.release(now.board, charts);
            return Outcome::Clears;
        }
        // The last suspect stays while any chart is out, or its next crossing would be news.
        let is_cleared = |suspect: &Suspect| is_normal(suspect) && !suspect.is_news;
        if self.suspects.iter().any(is_cleared) && !self.suspects.iter().all(is_cleared) {
            self.suspects.retain(|suspect| !is_cleared(suspect));
            self.release(now.board, charts);
        }
        Outcome::Stands
    }

    fn call(&mut self) {
        self.since_call = 0;
        self.suspects.iter_mut().for_each(Suspect::tell);
    }

    /// Blames the channels that have crossed a limit, the furthest first. Isolating one ends the
    /// round, since the others may only have been following it.
    fn blame_further(&mut self, is_news: bool, now: &Moment<'_>, charts: &mut State) {
        let Ratios { channels, levels, .. } = now.ratios;
        let (ratios, levels) = (channels.as_flattened(), levels.as_flattened());
        // A fault leaks into other channels' innovations, so their own residuals must bear it out.
        let is_off = |&at: &usize| {
            ratios[at] > 1.0
                && (levels[at] > 1.0 || now.recent.size(at) > now.rules.units[at].max(CLIP))
                && !self.blames(at)
        };
        let mut further: Vec<usize> = (0..now.rules.units.len()).filter(is_off).collect();
        further.sort_by(|&a, &b| ratios[b].total_cmp(&ratios[a]));
        let isolated = self.isolated.len();
        for channel in further {
            if self.isolated.len() == isolated {
                self.blame(channel, is_news, now, charts);
            }
        }
    }

    fn blame(&mut self, channel: usize, is_news: bool, now: &Moment<'_>, charts: &mut State) {
        let (roles, residuals) = (&now.expectation.channels, &now.row.residuals);
        let state = now.expectation.regimes.state(residuals.regimes.as_flattened()[channel]);
        let size = now.recent.median(channel) / now.rules.units[channel];
        let mut suspect = Suspect::new(channel, state, size, is_news);
        // Wear spreads from band to band, which is news only when it is much worse than before.
        let role = roles[channel].role;
        for kin in &self.suspects {
            if role.is_feature() && roles[kin.channel].role == role {
                suspect.join(kin);
            }
        }
        self.suspects.push(suspect);
        if self.isolate(channel, now.expectation) {
            now.board.restart(charts, |channel| !self.blames(channel));
        }
    }

    fn isolate(&mut self, channel: usize, expectation: &Expectation) -> bool {
        let inputs = expectation.regimes.inputs();
        let has_room = self.isolated.len() < MOST_ISOLATED.min(inputs.len() / 2);
        let isolates = has_room && inputs.contains(&channel);
        self.isolated.extend(isolates.then_some(channel));
        isolates
    }

    /// Lets former suspects explain the others again.
    fn release(&mut self, board: &Board, charts: &mut State) {
        let (before, suspects) = (self.isolated.len(), &self.suspects);
        self.isolated.retain(|&channel| suspects.iter().any(|it| it.channel == channel));
        if self.isolated.len() < before {
            board.restart(charts, |channel| !self.blames(channel));
        }
    }
}
