//! The cheatcodes that check an expression or put one into the state.

use alloy_primitives::{Address, U256};

use super::bytes::ShadowBytes;
use super::{ExprTracer, GuardKind};
use crate::chain::cheatcodes::signature_of;
use crate::symbolic::{ExprId, Op};

impl ExprTracer {
    pub(super) fn apply_cheatcode(&mut self, calldata: &[u8], shadow: &ShadowBytes) {
        let Some((name, parameters)) = signature_of(calldata).and_then(|it| it.split_once('('))
        else {
            return;
        };
        let exprs = &mut self.trace.exprs;
        let [a, b, c] = [4, 36, 68].map(|offset| {
            let word = calldata.get(offset..).and_then(<[u8]>::first_chunk::<32>);
            let word = U256::from_be_bytes(word.copied().unwrap_or_default());
            let shadow = shadow.load(offset, word, exprs).filter(|&it| exprs[it] == word);
            shadow.unwrap_or_else(|| exprs.constant(word))
        });
        let varying = |id: ExprId| Some(id).filter(|&id| !exprs.is_constant(id));
        let account = Address::from_word(exprs[a].into());
        let first_type = parameters.split([',', ')']).next().unwrap_or_default();
        let less = if first_type == "int256" { Op::Slt } else { Op::Lt };
        match (name.trim_end_matches("Decimal"), first_type) {
            ("warp", _) => self.timestamp = varying(a),
            ("roll", _) => self.number = varying(a),
            ("deal", _) => _ = self.balances.insert(account, varying(b)),
            ("store", _) => {
                self.storage.extend(varying(c).map(|it| ((account, exprs[b], exprs[c]), it)))
            }
            ("assume", _) => {
                let guard = self.trace.add(GuardKind::Assumption, a);
                self.trace.blocker =
                    if self.trace.exprs[a].is_zero() { guard } else { self.trace.blocker };
            }
            (name, "bool" | "uint256" | "int256" | "address" | "bytes32") => {
                let checked = match name {
                    "assertTrue" | "assertFalse" => a,
                    "assertEq" | "assertNotEq" => exprs.binary(Op::Eq, a, b),
                    "assertLt" | "assertGe" => exprs.binary(less, a, b),
                    "assertGt" | "assertLe" => exprs.binary(less, b, a),
                    "assertApproxEqAbs" => {
                        let is_below = !less.apply(exprs[a], exprs[b]).is_zero();
                        let gap = if is_below {
                            exprs.binary(Op::Sub, b, a)
                        } else {
                            exprs.binary(Op::Sub, a, b)
                        };
                        exprs.binary(Op::Lt, c, gap)
                    }
                    _ => return,
                };
                self.trace.add(GuardKind::Assertion, checked);
            }
            _ => {}
        }
    }
}
