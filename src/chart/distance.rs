//! T² and SPE, for gross faults. Each is taken as a length.

use fearless_simd::Simd;
use serde::{Deserialize, Serialize};

use super::{Evidence, Plan, Scope, Traits};
use crate::constants::SMALLEST_JOINT_GROWTH;
use crate::expect::row::Row;
use crate::maths::lanes::Lanes;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Distance {
    pub space: Space,
    /// So that the echoes of a few spikes cannot fill the delay.
    pub skips_echoes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Space {
    T2,
    Spe,
}

impl Evidence for Distance {
    fn planned(_: &Plan) -> Vec<Self> {
        [Space::T2, Space::Spe].map(|space| Self { space, skips_echoes: true }).into()
    }

    fn traits(&self) -> Traits {
        Traits::ROW
    }

    fn floor(&self, scope: Scope, typical: f32) -> Option<f32> {
        matches!(scope, Scope::Joint).then_some(SMALLEST_JOINT_GROWTH * typical)
    }

    #[inline(always)]
    fn update(&self, _: impl Simd, row: &Row, _: &mut [Lanes], _: &mut [Lanes]) -> f32 {
        let square = if self.space == Space::T2 { row.projected.t2 } else { row.projected.spe };
        row.trust_in_lags * square.sqrt()
    }

    fn abstains(&self, row: &Row) -> bool {
        let cells = if self.space == Space::T2 { &row.lagged } else { &row.projected.left_over };
        self.skips_echoes && row.is_echo(cells)
    }
}
