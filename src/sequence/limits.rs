//! Applies the limits on value, gas price, delay and length to sequences that were loaded or shrunk.

use super::{Delay, Step};
use crate::config::CallSettings;

/// Whether the generator could have produced `steps`. A delay above the limit counts as several
/// steps, since the shrinker merges waits.
pub fn within_limits<'a>(calls: &CallSettings, steps: impl IntoIterator<Item = &'a Step>) -> bool {
    let length = steps.into_iter().try_fold(0u64, |length, step| {
        let affordable = step.call().is_none_or(|call| {
            call.walk().all(|it| it.value <= calls.max_value)
                && call.gas_price == fit_price(calls, call.gas_price)
        });
        length.checked_add(steps_for(calls, step.delay()).filter(|_| affordable)?)
    });
    length.is_some_and(|length| length <= calls.sequence_length as u64)
}

/// Makes `steps` obey the limits. If the steps are [within the limits](within_limits), long delays
/// are split into waits, which changes no call. Otherwise values, prices and delays are moved to
/// their limits, and the sequence is truncated.
pub fn fit_to_limits(calls: &CallSettings, steps: Vec<Step>) -> Vec<Step> {
    let splits = within_limits(calls, &steps);
    let mut fitted = Vec::with_capacity(steps.len());
    for mut step in steps {
        let mut rest = step.delay();
        *step.delay_mut() = take_delay(calls, &mut rest);
        while splits && !rest.is_zero() {
            fitted.push(Step::NoCall(take_delay(calls, &mut rest)));
        }
        step.edit_call(|call| {
            call.walk_mut(&mut |it| it.value = it.value.min(calls.max_value));
            call.gas_price = fit_price(calls, call.gas_price);
        });
        fitted.push(step);
    }
    fitted.truncate(calls.sequence_length);
    fitted
}

fn fit_price(calls: &CallSettings, price: u64) -> u64 {
    price.max(calls.min_gas_price).min(calls.gas_price)
}

/// Takes as much from `rest` as one step may wait.
fn take_delay(calls: &CallSettings, rest: &mut Delay) -> Delay {
    let seconds = rest.seconds.min(calls.max_time_delay);
    let blocks = rest.blocks.min(calls.max_block_delay);
    *rest = Delay { seconds: rest.seconds - seconds, blocks: rest.blocks - blocks };
    Delay { seconds, blocks }
}

/// The number of steps needed to wait for `delay`; `None` if the limits allow no such wait.
fn steps_for(calls: &CallSettings, delay: Delay) -> Option<u64> {
    let needed = |amount: u64, limit: u64| match amount {
        0 => Some(1),
        _ => (limit > 0).then(|| amount.div_ceil(limit)),
    };
    let for_time = needed(delay.seconds, calls.max_time_delay)?;
    Some(for_time.max(needed(delay.blocks, calls.max_block_delay)?))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn fitted_waits_obey_the_limits_and_keep_their_sum_where_it_fits() {
        let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1);
        let mut kept_sums = 0;
        let defaults = crate::config::Settings::defaults(".".as_ref());
        for _ in 0..2000 {
            let calls = CallSettings {
                max_time_delay: rng.random_range(0..6),
                max_block_delay: rng.random_range(0..6),
                sequence_length: rng.random_range(1..12),
                ..defaults.calls.clone()
            };
            let steps = Vec::from_iter((0..rng.random_range(0..6)).map(|_| {
                let [seconds, blocks] = [(); 2].map(|()| rng.random_range(0..12));
                Step::NoCall(Delay { seconds, blocks })
            }));
            let fitted = fit_to_limits(&calls, steps.clone());
            assert!(fitted.len() <= calls.sequence_length);
            assert!(fitted.iter().all(|it| steps_for(&calls, it.delay()) == Some(1)));
            let sum = |steps: &[Step]| {
                steps.iter().try_fold(Delay::default(), |sum, it| sum.checked_add(it.delay()))
            };
            if within_limits(&calls, &steps) {
                assert_eq!(sum(&fitted), sum(&steps));
                kept_sums += usize::from(fitted.len() > steps.len());
            }
        }
        assert!(kept_sums > 100, "only {kept_sums} sequences were split");
    }
}
