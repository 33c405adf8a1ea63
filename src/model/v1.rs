//! Reads what was stored in format version 1 into today's types. Its limits were laws of squares,
//! with remedies of their own; each is turned into the tail that gives the same limit.

use serde::{Deserialize, Serialize};

use super::{Diagnostics, Model, chance, require};
use crate::chart::board::{Board, State};
use crate::chart::distance::{Distance, Space};
use crate::chart::limit::{Calibrated, Limits, Tail};
use crate::chart::shift::{INNOVATION_WINDOWS, Shift};
use crate::chart::spectrum::{Gauge, Gauges};
use crate::chart::{Chart, Severity, burst::Burst, range::Range, spread::Spread};
use crate::expect::Expectation;
use crate::expect::channel::{ChannelModel, Role, Scale, Unit};
use crate::expect::projection::Projection;
use crate::expect::regimes::{Regime, Regimes};
use crate::expect::row::Source;
use crate::maths::lanes::{LANES, Lanes};
use crate::maths::matrix::Matrix;
use crate::rows::channel::{Channel, waveform_numbers};

/// A column is a channel that was inside the PCA, which steady ones were not.
#[derive(Deserialize)]
pub(crate) struct OldModel {
    channels: Vec<Channel>,
    period_seconds: f64,
    profiles: Vec<OldChannel>,
    projection: OldProjection,
    /// The inverse covariance of the columns' z-scored signals.
    relations: Matrix,
    limits: OldLimits,
    materiality: Materiality,
    diagnostics: Diagnostics,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Treatment {
    Level,
    Change,
    Steady,
}

#[derive(Deserialize)]
struct OldChannel {
    treatment: Treatment,
    scale: OldScale,
    mean: f32,
    deviation: f32,
    range: [f32; 2],
    leeway: Option<f32>,
    slew: f32,
    longest_rest: Option<u32>,
}

#[derive(Deserialize)]
struct OldScale {
    decibels: bool,
    centre: f64,
    gain: f64,
}

#[derive(Deserialize)]
struct OldProjection {
    means: Vec<f32>,
    scales: Vec<f32>,
    loadings: Matrix,
    eigenvalues: Vec<f32>,
    whitener: Matrix,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum OldLimits {
    Textbook { t2: f64, spe: f64 },
    Calibrated(Laws),
}

#[derive(Deserialize)]
struct Laws {
    /// The 50th, 90th and 99th percentiles.
    t2: [f64; 3],
    spe: [f64; 3],
    wander: f64,
    windows: usize,
    block_rows: f64,
    /// Padded rows of columns: the burst, then each window's shift and spread. Then a padded row
    /// with each window's summed shift, and one with its summed spread.
    tails: Vec<Tail>,
    /// For each column or none, the mode and scale of the logarithm of its largest square.
    #[serde(default)]
    spikes: Vec<[f64; 2]>,
}

#[derive(Deserialize)]
struct Materiality {
    gauges: Vec<OldGauge>,
}

#[derive(Deserialize)]
struct OldGauge {
    columns: std::ops::Range<usize>,
    rise: f32,
    tolerance: Option<f32>,
}

impl OldModel {
    pub fn migrate(self) -> Result<Model, String> {
        let inside = |&at: &usize| self.profiles[at].treatment != Treatment::Steady;
        let modelled: Vec<usize> = (0..self.profiles.len()).filter(inside).collect();
        require(self.profiles.len() == self.channels.len() && !modelled.is_empty(), "channels")?;
        require(self.relations.has_shape(modelled.len(), modelled.len()), "relations")?;
        let projection = self.projection(&modelled)?;
        let regimes = self.regimes(&modelled, &projection);
        let waveforms = waveform_numbers(&self.channels);
        let channels =
            self.profiles.iter().zip(waveforms).map(|(it, waveform)| it.migrate(waveform));
        let expectation =
            Expectation { channels: channels.collect(), projection, regimes, by_context: None };

        let mut diagnostics = self.diagnostics.clone();
        let limits = match &self.limits {
            OldLimits::Textbook { t2, spe } => Limits::textbook(*t2, *spe),
            OldLimits::Calibrated(laws) => {
                diagnostics.drift_share = laws.wander;
                self.limits(laws, &modelled)?
            }
        };
        Ok(Model {
            textbook: matches!(self.limits, OldLimits::Textbook { .. }),
            channels: self.channels,
            period_seconds: self.period_seconds,
            expectation,
            limits,
            diagnostics,
        })
    }

    /// With zeros for the channels that were outside it.
    fn projection(&self, modelled: &[usize]) -> Result<Projection, String> {
        let OldProjection { means, scales, loadings, eigenvalues, whitener } = &self.projection;
        let (columns, width) = (modelled.len(), self.channels.len());
        let narrow = Projection {
            means: means.clone(),
            scales: scales.clone(),
            loadings: loadings.clone(),
            eigenvalues: eigenvalues.clone(),
            whitener: whitener.clone(),
            factors: None,
            precisions: (0..columns).map(|at| self.relations.column(at)[at]).collect(),
        };
        require(narrow.is_sound(columns), "components")?;
        let cells = width * (narrow.lags() + 1);
        let old = |cell: usize| {
            Some(cell / width * columns + modelled.binary_search(&(cell % width)).ok()?)
        };
        let widened = |values: &[f32], size| {
            (0..size).map(|at| old(at).map_or(0.0, |it| values[it])).collect()
        };
        Ok(Projection {
            means: widened(means, cells),
            scales: widened(scales, cells),
            loadings: Matrix::from_fn(cells, eigenvalues.len(), |cell, component| {
                old(cell).map_or(0.0, |it| loadings.column(component)[it])
            }),
            factors: None,
            whitener: Matrix::from_fn(width, cells, |row, cell| {
                old(row).zip(old(cell)).map_or(0.0, |(row, cell)| whitener.column(cell)[row])
            }),
            precisions: widened(&narrow.precisions, width),
            eigenvalues: narrow.eigenvalues,
        })
    }

    /// One regime of the process channels whose levels the PCA saw. The rest are expected at their means.
    fn regimes(&self, modelled: &[usize], projection: &Projection) -> Regimes {
        let (Projection { means, scales, precisions, .. }, width) =
            (projection, self.channels.len());
        let is_related = |at: usize| {
            self.profiles[at].treatment == Treatment::Level
                && self.channels[at].kind == crate::rows::channel::ChannelKind::Process
                && scales[at] > 0.0
        };
        let scale = |at: usize| if is_related(at) { scales[at] } else { 1.0 };
        let mut regime = Regime {
            means: (0..width).map(|at| if is_related(at) { means[at] } else { 0.0 }).collect(),
            slopes: Matrix::from_fn(width, modelled.len(), |at, column| {
                match modelled.binary_search(&at) {
                    Ok(row) if row != column => {
                        -self.relations.column(column)[row] / precisions[at]
                            * scale(modelled[column])
                            / scale(at)
                    }
                    _ => 0.0,
                }
            }),
            variances: (0..width)
                .map(|at| (precisions[at].max(1e-6) * scale(at).powi(2)).recip())
                .collect(),
            log_density: 0.0,
            state: Some(0),
        };
        let unrelated: Vec<usize> = (0..width).filter(|&at| !is_related(at)).collect();
        let related =
            Regimes::new(modelled.to_vec(), std::slice::from_ref(&regime)).without(&unrelated);
        regime = related.regime(0, width);
        for &at in &unrelated {
            regime.slopes.columns_mut().for_each(|slopes| slopes[at] = 0.0);
            (regime.means[at], regime.variances[at]) =
                (self.profiles[at].mean, self.profiles[at].deviation.max(1e-9).powi(2));
        }
        Regimes::new(related.inputs().to_vec(), &[regime])
    }

    fn limits(&self, laws: &Laws, modelled: &[usize]) -> Result<Limits, String> {
        let (stride, windows) = (modelled.len().next_multiple_of(LANES), laws.windows);
        require(
            (1..=INNOVATION_WINDOWS.len()).contains(&windows)
                && laws.tails.len() == (1 + 2 * windows) * stride + 2 * LANES
                && [0, modelled.len()].contains(&laws.spikes.len())
                && self
                    .materiality
                    .gauges
                    .iter()
                    .all(|it| !it.columns.is_empty() && it.columns.end <= modelled.len()),
            "limits",
        )?;
        let gauge = |OldGauge { columns, rise, tolerance }: &OldGauge| Gauge {
            channels: modelled[columns.start]..modelled[columns.end - 1] + 1,
            rise: *rise,
            tolerance: *tolerance,
        };
        let gauges = Gauges(self.materiality.gauges.iter().map(gauge).collect());
        let mut limits = Limits { charts: Vec::new(), block_rows: laws.block_rows, gauges };
        let old = Old {
            laws,
            limits: &limits,
            columns: modelled.len(),
            period_seconds: self.period_seconds,
        };

        let by_column = |tail: &dyn Fn(usize) -> Tail| {
            (0..self.channels.len()).map(|at| modelled.binary_search(&at).ok().map(tail)).collect()
        };
        let mut charts = Vec::new();
        for (space, percentiles, allowance) in
            [(Space::T2, laws.t2, 100.0 * laws.wander), (Space::Spe, laws.spe, 0.0)]
        {
            let chart = Chart::Distance(Distance { space, skips_echoes: true });
            charts.push(Calibrated {
                chart,
                channels: Vec::new(),
                joint: Some(old.distance(percentiles, allowance)),
            });
        }
        let (source, joints) = (Source::Innovation, &laws.tails[(1 + 2 * windows) * stride..]);
        let channels = by_column(&|column| old.burst(column));
        charts.push(Calibrated { chart: Chart::Burst(Burst { source }), channels, joint: None });
        for (at, &window) in INNOVATION_WINDOWS[..windows].iter().enumerate() {
            let [shifts, spreads] = [1, 2].map(|row| &laws.tails[(row + 2 * at) * stride..]);
            let channels = by_column(&|column| shift(shifts[column]));
            let joint = Some(shift(joints[at]));
            charts.push(Calibrated {
                chart: Chart::Shift(Shift { source, window }),
                channels,
                joint,
            });
            if at > 0 || windows == 1 {
                let (channels, joint) =
                    (by_column(&|column| spreads[column]), Some(joints[LANES + at]));
                charts.push(Calibrated {
                    chart: Chart::Spread(Spread { window }),
                    channels,
                    joint,
                });
            }
        }
        for (severity, leeways) in [(Severity::Warning, 1.0), (Severity::Alarm, 2.0)] {
            let tail = |it: &OldChannel| {
                let is_watched =
                    it.leeway.is_some() && (severity == Severity::Warning || it.deviation > 0.0);
                is_watched.then_some(Tail::fixed(leeways))
            };
            let channels = self.profiles.iter().map(tail).collect();
            charts.push(Calibrated {
                chart: Chart::Range(Range { severity }),
                channels,
                joint: None,
            });
        }
        limits.charts = charts;
        Ok(limits)
    }
}

impl OldChannel {
    fn migrate(&self, waveform: Option<usize>) -> ChannelModel {
        let &Self { treatment, mean, deviation, range, longest_rest, .. } = self;
        let OldScale { decibels, centre, gain } = self.scale;
        ChannelModel {
            role: match treatment {
                Treatment::Steady => Role::SetPoint,
                Treatment::Level | Treatment::Change => {
                    waveform.map_or(Role::Measured, Role::Feature)
                }
            },
            scale: Scale {
                unit: if decibels { Unit::Decibels } else { Unit::Plain },
                centre,
                gain,
            },
            mean,
            deviation,
            smallest: 0.0,
            noise: deviation,
            range,
            leeway: self.leeway.unwrap_or((range[1] - range[0]).max(1e-9)),
            slew: (treatment == Treatment::Change).then_some(self.slew),
            longest_rest,
        }
    }
}

/// Its statistic was the square of today's.
fn shift(tail: Tail) -> Tail {
    Tail { typical: tail.typical.sqrt(), floor: tail.floor.sqrt(), ..tail }
}

/// The limits of version 1.
struct Old<'a> {
    laws: &'a Laws,
    limits: &'a Limits,
    columns: usize,
    period_seconds: f64,
}

impl Old<'_> {
    /// A tail that meets the old limit of a square, which is given for a chance of a
    /// false alarm, at the default rate and at a tenth of it.
    fn matching(&self, typical: f64, siblings: usize, limit: impl Fn(f64) -> f64) -> Tail {
        let [usual, rare] = [1.0, 0.1].map(|rate| {
            let chance = chance(rate, self.period_seconds);
            (self.limits.steps(chance, siblings), limit(chance) as f32)
        });
        let scale = if rare.0 > usual.0 { (rare.1 - usual.1) / (rare.0 - usual.0) } else { 0.0 };
        Tail { typical: typical.sqrt() as f32, mode: usual.1 - scale * usual.0, scale, floor: 0.0 }
    }

    fn limit(&self, tail: Tail, chance: f64, siblings: usize) -> f64 {
        let limit = tail.mode + tail.scale * self.limits.steps(chance, siblings);
        limit.max(tail.floor).max(tail.typical + 1e-3).into()
    }

    /// How many times its usual variance healthy noise reached.
    fn loudest(&self, chance: f64) -> f64 {
        let Laws { tails, windows, .. } = self.laws;
        let tail = tails[tails.len() - LANES + 1.min(windows - 1)];
        self.limit(tail, chance, 1) / f64::from(tail.typical).max(self.columns as f64 / 4.0)
    }

    fn burst(&self, column: usize) -> Tail {
        let (tail, log_rows) = (self.laws.tails[column], self.laws.block_rows.ln());
        self.matching(tail.typical.into(), self.columns, |chance| {
            let rarity = (f64::from(self.limits.steps(chance, self.columns)) + log_rows) / 2.5;
            let spikes = self.laws.spikes.get(column);
            let by_spikes =
                spikes.map_or(0.0, |[mode, scale]| (mode + scale * (rarity - log_rows)).exp());
            self.limit(tail, chance, self.columns).max(4.0 * self.loudest(chance)).max(by_spikes)
        })
    }

    fn distance(&self, [median, p90, p99]: [f64; 3], allowance: f64) -> Tail {
        self.matching(median, 1, |chance| {
            let growth =
                (p99 / p90.max(1e-6)).max(1.0).powf((0.01 / (chance / 24.0).sqrt()).log10());
            (p99 * growth.max(1.5) + allowance).max(self.loudest(chance) * p90)
        })
    }
}

/// A device's saved averages: padded rows of columns. Three were for the burst, and then came each
/// window's mean and spread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Averages {
    state: Vec<Lanes>,
}

impl Averages {
    /// Puts them into the state of the model that they were saved with.
    pub fn restore(&self, model: &Model, board: &Board, state: &mut State) {
        let channels = &model.expectation.channels;
        let modelled: Vec<usize> =
            (0..channels.len()).filter(|&at| channels[at].role != Role::SetPoint).collect();
        let rows: Vec<&[f32]> = self
            .state
            .as_flattened()
            .chunks(modelled.len().next_multiple_of(LANES).max(1))
            .collect();
        for line in &board.lines {
            let window = INNOVATION_WINDOWS.iter().position(|it| *it == line.traits.window);
            let row = window.and_then(|at| match line.chart {
                Chart::Shift(_) => rows.get(3 + 2 * at),
                Chart::Spread(_) => rows.get(4 + 2 * at),
                _ => None,
            });
            for (&at, &value) in modelled.iter().zip(row.copied().unwrap_or_default()) {
                state.values[line.state.start + at / LANES * line.traits.state_rows][at % LANES] =
                    value;
            }
        }
    }
}
