//! Every constant that tunes detection, each with its reason. `docs/method.md` says how they
//! were chosen.

// Kinds of channel

/// A channel that moves in a smaller share of its steps is a set point or a command.
pub const SET_POINT_MOVES: f64 = 0.1;
/// A channel wanders if each value is this closely tied to the one before.
pub const WANDER_SMOOTHNESS: f64 = 0.75;
/// The usual steps that a wandering channel's baseline follows in a row. A larger jump takes
/// several rows to follow, which tells it from a spike.
pub const SLEW_STEPS: f64 = 10.0;
/// The share of a wandering channel's deviation that counts as noise, or each bend in an
/// interpolated tag would be a gross innovation.
pub const WANDER_NOISE: f64 = 0.1;
/// The half-ranges that a level may go from the middle of its trained range.
pub const LEEWAY: f64 = 3.0;
/// A record of this many rows has seen half the variance that a wandering level will show.
pub const LEEWAY_ROWS: f64 = 6000.0;
/// With this many tags that rest for a whole fold and yet move, a constant one may be another.
pub const RESTING_TAGS: usize = 3;

// Dirt in the training data

/// A value is wild if it is this many times as far out as the last of the ordinary ones.
pub const WILD_GAP: f64 = 5.0;
/// With another channel this many robust deviations out, it is the machine that is in another
/// state, and not one sensor.
pub const FAR_DEVIATIONS: f64 = 6.0;
/// A wild stretch that comes more often than this is part of normal running, and is learned.
pub const RARE_STRETCHES: usize = 3;

// Expected values

/// Four regimes follow most curves, and more than eight gain nothing.
pub const MOST_REGIMES: usize = 8;
/// The rows that a regime needs for each input.
pub const ROWS_AN_INPUT: f64 = 5.0;
/// With n regimes, the record needs n² times this many of those, or the way from one state to
/// another would get regimes of its own, which know too little.
pub const REGIME_ROWS: f64 = 2.5;
/// The gain in log-likelihood, for each held-out row, that pays for twice the regimes.
pub const REGIME_GAIN: f64 = 0.1;
/// No channel is trusted to follow the others more closely than this share of its variance.
pub const REGIME_RIDGE: f64 = 1e-5;
/// The degrees of freedom of the Student's t by which regimes vote. A heavy tail lets the nearest
/// regime carry on beyond its data.
pub const VOTE_FREEDOM: f32 = 5.0;
/// How fast a residual's variance grows with the other channels' distance from their regime.
pub const DOUBT: f32 = 0.75;
/// The half-ranges beyond its trained range at which context halves the fast charts' evidence.
pub const DISTRUST_BEYOND: f32 = 1.0;
/// Samples are further apart than in training from this many periods on.
pub const SLOW_PACE: f32 = 1.3;
/// An innovation is scaled down to this size with the rows that it disturbs, so that one wild
/// value counts once.
pub const GROSS: f32 = 10.0;
/// A cause that channels share is left out of a wide model if it moves their innovations, each of
/// variance 1, by less than this together.
pub const NEGLIGIBLE_VARIANCE: f64 = 0.1;

// Charts

/// The most deviations that one row brings to an average, so that heavy tails do not carry it away.
pub const CLIP: f32 = 4.0;
/// A lasting change does not matter if it is under this share of a channel's deviation within one
/// state of the machine,
pub const SMALLEST_CHANGE: f32 = 0.05;
/// or under this many times the drift of its error on unseen rows.
pub const SMALLEST_DRIFTS: f32 = 2.0;
/// A change is measured from an average this many times as long as its own.
pub const CHANGE_PAST: f32 = 8.0;
/// A burst of fewer deviations does not matter.
pub const SMALLEST_BURST: f32 = 4.5;
/// Nor does one of scores that come singly once in so many rows: a few will come together.
pub const SPIKE_ROWS: f64 = 1000.0;
/// Nor does one stroke or cycle that is out by fewer deviations than this.
pub const SMALLEST_SINGLE: f32 = 8.0;
/// Nor does a variance that has grown by less than this in one channel,
pub const SMALLEST_SPREAD: f32 = 2.5;
/// or by less than this in all together, which is also the least for T² and SPE, as lengths.
pub const SMALLEST_JOINT_GROWTH: f32 = 1.3;
/// An average's limit is at least this many deviations of an average of white noise.
pub const SMALLEST_SHIFT: f32 = 4.0;
/// A band of a spectrum may move by this many times the largest drift in training,
pub const BAND_DRIFTS: f32 = 5.0;
/// up to so many dB.
pub const BAND_DECIBELS: f32 = 30.0;
/// The level of a whole waveform has risen when it is up by this many deviations.
pub const RISE_DEVIATIONS: f32 = 4.0;
/// Peak and kurtosis jump about in healthy machines, and may rise by this many times their most.
pub const SUMMARY_PEAKS: f32 = 3.0;

// Limits

/// The budget of false alarms is shared among about this many charts.
pub const BUDGET_SHARES: f64 = 24.0;
/// Real machines have heavier tails than a record shows. This widens those of single rows and of
/// innovations.
pub const TAIL_MARGIN: f32 = 2.0;
/// Among many residuals some look quiet by chance. Their tails widen by this for each factor of e
/// in the number of channels.
pub const CROWD_MARGIN: f32 = 0.4;
/// After a short record, no residual's tail is narrower than this share of the median one's.
pub const RESIDUAL_LIKENESS: f32 = 0.5;
/// A residual that only wanders gets limits higher by this for each factor of ten by which the
/// record is shorter than a month.
pub const SHORT_RECORD_MARGIN: f32 = 0.5;

// Episodes

/// A chart is back to normal under this ratio.
pub const NORMAL_RATIO: f32 = 0.7;
/// An average is held back at this ratio, so that it clears soon after a long fault is mended.
pub const HIGHEST_RATIO: f32 = 1.5;
/// Normal rows before a channel, or an episode, clears.
pub const OFF_DELAY: u32 = 16;
/// The least rows from one call to the next. What shows in their first half is the same fault.
pub const QUIET_ROWS: u32 = 64;
/// A fault is called again when it has grown by this factor. The quiet time after a run of calls
/// grows by it too.
pub const MUCH_WORSE: f32 = 4.0;
/// A fault is named when its sign is up by this many dB, and as many times as far as its rivals'.
pub const CLEAR_DECIBELS: f32 = 3.0;
pub const CLEAR_LEAD: f32 = 2.5;
