//! Foundry's cheatcodes, Medusa's own, and `console.log`. Each family has a file.

mod accounts;
mod asserts;
mod block;
mod console;
mod dispatch;
mod forks;
mod keys;
mod labels;
mod pranks;
mod recording;
mod state;
mod table;
mod text;
mod verdicts;

use alloy_primitives::{Address, address};

pub use console::{console_line, event_line};
pub(super) use state::{CheatState, Cheats};
pub use table::{CheatcodeCall, cheatcode_signatures, describe_cheatcode};

/// Where cheatcodes are called.
pub const CHEATCODE_ADDRESS: Address = address!("7109709ECfa91a80626fF3989D68f67F5b1DD12D");
/// Where `console.log` sends its lines.
pub const CONSOLE_ADDRESS: Address = address!("000000000000000000636F6e736F6c652e6c6f67");

type Declare = fn(&mut table::Table);

const FAMILIES: &[(&str, Declare)] = &[
    ("Pranks", pranks::declare),
    ("Block", block::declare),
    ("Accounts", accounts::declare),
    ("Assertions", asserts::declare),
    ("Discarding and skipping", verdicts::declare),
    ("Recording", recording::declare),
    ("Forks", forks::declare),
    ("Keys", keys::declare),
    ("Labels", labels::declare),
    ("Text", text::declare),
];
