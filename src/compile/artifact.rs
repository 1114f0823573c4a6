//! The artifacts and sources that compilation produces.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Bytes, U256};
use serde::{Deserialize, Serialize};

use super::SourceStruct;
use super::StorageLayout;
use super::identify::CodeIndex;
use super::source_map::SourceElement;

/// Every compiled contract of a project.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Project {
    /// The contracts, sorted by source path and name. A contract that several compiler versions or
    /// profiles built has an entry for each.
    pub artifacts: Vec<Artifact>,
    /// The source files, sorted by path.
    pub sources: Vec<Source>,
    /// For each compiler run, the index in `sources` of each of its source ids.
    pub builds: Vec<Vec<Option<usize>>>,
    /// The folder that each [`Source::report_path`] is relative to.
    #[serde(skip)]
    pub report_root: PathBuf,
    /// The remappings of a Foundry project.
    #[serde(skip)]
    pub remappings: Vec<String>,
    #[serde(skip)]
    pub(crate) code_index: OnceLock<CodeIndex>,
}

/// A compiled contract, library or interface.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Artifact {
    /// The contract's name, without a path.
    pub name: String,
    /// The declaring file, as an index in [`Project::sources`].
    pub source: usize,
    /// The compiler run that produced the artifact, as an index in [`Project::builds`].
    pub build: usize,
    /// The compiler's version, such as `0.8.28` for Solidity, `vyper 0.4.3` or `yul 0.8.28`.
    pub compiler: String,
    pub is_library: bool,
    /// The ABI. A library's ABI lacks the items whose types cannot be encoded.
    pub abi: JsonAbi,
    /// The init code; empty for an interface or an abstract contract.
    pub init: ArtifactCode,
    pub runtime: ArtifactCode,
    /// The `forge-config:` lines above the contract and above the functions that it declares.
    pub inline_config: Vec<InlineConfig>,
    /// Where the variables lie, if solc 0.5.13 or later built the contract, alone or under forge.
    pub storage_layout: Option<Arc<StorageLayout>>,
}

/// Bytecode with zeros where library addresses and immutables go.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ArtifactCode {
    pub bytes: Bytes,
    /// Where library addresses go.
    pub links: Vec<LinkReference>,
    /// Where immutables go.
    pub immutables: Vec<Range<usize>>,
    /// solc's compressed source map.
    pub source_map: String,
    /// Each mapped instruction's offset and entry in the source map, in order.
    #[serde(skip)]
    pub(crate) instructions: OnceLock<Vec<(usize, SourceElement)>>,
}

/// A place in bytecode where a library's address goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LinkReference {
    /// The library's source path; empty if the compiler did not say.
    pub path: String,
    pub name: String,
    /// The offset of the 20 bytes.
    pub offset: usize,
}

/// One `forge-config:` comment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InlineConfig {
    /// The function below the comment; `None` if the comment is above the contract.
    pub function: Option<String>,
    /// The text after `forge-config:`.
    pub line: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Source {
    /// The path relative to the project, with forward slashes, as imports and filters name it.
    pub path: String,
    /// The path in reports, which is longer than `path` if medusa runs above the project's folder.
    #[serde(skip)]
    pub report_path: String,
    /// The text as compiled. Source maps give byte offsets into this text.
    pub text: String,
    /// Number and address literals and folded constant expressions, in two's complement.
    pub numbers: BTreeSet<U256>,
    /// String and hex literals, without revert messages.
    pub strings: BTreeSet<Bytes>,
    /// The functions and modifiers that have a body.
    pub functions: Vec<SourceFunction>,
    /// The structs, inside and outside contracts.
    pub structs: Vec<SourceStruct>,
    /// The span of each statement that is not a block; for `if` and loops, of the condition.
    pub statements: Vec<Range<usize>>,
    /// The whole span of each `if`, loop, `?:`, `require` and `assert`.
    pub branches: Vec<Range<usize>>,
    #[serde(skip)]
    pub(crate) line_starts: OnceLock<Vec<usize>>,
}

/// A function or modifier in a source file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceFunction {
    /// `Contract.name`, or the bare name of a free function.
    pub name: String,
    /// The definition's byte range in the file.
    pub span: Range<usize>,
}
