//! Variables, patches and moves. `FRESHET_SEED` picks other generated inputs.
#![cfg(test)]

mod moves;
mod patches;
mod variables;

use freshet_manifest::{Limits, Object};
use proptest::prelude::ProptestConfig;
use proptest::test_runner::RngSeed;
use serde_json::Value;

fn seeded() -> ProptestConfig {
    let seed = std::env::var("FRESHET_SEED").map_or(1, |seed| seed.parse().unwrap());
    ProptestConfig {
        rng_seed: RngSeed::Fixed(seed),
        cases: 500,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn objects(text: &str) -> Vec<Object> {
    freshet_manifest::read(text.as_bytes(), &Limits::default()).unwrap()
}

fn bodies(objects: Vec<Object>) -> Vec<Value> {
    objects.into_iter().map(Object::into_body).collect()
}

fn yaml(text: &str) -> Value {
    freshet_manifest::parse(text.as_bytes(), &Limits::default()).unwrap()
}
