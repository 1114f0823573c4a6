//! A compiled project, and the lookup tables that are derived from it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use alloy_primitives::{Address, keccak256};
use anyhow::{Result, ensure};

use super::decode::Signatures;
use super::literals::MessageLiterals;
use crate::chain::{NativeCode, Preimages, shape_of};
use crate::compile::Project;
use crate::config::Settings;
use crate::sequence::{Catalog, Entry, FunctionId};

/// A compiled project with its lookup tables. It also decodes revert data and events.
#[derive(Debug)]
pub struct Build {
    /// The artifacts and sources.
    pub project: Project,
    /// The artifacts' functions.
    pub catalog: Arc<Catalog>,
    pub(super) native_code: Arc<NativeCode>,
    signatures: OnceLock<Signatures>,
    by_entry: OnceLock<BTreeMap<Entry, FunctionId>>,
    literals: OnceLock<MessageLiterals>,
    literal_hashes: OnceLock<Arc<Preimages>>,
    by_shape: OnceLock<HashMap<u64, usize>>,
}

impl Build {
    /// Indexes `project`.
    pub fn new(project: Project) -> Self {
        let catalog = Arc::new(Catalog::new(&project.artifacts));
        let (native_code, signatures, by_entry, literals, literal_hashes, by_shape) =
            Default::default();
        Self {
            project,
            catalog,
            native_code,
            signatures,
            by_entry,
            literals,
            literal_hashes,
            by_shape,
        }
    }

    /// Compiles and indexes the project of `settings`.
    pub fn compile(settings: &Settings) -> Result<Arc<Self>> {
        Ok(Arc::new(Self::new(crate::compile::compile(settings)?)))
    }

    /// A hash of the parts of `message` that are string literals in the sources. Values that were
    /// formatted into the message at run time do not change the hash.
    pub fn message_key(&self, message: &[u8]) -> u64 {
        if message.is_empty() {
            return 0;
        }
        self.literals.get_or_init(|| MessageLiterals::new(&self.project.sources)).key(message)
    }

    /// The hashes of the sources' string literals, which the compiler computes.
    pub(crate) fn literal_hashes(&self) -> &Arc<Preimages> {
        self.literal_hashes.get_or_init(|| {
            let mut hashes = Preimages::default();
            let texts = self.project.sources.iter().flat_map(|source| &source.strings);
            texts.for_each(|text| hashes.insert(keccak256(text).into(), text));
            hashes.into()
        })
    }

    /// The artifact whose runtime code has this [shape](shape_of).
    pub(crate) fn artifact_of_shape(&self, shape: u64) -> Option<usize> {
        let shapes = self.project.artifacts.iter().map(|it| shape_of(&it.runtime.bytes));
        self.by_shape.get_or_init(|| shapes.zip(0..).collect()).get(&shape).copied()
    }

    /// The artifact of the runtime `code` that was created at `address`. Unknown code is an error
    /// if created contracts are fuzzed and `stop_on_unknown_code` is set.
    pub(crate) fn identify(
        &self,
        code: &[u8],
        address: Address,
        settings: &Settings,
    ) -> Result<Option<usize>> {
        let artifact = self.project.identify(code);
        let must_match = settings.campaign.stop_on_unknown_code && settings.calls.created_contracts;
        ensure!(
            artifact.is_some() || code.is_empty() || !must_match,
            "the code created at {address} matches no compiled contract; compile its source, or turn stopOnFailedContractMatching off"
        );
        Ok(artifact)
    }

    pub(super) fn signatures(&self) -> &Signatures {
        self.signatures.get_or_init(|| Signatures::new(&self.project.artifacts))
    }

    pub(crate) fn function(&self, artifact: usize, signature: &str) -> Option<FunctionId> {
        self.catalog.of_artifact(artifact).find(|(_, it)| it.signature == signature).map(|it| it.0)
    }

    /// Any of the compiled functions that `entry` reaches.
    pub(crate) fn function_with(&self, entry: Entry) -> Option<FunctionId> {
        let all = || self.catalog.all().map(|(id, function)| (function.entry, id)).collect();
        self.by_entry.get_or_init(all).get(&entry).copied()
    }

    /// Whether an artifact is a contract that can be created.
    pub(crate) fn is_deployable(&self, artifact: usize) -> bool {
        let artifact = &self.project.artifacts[artifact];
        !artifact.is_library && !artifact.init.bytes.is_empty()
    }

    pub(super) fn deployable(&self) -> impl Iterator<Item = usize> {
        (0..self.project.artifacts.len()).filter(|&it| self.is_deployable(it))
    }

    /// The contracts that can be created. A contract that several compilers built is listed once.
    pub(super) fn contracts(&self) -> Vec<usize> {
        let artifacts = &self.project.artifacts;
        let mut found: Vec<_> = self.deployable().collect();
        found.dedup_by_key(|&mut it| (artifacts[it].source, &artifacts[it].name));
        found
    }

    /// Whether two artifacts come from one declaration.
    pub(super) fn is_same_contract(&self, a: usize, b: usize) -> bool {
        let (a, b) = (&self.project.artifacts[a], &self.project.artifacts[b]);
        a.source == b.source && a.name == b.name
    }
}
