//! Notices rows that come much faster than the model's. Scored as they come, their lags would look
//! unnaturally alike, and each slow swing would count many times over.

use crate::time::{Micros, SECOND, Time};

pub const TIMES_TOO_FAST: i64 = 3;
const ROWS_TO_CONVINCE: u32 = 3;
/// Shorter steps may be a burst from the network, until they have lasted for `LONGEST_BURST`.
const BURST_STEP: Micros = SECOND / 10;
const LONGEST_BURST: Micros = 30 * SECOND;

#[derive(Debug, Default)]
pub struct Thinner {
    previous: Time,
    /// Since when, and for how many rows, they have come too fast.
    since: Time,
    rows: u32,
    is_thinning: bool,
}

impl Thinner {
    /// Whether the row at `time` is one too many, after the row taken at `taken`.
    pub fn is_surplus(&mut self, time: Time, taken: Option<Time>, period: Micros) -> bool {
        let step = time - std::mem::replace(&mut self.previous, time);
        if !(0..period / TIMES_TOO_FAST).contains(&step) {
            (self.since, self.rows, self.is_thinning) = (time, 0, false);
            return false;
        }
        self.rows = self.rows.saturating_add(1);
        let lasted = time - self.since;
        self.is_thinning |= self.rows >= ROWS_TO_CONVINCE
            && lasted >= LONGEST_BURST.min(BURST_STEP * i64::from(self.rows));
        self.is_thinning && taken.is_some_and(|taken| time - taken < period - step / 2)
    }
}
