//! Generated guards, as the `guards` benchmark draws them.

use std::path::Path;

use crate::generator::Batch;

/// The three seeds have the three compiler settings.
#[test]
fn every_witness_passes_its_guard() {
    for seed in 0..3 {
        let batch = Batch::new(seed, Path::new(env!("CARGO_BIN_EXE_medusa"))).unwrap();
        batch.verify().unwrap();
    }
}
