//! The ways of fitting segments, as configs and commands name them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::MOST_SEGMENTS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Kmeans,
    Tensor,
    Tree,
    Hierarchical,
}

impl FromStr for Method {
    type Err = &'static str;
    fn from_str(name: &str) -> Result<Method, &'static str> {
        match name.to_lowercase().as_str() {
            "kmeans" | "k-means" => Ok(Method::Kmeans),
            "tensor" => Ok(Method::Tensor),
            "tree" => Ok(Method::Tree),
            "hierarchical" => Ok(Method::Hierarchical),
            _ => Err("the methods are kmeans, tensor, tree and hierarchical"),
        }
    }
}

/// How many segments to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Count {
    /// As many as held-out observations support.
    Auto,
    UpTo(usize),
}

impl FromStr for Count {
    type Err = String;
    fn from_str(text: &str) -> Result<Count, String> {
        match text.parse() {
            Ok(count @ 1..=MOST_SEGMENTS) => Ok(Count::UpTo(count)),
            _ if text.eq_ignore_ascii_case("auto") => Ok(Count::Auto),
            _ => Err(format!("expected auto, or a number from 1 to {MOST_SEGMENTS}")),
        }
    }
}
