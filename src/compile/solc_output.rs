//! Reads what solc answers in standard JSON.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::StorageLayout;
use super::assemble::{Assembler, RawCode};
use super::solc::Job;

/// The kinds of error that solc finds before it generates code.
const SOURCE_ERRORS: [&str; 5] =
    ["ParserError", "DocstringParsingError", "SyntaxError", "DeclarationError", "TypeError"];

/// An error that solc reported.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CompileError {
    pub message: String,
    /// The message with its place and an excerpt.
    pub formatted: String,
    /// The source's path, and a byte offset.
    pub place: Option<(String, usize)>,
    /// The source is wrong, so that no other settings would compile it.
    pub is_in_source: bool,
}

#[derive(Deserialize)]
pub(super) struct Output<'a> {
    #[serde(default)]
    errors: Vec<Diagnostic>,
    #[serde(default, borrow)]
    sources: BTreeMap<String, SourceOutput<'a>>,
    #[serde(default)]
    contracts: BTreeMap<String, BTreeMap<String, ContractOutput>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Diagnostic {
    severity: String,
    message: String,
    formatted_message: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    source_location: Option<DiagnosticPlace>,
}

#[derive(Deserialize)]
struct DiagnosticPlace {
    file: String,
    /// Negative if unknown.
    start: i64,
}

#[derive(Deserialize)]
struct SourceOutput<'a> {
    id: usize,
    #[serde(borrow)]
    ast: Option<&'a RawValue>,
    /// Before 0.4.12, solc gives only this tree.
    #[serde(borrow, rename = "legacyAST")]
    legacy_ast: Option<&'a RawValue>,
}

/// The fields are optional because solc omits them when code generation fails.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContractOutput {
    storage_layout: Option<Arc<StorageLayout>>,
    abi: Vec<Value>,
    evm: EvmOutput,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct EvmOutput {
    bytecode: Option<RawCode>,
    deployed_bytecode: Option<RawCode>,
}

impl<'a> Output<'a> {
    pub fn parse(printed: &'a [u8], job: &Job) -> Result<Self> {
        serde_json::from_slice(printed)
            .with_context(|| format!("{} did not answer in standard JSON", job.solc))
    }

    pub fn errors(&self) -> Vec<CompileError> {
        let errors = self.errors.iter().filter(|error| error.severity == "error");
        Vec::from_iter(errors.map(|it| {
            CompileError {
                message: it.message.clone(),
                formatted: it.formatted_message.as_ref().unwrap_or(&it.message).trim().to_owned(),
                place: (it.source_location.as_ref())
                    .and_then(|at| Some((at.file.clone(), at.start.try_into().ok()?))),
                is_in_source: it.kind.as_deref().is_some_and(|kind| SOURCE_ERRORS.contains(&kind)),
            }
        }))
    }

    /// Each source's path and syntax tree. Before 0.4.12, solc gives none in today's form.
    pub fn trees(&self) -> impl Iterator<Item = (&str, Option<&'a RawValue>)> {
        self.sources.iter().map(|(path, source)| (&**path, source.ast))
    }

    pub fn add_to(self, assembler: &mut Assembler, job: &Job) -> Result<()> {
        let ids = self.sources.iter().map(|(path, source)| (source.id, path.clone()));
        let build = assembler.add_build(ids.collect());
        for (path, source) in &self.sources {
            assembler.add_source(
                path,
                job.text(path)?.to_owned(),
                source.ast.or(source.legacy_ast),
            )?;
        }
        for (path, contracts) in self.contracts {
            for (name, ContractOutput { abi, evm, storage_layout }) in contracts {
                let code = [evm.bytecode, evm.deployed_bytecode].map(Option::unwrap_or_default);
                let compiler = job.solc.version.to_string();
                let artifact = assembler.add_contract(&path, &name, build, &compiler, abi, code)?;
                artifact.storage_layout = storage_layout;
            }
        }
        Ok(())
    }
}
