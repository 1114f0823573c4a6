//! What compilation yields.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Bytes, U256};
use serde::{Deserialize, Serialize};

use super::identify::CodeIndex;
use super::source_map::Instructions;

/// Every compiled contract of a project.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Project {
    /// The contracts, sorted by source path and name. One that several compiler versions or
    /// profiles built has an entry for each.
    pub artifacts: Vec<Artifact>,
    /// The source files.
    pub sources: Vec<Source>,
    /// For each compiler run, the index in `sources` of each of its source ids.
    pub builds: Vec<Vec<Option<usize>>>,
    /// The folder at which each [`Source::report_path`] starts.
    #[serde(skip)]
    pub report_root: PathBuf,
    #[serde(skip)]
    pub(crate) code_index: OnceLock<CodeIndex>,
}

/// A compiled contract, library or interface.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Artifact {
    /// Its bare name.
    pub name: String,
    /// Its file, as an index in [`Project::sources`].
    pub source: usize,
    /// The compiler run that made it, as an index in [`Project::builds`].
    pub build: usize,
    /// That compiler's version, such as `0.8.28` for solc or `vyper 0.4.3`.
    pub compiler: String,
    /// Whether it is a library.
    pub is_library: bool,
    /// Its ABI.
    pub abi: JsonAbi,
    /// Its init code; empty for an interface or an abstract contract.
    pub init: Code,
    /// Its runtime code.
    pub runtime: Code,
    /// The `forge-config:` lines above it and above its own functions.
    pub inline_config: Vec<InlineConfig>,
}

/// Bytecode with zeros where library addresses and immutables go.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Code {
    /// The code.
    pub bytes: Bytes,
    /// Where library addresses go.
    pub links: Vec<Link>,
    /// Where immutables go.
    pub immutables: Vec<Range<usize>>,
    /// solc's compressed source map.
    pub source_map: String,
    #[serde(skip)]
    pub(crate) instructions: OnceLock<Instructions>,
}

/// A place for a library's address.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    /// The library's source path; empty if the compiler did not say.
    pub path: String,
    /// The library's name.
    pub name: String,
    /// The offset of the 20 bytes.
    pub offset: usize,
}

/// One `forge-config:` comment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InlineConfig {
    /// The function that it stands above; `None` for the contract.
    pub function: Option<String>,
    /// The text after `forge-config:`.
    pub line: String,
}

/// A source file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Source {
    /// Its path relative to the project, with forward slashes, as imports and filters name it.
    pub path: String,
    /// Its path in reports, which is longer than `path` if medusa runs above the project's folder.
    #[serde(skip)]
    pub report_path: String,
    /// Its text as compiled; source maps count its bytes.
    pub text: String,
    /// Its number and address literals and folded constant expressions, in two's complement.
    pub numbers: BTreeSet<U256>,
    /// Its string and hex literals, without revert messages.
    pub strings: BTreeSet<Bytes>,
    /// Its functions and modifiers that have a body.
    pub functions: Vec<SourceFunction>,
    /// Its statements that are not blocks; for `if` and loops, the condition.
    pub statements: Vec<Range<usize>>,
    /// Its `if`s, loops, `?:`s, `require`s and `assert`s, each as a whole.
    pub branches: Vec<Range<usize>>,
    #[serde(skip)]
    pub(crate) line_starts: OnceLock<Vec<usize>>,
}

/// A function or modifier in a source file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceFunction {
    /// `Contract.name`, or the bare name of a free function.
    pub name: String,
    /// Its bytes in the file.
    pub span: Range<usize>,
}
