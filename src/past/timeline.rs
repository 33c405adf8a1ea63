//! A device's statistics over time, thinned so that the worst of every stretch stays.

use crate::time::Time;

/// Health, T² and SPE over their limits, and the moving averages of three components.
pub type Values = [f32; 6];

#[derive(Clone, Debug)]
pub struct Timeline {
    pub points: Vec<(Time, Values)>,
    /// Samples to a point.
    pub stride: usize,
    in_last: usize,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { points: Vec::new(), stride: 1, in_last: 0 }
    }
}

fn worst(a: Values, b: Values) -> Values {
    std::array::from_fn(|index| match index {
        0 => a[0].min(b[0]),
        _ if a[index].is_nan() || b[index].abs() > a[index].abs() => b[index],
        _ => a[index],
    })
}

impl Timeline {
    /// Keeps at most `room` points. NaN stands for a sample that was not scored.
    pub fn add(&mut self, time: Time, values: Values, room: usize) {
        while self.points.len() >= room
            && self.in_last == self.stride
            && self.points.len().is_multiple_of(2)
        {
            self.points = self
                .points
                .chunks(2)
                .map(|pair| (pair[0].0, worst(pair[0].1, pair[1].1)))
                .collect();
            self.stride *= 2;
            self.in_last = self.stride;
        }
        match self.points.last_mut() {
            Some((_, last)) if self.in_last < self.stride => {
                (*last, self.in_last) = (worst(*last, values), self.in_last + 1)
            }
            _ => {
                self.points.push((time, values));
                self.in_last = 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spike_is_lost() {
        let mut timeline = Timeline::default();
        for row in 0..1_000_000 {
            let values = if row == 654_321 {
                [3.0, 50.0, 60.0, -9.0, 8.0, f32::NAN]
            } else {
                [99.0, 0.5, 0.5, 0.1, -0.1, 0.2]
            };
            timeline.add(Time(row), values, 1000);
        }
        assert!(timeline.points.len() <= 1000);
        let spikes: Vec<_> = timeline.points.iter().filter(|(_, values)| values[1] > 1.0).collect();
        assert_eq!(spikes, [&(Time(654_321 / 1024 * 1024), [3.0, 50.0, 60.0, -9.0, 8.0, 0.2])]);
    }
}
