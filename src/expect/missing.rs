//! Estimates missing values as those that make the innovation smallest.

use super::projection::Projection;
use crate::maths::lanes::{add_scaled, dot};

const MOST_STEPS: usize = 24;

/// Buffers for conjugate gradients on a small least-squares problem.
#[derive(Default)]
pub(super) struct Estimator {
    /// The columns of the lagged row that were not measured.
    pub unknown: Vec<usize>,
    moved: Vec<f32>,
    gradient: Vec<f32>,
    direction: Vec<f32>,
    image: Vec<f32>,
}

impl Estimator {
    /// Moves the unknown cells of a z-scored `row`, and its `innovation` with them. The newest
    /// sample's cells are free. Older cells were estimated before, and pay for moving again
    /// by how well the other channels tell them.
    pub fn fill(&mut self, projection: &Projection, row: &mut [f32], innovation: &mut [f32]) {
        let width = projection.width();
        let Self { unknown, moved, gradient, direction, image } = self;
        let stiffness = |column: usize| {
            if column < width { 0.0 } else { projection.precisions[column % width] }
        };
        for buffer in [&mut *moved, &mut *gradient, &mut *direction] {
            buffer.clear();
            buffer.resize(unknown.len(), 0.0);
        }
        image.resize(innovation.len(), 0.0);
        let mut previous = f32::INFINITY;
        for _ in 0..MOST_STEPS.min(unknown.len() + 1) {
            for ((slope, &column), moved) in gradient.iter_mut().zip(&*unknown).zip(&*moved) {
                *slope = dot(projection.signature(column), innovation) + stiffness(column) * moved;
            }
            let steepness = dot(gradient, gradient);
            if steepness < 1e-4 {
                break;
            }
            image.fill(0.0);
            let mut curvature = 0.0;
            for ((way, slope), &column) in direction.iter_mut().zip(&*gradient).zip(&*unknown) {
                *way = steepness / previous * *way - slope;
                add_scaled(image, *way, projection.signature(column));
                curvature += stiffness(column) * *way * *way;
            }
            let length = steepness / (curvature + dot(image, image));
            if !length.is_normal() {
                break;
            }
            add_scaled(moved, length, direction);
            add_scaled(innovation, length, image);
            previous = steepness;
        }
        unknown.iter().zip(&*moved).for_each(|(&column, moved)| row[column] += moved);
    }

    /// Puts the estimates for the newest sample among its signals. They are bounded, because
    /// each feeds the next and a long outage must not run away.
    pub fn write_back(&self, projection: &Projection, row: &[f32], signals: &mut [f32]) {
        const DEVIATIONS: f32 = 6.0;
        for &column in self.unknown.iter().filter(|&&column| column < projection.width()) {
            let offset = row[column].clamp(-DEVIATIONS, DEVIATIONS) / projection.scales[column];
            signals[column] =
                projection.means[column] + if offset.is_finite() { offset } else { 0.0 };
        }
    }
}
