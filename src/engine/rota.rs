//! The order in which devices speak. In a fleet a device's state has left the cache by its next
//! sample, but devices with one period keep their turns, so it can be fetched ahead.

use super::device::Device;
use crate::{maths::cache::prefetch, names::is_same};

#[derive(Default)]
pub struct Rota {
    /// For each device, the one that last spoke after it. These are guesses, and may be stale.
    successors: Vec<u32>,
    last: usize,
    /// Whose tracker is to be fetched when this turn is over.
    next: Option<usize>,
    /// With a topic for each channel, most turns make no row and need no tracker.
    made_row: bool,
}

impl Rota {
    /// The index of the device that speaks now. `find` is asked if it is out of turn.
    #[inline(always)]
    pub fn turn(
        &mut self,
        name: &str,
        devices: &mut [Device],
        find: impl FnOnce() -> Option<usize>,
    ) -> Option<usize> {
        self.successors.resize(devices.len(), 0);
        let after = |index: usize| self.successors.get(index).map_or(0, |next| *next as usize);
        let expected = after(self.last);
        let is_it = |device: &Device| is_same(device.name.as_bytes(), name.as_bytes());
        if expected != self.last && devices.get(expected).is_some_and(is_it) {
            // Each step reads only what the one before has fetched.
            let second = after(after(expected));
            prefetch(devices.get(after(second)).map_or(&[], std::slice::from_ref));
            if let Some(device) = devices.get(second) {
                device.prefetch_parts();
            }
            (self.last, self.next) = (expected, Some(after(expected)));
            return Some(expected);
        }
        let index = find()?;
        if index != self.last {
            self.successors.get_mut(self.last).into_iter().for_each(|next| *next = index as u32);
            prefetch(&devices[index..=index]);
            devices[index].prefetch_parts();
            if self.made_row {
                devices[index].prefetch_tracker();
            }
            self.last = index;
        }
        Some(index)
    }

    /// Apart from the rest, as the processor waits if it is asked for too much at once.
    #[inline(always)]
    pub fn end_turn(&mut self, devices: &mut [Device], made_row: bool) {
        self.made_row = made_row;
        let next = self.next.take().filter(|_| made_row);
        if let Some(device) = next.and_then(|next| devices.get_mut(next)) {
            device.prefetch_tracker();
        }
    }
}
