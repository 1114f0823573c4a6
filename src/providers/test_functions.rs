//! Evaluates test functions, each only when something that it last read has changed.

use alloy_primitives::{Address, Selector, U256};
use anyhow::{Context as _, Result};

use super::{Context, Provider, Running, optimization, property};
use crate::chain::{Chain, Outcome, Status, WatchId};
use crate::harness::{Rule, TestId};
use crate::sequence::Entry;

#[derive(Clone, Copy)]
pub(super) struct TestFunction {
    pub test: TestId,
    pub rule: Rule,
    pub artifact: usize,
    pub returns_bool: bool,
    pub selector: Selector,
}

/// A test's function on one contract of the initial state.
struct Watch {
    function: TestFunction,
    address: Address,
    /// The code at `address` in the initial state.
    code_hash: U256,
    id: WatchId,
    /// The function's last evaluation had something to report.
    reported: bool,
}

impl Watch {
    /// Whether `outcome` only shows that other code, which lacks the function, has taken the
    /// contract's place. A handler that passes an argument to `vm.etch` can do that to its suite.
    fn is_overwritten(&self, chain: &mut Chain, outcome: &Outcome) -> bool {
        // solc pushes a selector without its leading zeros.
        let selector = self.function.selector;
        let pushed = || &selector[selector.iter().take(3).take_while(|&&byte| byte == 0).count()..];
        outcome.status == Status::Revert
            && outcome.output.is_empty()
            && chain.code_hash(self.address) != self.code_hash
            && !chain.code(self.address).windows(pushed().len()).any(|bytes| bytes == pushed())
    }
}

/// The test functions with certain rules.
pub(super) struct TestFunctions {
    functions: Vec<TestFunction>,
    watches: Vec<Watch>,
    /// Whether contracts that calls create are tested too.
    follows_creations: bool,
}

impl TestFunctions {
    pub fn new(context: &mut Context, rules: &[Rule]) -> Self {
        let harness = &context.harness;
        let (mut functions, mut watches) = (Vec::new(), Vec::new());
        for (id, test) in harness.tests().filter(|(_, test)| rules.contains(&test.rule)) {
            let Some(declared) = test.function.map(|it| &harness.build.catalog[it]) else {
                continue;
            };
            let Entry::Selector(selector) = declared.entry else { continue };
            let function = TestFunction {
                test: id,
                rule: test.rule,
                artifact: declared.artifact,
                returns_bool: declared.outputs == [alloy_dyn_abi::DynSolType::Bool],
                selector,
            };
            functions.push(function);
            for &address in &test.addresses {
                let (code_hash, id) = (context.chain.code_hash(address), context.chain.watch());
                watches.push(Watch { function, address, code_hash, id, reported: false });
            }
        }
        let settings = &harness.settings;
        let follows_creations = settings.tests.all_contracts && !settings.tests.foundry_names;
        Self { functions, watches, follows_creations }
    }
}

impl Provider for TestFunctions {
    fn check(&mut self, context: &mut Context) -> Result<()> {
        for watch in &mut self.watches {
            let function = watch.function;
            if !context.filter.evaluates(function.test) {
                continue;
            }
            let call = context.test_call(watch.address, &function.selector[..]);
            let running = || Running(context.harness.tests[function.test.0].name.clone());
            let mut outcome =
                context.chain.query_if_changed(watch.id, &call).with_context(running)?;
            if outcome.is_none() && context.repeat && watch.reported {
                outcome = Some(context.chain.query(&call).with_context(running)?);
            }
            if let Some(outcome) = outcome {
                context.varied[function.test.0] |= context.chain.has_varied(watch.id);
                watch.reported = !watch.is_overwritten(&mut context.chain, &outcome)
                    && conclude(context, function, watch.address, &outcome);
            }
        }
        for index in (0..context.contracts.additions.len()).filter(|_| self.follows_creations) {
            let Some(instance) = context.contracts.created(index) else { continue };
            for &function in self.functions.iter().filter(|it| it.artifact == instance.artifact) {
                if context.filter.evaluates(function.test) {
                    let call = context.test_call(instance.address, &function.selector[..]);
                    let running = || Running(context.harness.tests[function.test.0].name.clone());
                    let outcome = context.chain.query(&call).with_context(running)?;
                    context.varied[function.test.0] = true;
                    conclude(context, function, instance.address, &outcome);
                }
            }
        }
        Ok(())
    }
}

/// Reports what an evaluation on a contract means, and returns whether it meant anything.
#[inline]
fn conclude(
    context: &mut Context,
    function: TestFunction,
    address: Address,
    outcome: &Outcome,
) -> bool {
    context.work += outcome.work;
    context.evaluated[function.test.0] = true;
    context.out_of_gas_now = outcome.out_of_gas;
    match function.rule {
        Rule::Maximize => optimization::judge(context, function, outcome),
        _ => property::judge(context, function, address, outcome),
    }
}
