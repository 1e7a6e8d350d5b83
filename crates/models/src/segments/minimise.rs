//! Limited-memory BFGS, for smooth convex losses.

use std::collections::VecDeque;

use crate::sparse::{add_scaled, inner};

const MEMORY: usize = 6;
const MOST_STEPS: usize = 300;
const MOST_HALVINGS: i32 = 30;
/// The search ends when a step takes less than this share off the loss.
const TOLERANCE: f64 = 1e-6;

struct Step {
    moved: Vec<f64>,
    /// The change in the gradient.
    turned: Vec<f64>,
    curvature: f64,
}

/// `loss` gives the value and the gradient at a point. `curvatures` is a rough diagonal of its Hessian, above zero.
pub(super) fn minimise(mut point: Vec<f64>, curvatures: &[f64], loss: impl Fn(&[f64]) -> (f64, Vec<f64>)) -> Vec<f64> {
    let (mut value, mut gradient) = loss(&point);
    let mut steps = VecDeque::new();
    for _ in 0..MOST_STEPS {
        let uphill = newton_step(&gradient, curvatures, &steps);
        let slope = inner(&uphill, &gradient);
        let attempt = |halvings| {
            let (length, mut next) = (0.5_f64.powi(halvings), point.clone());
            add_scaled(&mut next, -length, &uphill);
            let (next_value, next_gradient) = loss(&next);
            (next_value < value - 1e-4 * length * slope).then_some((next, next_value, next_gradient))
        };
        let Some((next, next_value, next_gradient)) = (0..MOST_HALVINGS).find_map(attempt) else { break };
        if value - next_value <= TOLERANCE * value.abs() {
            return next;
        }
        let change = |to: &[f64], from: &[f64]| to.iter().zip(from).map(|(to, from)| to - from).collect::<Vec<_>>();
        let (moved, turned) = (change(&next, &point), change(&next_gradient, &gradient));
        let curvature = inner(&moved, &turned);
        if curvature > 0.0 {
            steps.push_front(Step { moved, turned, curvature });
            steps.truncate(MEMORY);
        }
        (point, value, gradient) = (next, next_value, next_gradient);
    }
    point
}

/// The gradient times the inverse Hessian that `steps`, newest first, suggest.
fn newton_step(gradient: &[f64], curvatures: &[f64], steps: &VecDeque<Step>) -> Vec<f64> {
    let mut direction = gradient.to_vec();
    let mut shares = Vec::new();
    for step in steps {
        let share = inner(&step.moved, &direction) / step.curvature;
        add_scaled(&mut direction, -share, &step.turned);
        shares.push(share);
    }
    let scale = steps.front().map_or(1.0, |step| {
        step.curvature
            / step.turned.iter().zip(curvatures).map(|(turn, curvature)| turn * turn / curvature).sum::<f64>()
    });
    direction.iter_mut().zip(curvatures).for_each(|(each, curvature)| *each *= scale / curvature);
    for (step, share) in steps.iter().zip(shares).rev() {
        let back = inner(&step.turned, &direction) / step.curvature;
        add_scaled(&mut direction, share - back, &step.moved);
    }
    direction
}
