//! A level far outside its trained range, however well the other channels explain it.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Evidence, Plan, Scope, Severity, Traits};
use crate::expect::channel::Role;
use crate::expect::row::Row;
use crate::maths::lanes::{Lanes, Vectors};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Range {
    pub severity: Severity,
}

impl Evidence for Range {
    fn planned(_: &Plan) -> Vec<Self> {
        [Severity::Warning, Severity::Alarm].map(|severity| Self { severity }).into()
    }

    fn traits(&self) -> Traits {
        Traits { severity: self.severity, ..Traits::ROW }
    }

    fn floor(&self, scope: Scope, typical: f32) -> Option<f32> {
        let Scope::Channel(Role::Measured | Role::SetPoint) = scope else { return None };
        match self.severity {
            Severity::Warning => Some(1.0),
            // A channel that never moved has no scale to judge a move by, so it only warns.
            Severity::Alarm => (typical > 0.0).then_some(2.0),
        }
    }

    #[inline(always)]
    fn update(&self, simd: impl Simd, row: &Row, _: &mut [Lanes], out: &mut [Lanes]) -> f32 {
        for (out, reach) in out.iter_mut().zip(&row.reach) {
            *out = (row.trust * simd.vector(*reach)).into();
        }
        0.0
    }
}
