//! Latent Dirichlet allocation (Blei, Ng and Jordan, 2003) by collapsed Gibbs sampling, which responses can supervise.

mod sampler;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub(crate) use sampler::{Sampler, Supervision};

/// Each document as the numbers of its words, which are below `words`.
#[derive(Clone, Debug)]
pub struct Corpus {
    pub documents: Vec<Vec<u32>>,
    pub words: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topics {
    count: usize,
    /// For each word, its chance in each topic.
    chances: Vec<f32>,
    /// The Dirichlet prior's count for each topic in a document.
    concentration: f32,
}

impl Topics {
    /// The expected share of a new document's words in each topic, with no random numbers: each word's topic is
    /// averaged given the others' (Asuncion et al., 2009). With no words, the shares are equal.
    pub fn shares(&self, document: &[u32]) -> Vec<f32> {
        const PASSES: usize = 20;
        if document.is_empty() {
            return vec![1.0 / self.count as f32; self.count];
        }
        let (mut counts, mut beliefs) = (vec![0.0; self.count], vec![0.0; document.len() * self.count]);
        for _ in 0..PASSES {
            for (word, belief) in document.iter().zip(beliefs.chunks_exact_mut(self.count)) {
                for ((count, belief), chance) in counts.iter_mut().zip(&mut *belief).zip(self.chances_of(*word)) {
                    *count = f32::max(*count - *belief, 0.0);
                    *belief = chance * (*count + self.concentration);
                }
                let total: f32 = belief.iter().sum();
                for (count, belief) in counts.iter_mut().zip(belief) {
                    *belief /= total;
                    *count += *belief;
                }
            }
        }
        counts.into_iter().map(|count| count / document.len() as f32).collect()
    }

    pub fn chances_of(&self, word: u32) -> &[f32] {
        &self.chances[word as usize * self.count..][..self.count]
    }
}
