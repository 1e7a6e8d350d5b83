//! Reads a covariance matrix, a row a line, and prints its graphical lasso for the penalty given. `bench/related.py` runs it.

use std::time::Instant;

fn main() {
    let number = |text: &str| text.parse::<f64>().expect("the input is numbers");
    let penalty = number(&std::env::args().nth(1).expect("the argument is the penalty"));
    let lines = std::io::stdin().lines().map_while(Result::ok);
    let covariance: Vec<Vec<f64>> = lines.map(|line| line.split_whitespace().map(number).collect()).collect();
    let started = Instant::now();
    let precision = masthead_models::graphical_lasso::precision(&covariance, penalty, 1e-10);
    println!(r#"{{"seconds": {}, "precision": {precision:?}}}"#, started.elapsed().as_secs_f64());
}
