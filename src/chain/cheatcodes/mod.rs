//! Foundry's cheatcodes, Medusa's own, and `console.log`.

mod dispatch;
mod state;

use alloy_primitives::{Address, address};

pub(super) use state::{CheatState, Cheats};

/// Where cheatcodes are called.
pub const CHEATCODE_ADDRESS: Address = address!("7109709ECfa91a80626fF3989D68f67F5b1DD12D");
/// Where `console.log` sends its lines.
pub const CONSOLE_ADDRESS: Address = address!("000000000000000000636F6e736F6c652e6c6f67");
