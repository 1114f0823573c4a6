//! Hill climbing for optimization tests: one number at a time, with a step that doubles on success.

use alloy_primitives::I256;
use alloy_primitives::aliases::I512;
use anyhow::Result;
use rand::RngExt;

use super::variable::unsigned;
use super::{Generator, Lab};
use crate::config::secrets;
use crate::sequence::Step;

const MOVES: usize = 48;

impl Generator {
    /// Changes one number of `steps` for as long as `value` rises. The lab keeps what is found.
    pub fn climb<L: Lab>(
        lab: &mut L,
        mut steps: Vec<Step>,
        value: impl Fn(&L) -> Option<I256>,
    ) -> Result<()> {
        let variables = lab.generator().variables(&steps);
        // A number reached from a secret would give the secret away.
        let numeric = variables.iter().filter(|variable| {
            variable.is_numeric() && !secrets::taints(&variable.word_in(&steps))
        });
        let Some(variable) = numeric.take(3).max_by_key(|variable| variable.is_argument()) else {
            return Ok(());
        };
        lab.run(&steps)?;
        let mut best = value(lab);
        let size = variable.get(&steps).unsigned_abs().bit_len().clamp(1, 255);
        let rng = lab.generator().rng();
        let mut stride = unsigned(alloy_primitives::U256::ONE << rng.random_range(0..=size));
        let mut turned = false;
        for _ in 0..MOVES {
            let next = variable.fit(variable.get(&steps) + stride, false);
            let Some(candidate) = lab.generator().with(&steps, variable, next) else { break };
            lab.run(&candidate)?;
            if value(lab) > best {
                (steps, best, turned) = (candidate, value(lab), false);
                stride *= I512::try_from(2)?;
            } else if turned {
                (stride, turned) = (stride / I512::try_from(4)?, false);
            } else {
                (stride, turned) = (-stride, true);
            }
            if stride.is_zero() {
                break;
            }
        }
        Ok(())
    }
}
