//! Generated guards, as the `guards` benchmark draws them.

use std::path::Path;

use crate::generator::Batch;

/// The three seeds have the three compiler settings. Blind fuzzing passes about one guard in a hundred.
#[test]
fn most_guards_are_passed_in_a_short_campaign() {
    let (mut count, mut missed) = (0, Vec::new());
    for seed in 0..3 {
        let batch = Batch::new(seed, Path::new(env!("CARGO_BIN_EXE_medusa"))).unwrap();
        batch.verify().unwrap();
        for guard in &batch.guards {
            count += 1;
            if batch.solve(guard, 30_000, &[]).unwrap().is_none() {
                missed.push(batch.source(std::slice::from_ref(guard)));
            }
        }
    }
    assert!(missed.len() <= count / 4, "{}", missed.join("\n"));
}
