//! A burst: the least of a channel's last three scores, if they have one sign.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Evidence, Plan, Scope, Traits};
use crate::constants::SMALLEST_BURST;
use crate::expect::row::{Row, Source};
use crate::maths::lanes::{Lanes, Vectors};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Burst {
    pub source: Source,
}

impl Evidence for Burst {
    fn planned(_: &Plan) -> Vec<Self> {
        [Source::Innovation, Source::Residual].map(|source| Self { source }).into()
    }

    fn traits(&self) -> Traits {
        let (source, is_sized) = (Some(self.source), self.source != Source::Innovation);
        Traits { source, state_rows: 2, is_delayed: false, is_sized, ..Traits::ROW }
    }

    fn floor(&self, scope: Scope, _: f32) -> Option<f32> {
        matches!(scope, Scope::Channel(role) if role.is_predicted()).then_some(SMALLEST_BURST)
    }

    #[inline(always)]
    fn update(&self, simd: impl Simd, row: &Row, state: &mut [Lanes], out: &mut [Lanes]) -> f32 {
        let earlier = state.as_chunks_mut::<2>().0;
        for ((out, earlier), &a) in out.iter_mut().zip(earlier).zip(row.scores(self.source)) {
            let [b, c] = *earlier;
            *earlier = [a, b];
            let (a, b, c) = (simd.vector(a), simd.vector(b), simd.vector(c));
            let (least, most) = (a.min(b).min(c), a.max(b).max(c));
            *out = least.max(-most).max(simd.all(0.0)).into();
        }
        0.0
    }
}
