//! One channel that an episode blames: how large its fault is, and how much of that has been told.

use serde::{Deserialize, Serialize};

use crate::chart::shift::RESIDUAL_WINDOWS;
use crate::constants::MUCH_WORSE;

/// What an alarm keeps of a blamed channel, to take its episode up again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blame {
    pub channel: usize,
    /// The state of the machine in which its fault showed, if that matters.
    pub state: Option<u8>,
    /// Of the fault when it was told, if known.
    pub size: Option<f32>,
}

/// Normal rows running. Below 0, the rows until the averages can be believed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Proof(i32);

impl Proof {
    pub const FRESH: Self = Self(0);

    pub fn after(rows: u32) -> Self {
        Self(-(rows as i32))
    }

    pub fn take(&mut self, is_normal: bool) {
        self.0 = if is_normal || self.0 < 0 { self.0.saturating_add(1) } else { 0 };
    }

    pub fn holds(self, rows: u32) -> bool {
        i64::from(self.0) >= i64::from(rows.max(1))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Suspect {
    pub channel: usize,
    pub state: Option<u8>,
    /// Its moving residual, in the channel's unit of size.
    pub size: f32,
    /// The two residuals before, so that a spike can be left out.
    earlier: [f32; 2],
    /// The lowest and the highest size that calls have told of.
    told: [f32; 2],
    /// Whether a size that is found soon after a call counts as told with it.
    settles: bool,
    /// It is to lead the next call.
    pub is_news: bool,
    /// It led the last one.
    pub was_news: bool,
    pub proof: Proof,
}

impl Suspect {
    pub fn new(channel: usize, state: Option<u8>, size: f32, is_news: bool) -> Self {
        Self {
            channel,
            state,
            size,
            earlier: [size; 2],
            told: [size.min(0.0), size.max(0.0)],
            settles: true,
            is_news,
            was_news: false,
            proof: Proof::FRESH,
        }
    }

    /// A fault that grew while nobody was watching is news.
    pub fn recalled(Blame { channel, state, size }: Blame, proof: Proof) -> Self {
        Self {
            proof,
            settles: size.is_none(),
            ..Self::new(channel, state, size.unwrap_or(0.0), false)
        }
    }

    pub fn blame(&self) -> Blame {
        let size = if -self.told[0] > self.told[1] { self.told[0] } else { self.told[1] };
        Blame { channel: self.channel, state: self.state, size: Some(size) }
    }

    /// Counts as part of another suspect's fault.
    pub fn join(&mut self, kin: &Self) {
        if std::mem::take(&mut self.is_news) {
            self.told = [0.0; 2];
        }
        let furthest = kin.told[1].max(-kin.told[0]);
        self.told = [self.told[0].min(-furthest), self.told[1].max(furthest)];
    }

    pub fn measure(&mut self, residual: f32) {
        let [a, b] = self.earlier;
        self.earlier = [residual, a];
        let median = residual.max(a.min(b)).min(a.max(b));
        self.size += (median - self.size) / RESIDUAL_WINDOWS[0] as f32;
    }

    /// A fault is worse when it is over its limit, and much larger than any told on that side.
    pub fn compare(&mut self, is_same_fault: bool) {
        if is_same_fault && self.settles {
            self.widen();
        }
        let told = if self.size < 0.0 { -self.told[0] } else { self.told[1] };
        self.is_news |= self.size.abs() > (MUCH_WORSE * told).max(1.0);
    }

    pub fn tell(&mut self) {
        self.widen();
        (self.was_news, self.settles) = (std::mem::take(&mut self.is_news), true);
    }

    fn widen(&mut self) {
        self.told = [self.told[0].min(self.size), self.told[1].max(self.size)];
    }
}
