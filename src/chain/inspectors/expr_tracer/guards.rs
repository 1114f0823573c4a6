//! The conditions on inputs that a traced run met, in order.

use alloy_primitives::U256;
use alloy_primitives::map::HashMap;

use crate::symbolic::{Condition, Domain, ExprId, Exprs, Op};

/// The most guards of one trace.
const MAX_GUARDS: usize = 8192;

/// Why a condition matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GuardKind {
    /// A `JUMPI` took this edge.
    Branch(u32),
    /// The comparison at this site had this result, whether or not a branch tests it.
    Comparison(u32),
    /// A `vm.assert*` cheatcode checked it.
    Assertion,
    /// `vm.assume` checked it.
    Assumption,
    /// An expression was hashed, or used as a slot, an offset or a callee. What came of that counts
    /// as constant, which is true while the expression keeps its value.
    Key,
}

#[derive(Clone, Copy, Debug)]
pub struct Guard {
    pub kind: GuardKind,
    /// It holds for the traced inputs.
    pub condition: Condition,
    /// The number of the traced step that was running or had last run.
    pub step: usize,
    /// The number of the transaction, if that was a test's and not the step's own.
    pub test: Option<usize>,
}

/// What the expression tracer saw.
#[derive(Debug, Default)]
pub struct ExprTrace {
    pub exprs: Exprs,
    pub guards: Vec<Guard>,
    /// The index of the guard that caused the last revert in the last step's call, if an input
    /// decides that guard.
    pub blocker: Option<usize>,
    /// The number of instructions that ran. One that copies a long shadow counts as several.
    pub instructions: u64,
    /// The index of the guard that first fixed the value of each condition.
    decided: HashMap<ExprId, usize>,
    /// An input that is part of every `CALLDATASIZE`. A condition on it is the ABI decoder's, and
    /// is no guard: calldata grows with its arrays.
    pub(super) calldata_growth: Option<ExprId>,
    pub(super) step: usize,
    pub(super) test: Option<usize>,
}

impl ExprTrace {
    pub(super) fn new(mut exprs: Exprs) -> Self {
        let growth = exprs.input(Domain { max: U256::MAX, ..Domain::default() }, U256::ZERO);
        Self { exprs, calldata_growth: Some(growth), ..Self::default() }
    }

    /// The conditions that led to the guard at `index`.
    pub fn path_to(&self, index: usize) -> Vec<Condition> {
        let test = self.guards[index].test;
        let path = self.guards[..index].iter().filter(|it| it.decides() && it.precedes(test));
        path.map(|guard| guard.condition).collect()
    }

    /// Records whether `expr` is zero, unless the path has settled that. Returns the index of the
    /// guard that stands for it.
    pub(super) fn add(&mut self, kind: GuardKind, expr: ExprId) -> Option<usize> {
        self.calldata_growth.filter(|&growth| !self.exprs.share_inputs(expr, growth))?;
        let condition = self.exprs.outcome(expr);
        let earlier = self.decided.get(&condition.expr).copied();
        let earlier = earlier.filter(|&index| self.guards[index].precedes(self.test));
        if earlier.is_some()
            || self.exprs.is_constant(condition.expr)
            || self.guards.len() == MAX_GUARDS
        {
            return earlier;
        }
        let guard = Guard { kind, condition, step: self.step, test: self.test };
        self.decided.extend(guard.decides().then_some((condition.expr, self.guards.len())));
        self.guards.push(guard);
        Some(self.guards.len() - 1)
    }

    pub(super) fn add_key(&mut self, key: ExprId) {
        let is_unchanged = self.exprs.binary_with(Op::Eq, key, self.exprs[key]);
        self.add(GuardKind::Key, is_unchanged);
    }
}

impl Guard {
    /// Whether what runs afterwards depends on the outcome.
    fn decides(&self) -> bool {
        !matches!(self.kind, GuardKind::Comparison(_) | GuardKind::Assertion)
    }

    /// Whether the guard is on the way to a later one in the transaction `test`. A test's effects
    /// are dropped, so its guards are on the way to nothing else.
    fn precedes(&self, test: Option<usize>) -> bool {
        self.test.is_none() || self.test == test
    }
}
