//! The attacker's choices within one call.

use alloy_primitives::Selector;

use super::Call;
use crate::chain::usual_output;

/// How the attacker answers one call to it.
///
/// Of a call's callbacks, the first with some selector answers the first call with that selector,
/// and so on. Further calls with that selector get the last one's output, without its calls. What
/// the attacker is asked during one of `calls` is answered by that call's own callbacks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Callback {
    /// `None` for calldata that is too short to have one, as that of a plain payment.
    pub selector: Option<Selector>,
    /// The inner calls, which the attacker makes before it returns. They have no delay and no gas
    /// price, and the attacker goes on if one reverts.
    pub calls: Vec<Call>,
    /// The data that the attacker returns, or reverts with.
    pub output: Vec<u8>,
    /// The attacker reverts, which undoes `calls`.
    pub reverts: bool,
}

impl Callback {
    /// The answer that a call without callbacks gives too.
    pub fn usual(selector: Option<Selector>) -> Self {
        Self { selector, calls: Vec::new(), output: usual_output(selector), reverts: false }
    }
}
