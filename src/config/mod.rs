//! Reads a project's configuration.
//!
//! [`load()`] turns a Medusa, Echidna or Foundry config file and the command-line flags into one
//! [`Settings`]. Flags win over the file. Loaded settings are validated, and their paths are absolute.
//! No other module knows a config's keys or asks for its [`Dialect`]: what differs between the tools
//! is either a setting or a field of [`DialectRules`].

mod apply;
mod crytic;
mod dialect;
mod discover;
mod document;
mod echidna;
mod error;
mod execution;
mod flags;
pub mod forge;
mod foundry;
mod keys;
mod load;
mod medusa;
mod pointer;
mod rpc;
mod scalar;
mod settings;
#[cfg(test)]
mod tests;
mod validate;
mod values;

pub use dialect::*;
pub use error::ConfigError;
use error::unreadable;
pub use execution::ExecutionSettings;
pub use flags::*;
pub use foundry::{DEFAULT_CALLER, FoundrySource};
use load::warn_ignored;
pub use load::{load, load_in, load_to_convert};
pub use medusa::file::Platform;
pub use medusa::render::{json_schema, render_yaml};
pub use pointer::POINTER_KEY;
pub use rpc::*;
pub use scalar::{parse_address, parse_bool, parse_int, parse_seed, parse_u64, parse_uint};
pub use settings::*;
pub use values::cluster_url;
pub(crate) use values::{relative, resolve};
