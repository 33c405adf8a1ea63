//! Whether a machine has been running far outside its trained context for a while.

use serde::{Deserialize, Serialize};

use crate::constants::{DISTRUST_BEYOND, QUIET_ROWS};

/// Rows inside the range that a long stay outside it takes to be forgotten. A season that comes
/// and goes by the day is then told of once.
const LONGEST_MEMORY: u32 = 4 * QUIET_ROWS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Excursion {
    /// Those far outside, less those inside.
    rows: u32,
    pub stands: bool,
}

impl Excursion {
    pub const STANDING: Self = Self { rows: QUIET_ROWS, stands: true };

    #[inline(always)]
    pub fn update(&mut self, beyond_context: f32) {
        if beyond_context > DISTRUST_BEYOND {
            self.rows = (self.rows + 1).min(LONGEST_MEMORY);
        } else if beyond_context == 0.0 {
            self.rows = self.rows.saturating_sub(1);
        }
        self.stands = self.rows >= if self.stands { 1 } else { QUIET_ROWS };
    }
}
