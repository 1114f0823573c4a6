//! Expressions over the inputs of a sequence, and a solver for conditions on them.
//!
//! In: the [`Exprs`] that the chain's expression tracer built, a [`Condition`] to meet and the
//! conditions of the path that leads to it. Out: new values for some inputs.
//!
//! The solver is incomplete, and an expression holds only along the traced path. So a solution is a
//! proposal: the caller runs it, and no verdict depends on this module.

mod expr;
mod solver;

pub use self::expr::{Condition, Domain, ExprId, Exprs, Op};
pub use self::solver::solve;
