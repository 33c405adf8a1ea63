//! The gateway's wall clock.

use crate::time::Time;

pub fn wall_time() -> Time {
    Time(jiff::Timestamp::now().as_microsecond())
}
