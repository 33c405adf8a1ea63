//! One stroke or cycle that is far out. Unlike a lone reading, it is the mean of many points, and
//! has made a part.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Evidence, Plan, Scope, Traits};
use crate::constants::SMALLEST_SINGLE;
use crate::expect::row::Row;
use crate::maths::lanes::{Lanes, Vectors};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Single;

impl Evidence for Single {
    fn planned(plan: &Plan) -> Vec<Self> {
        plan.is_by_cycle.then_some(Self).into_iter().collect()
    }

    fn traits(&self) -> Traits {
        Traits { is_delayed: false, ..Traits::ROW }
    }

    fn floor(&self, scope: Scope, _: f32) -> Option<f32> {
        matches!(scope, Scope::Channel(role) if role.is_feature()).then_some(SMALLEST_SINGLE)
    }

    #[inline(always)]
    fn update(&self, simd: impl Simd, row: &Row, _: &mut [Lanes], out: &mut [Lanes]) -> f32 {
        for (out, scores) in out.iter_mut().zip(&row.residuals.scores) {
            *out = (row.trust * simd.vector(*scores).abs()).into();
        }
        0.0
    }
}
