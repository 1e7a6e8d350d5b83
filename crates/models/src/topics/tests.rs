use libm::lgamma;

use super::*;

#[test]
fn supervised_draws_follow_the_posterior_found_by_enumeration() {
    // One document of three words and two topics. Its responses have the log-likelihood 3 z₀ − 2 z₀² + z₀ z₁ − z₁² / 2.
    let (words, concentration, smoothing) = ([0, 0, 1], 0.2, 0.05);
    let mut exact = [0.0; 4];
    for state in 0..8_u32 {
        let count = |topic, word: Option<u32>| {
            (0..3).filter(|&at| state >> at & 1 == topic && word.is_none_or(|word| words[at] == word)).count() as f64
        };
        let of_words = |topic| (0..2).map(|word| lgamma(count(topic, Some(word)) + smoothing)).sum::<f64>();
        let prior = |topic| {
            lgamma(count(topic, None) + concentration) + of_words(topic) - lgamma(count(topic, None) + 2.0 * smoothing)
        };
        let (first, second) = (count(0, None) / 3.0, count(1, None) / 3.0);
        let responses = 3.0 * first - 2.0 * first * first + first * second - 0.5 * second * second;
        exact[count(0, None) as usize] += (prior(0) + prior(1) + responses).exp();
    }

    let mut sampler = Sampler::new(Corpus { documents: vec![words.to_vec()], words: 2 }, 2, 1);
    let (mut seen, draws) = ([0.0; 4], 200_000);
    for _ in 0..draws {
        let [first, second] = sampler.shares(0)[..] else { unreachable!() };
        seen[(first * 3.0).round() as usize] += 1.0 / f64::from(draws);
        let gradient = vec![3.0 - 4.0 * first + second, first - second];
        sampler.draw(0, Some(Supervision { gradient, curvature: vec![4.0, -1.0, -1.0, 1.0] }));
    }
    let total: f64 = exact.iter().sum();
    assert!(seen.iter().zip(exact).all(|(seen, exact)| (seen - exact / total).abs() < 0.015), "{seen:?} {exact:?}");
}

#[test]
fn a_new_document_gets_the_topics_of_its_words() {
    // Document d has words from the tens of d % 3.
    let documents =
        (0..90).map(|document| (0..12).map(|at| document % 3 * 10 + (document / 3 + at * 7) % 10).collect());
    let mut sampler = Sampler::new(Corpus { documents: documents.collect(), words: 30 }, 3, 1);
    sampler.read(60);
    let topics = sampler.topics();
    let topic_of = |document| sampler.mean_shares(document).iter().position(|share| *share > 0.9).unwrap();
    let shares = topics.shares(&[1, 2, 3, 4, 5, 6, 24, 25]);
    assert!((shares[topic_of(0)] - 0.75).abs() < 0.05 && (shares[topic_of(2)] - 0.25).abs() < 0.05, "{shares:?}");
    assert_eq!(topics.shares(&[]), [1.0 / 3.0; 3]);
}
