//! Generated Foundry suites, each with a verdict that follows from how it was put together.
//! medusa must give that verdict. So must forge, which keeps the generator honest.

mod endings;
mod gates;
mod part;
mod suite;
mod targets;
mod verdicts;

use std::ops::Range;

use itertools::Itertools;

use self::suite::PlantedSuite;
use self::verdicts::PlantedVerdict;
use crate::support::{copy_of, write};

/// Starting solc takes longer than compiling a suite, so suites share a project.
const SUITES_PER_PROJECT: usize = 50;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("MEDUSA_TEST_SUITES") else { return 0..24 };
    let range = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    range.filter(|it| !it.is_empty()).expect("MEDUSA_TEST_SUITES is a range such as 100..600")
}

/// Describes each verdict on `suites` that is not the planted one.
fn differences(suites: &[PlantedSuite]) -> Vec<String> {
    let project = copy_of("planted");
    for suite in suites {
        write(&project.path().join(format!("test/Suite{}.t.sol", suite.seed)), &suite.source);
    }
    let mut differences = Vec::new();
    for (tool, verdicts) in [
        ("forge", verdicts::of_forge(project.path(), suites[0].seed)),
        ("medusa", verdicts::of_medusa(project.path(), suites[0].seed)),
    ] {
        for PlantedSuite { seed, source, planted } in suites {
            let absent = (PlantedVerdict::Error, "it is not in the report".to_owned());
            let (verdict, words) = verdicts.get(&format!("Suite{seed}")).unwrap_or(&absent);
            if verdict != planted {
                differences.push(format!(
                    "Suite {seed}: planted {planted:?}, but {tool} says {verdict:?}\n{words}\n{source}"
                ));
            }
        }
    }
    differences
}

#[test]
fn medusa_and_forge_give_the_planted_verdicts() {
    let suites = Vec::from_iter(seeds().map(PlantedSuite::generate));
    let failing = suites.iter().filter(|suite| suite.planted == PlantedVerdict::Fail).count();
    println!("{} suites, of which {failing} must fail", suites.len());
    let differences = suites.chunks(SUITES_PER_PROJECT).flat_map(differences).collect_vec();
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
}
