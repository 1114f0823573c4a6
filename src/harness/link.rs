//! Finds the libraries that code needs, and fills in their addresses.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::{Address, Bytes, Selector};
use anyhow::{Context, Result, ensure};

use super::Build;
use crate::chain::{Chain, CodeSource, Libraries};
use crate::compile::{ArtifactCode, CodeKind, LinkReference, Project, StorageLayout};
use crate::config::Settings;
use crate::sequence::Entry;

fn library_of(project: &Project, link: &LinkReference) -> Result<usize> {
    let name = match link.path.as_str() {
        "" => link.name.clone(),
        path => format!("{path}:{}", link.name),
    };
    project.find(&name).with_context(|| format!("cannot link the library {name}"))
}

/// The libraries that `artifacts` need, with each library after its own dependencies.
pub(super) fn needed(
    project: &Project,
    artifacts: impl IntoIterator<Item = usize>,
) -> Result<Vec<usize>> {
    fn visit(
        project: &Project,
        user: usize,
        seen: &mut [bool],
        order: &mut Vec<usize>,
    ) -> Result<()> {
        for link in &project.artifacts[user].init.links {
            let library = library_of(project, link)?;
            if !std::mem::replace(&mut seen[library], true) {
                visit(project, library, seen, order)?;
                order.push(library);
            }
        }
        Ok(())
    }

    let (mut seen, mut order) = (vec![false; project.artifacts.len()], Vec::new());
    for artifact in artifacts {
        visit(project, artifact, &mut seen, &mut order)?;
    }
    Ok(order)
}

/// `code` with the addresses of its libraries.
pub(super) fn link(project: &Project, code: &ArtifactCode, libraries: &Libraries) -> Result<Bytes> {
    let mut bytes = code.bytes.to_vec();
    for link in &code.links {
        let address = libraries.get(&library_of(project, link)?);
        let address =
            address.with_context(|| format!("the library {} is not deployed", link.name))?;
        let place = bytes.get_mut(link.offset..link.offset + Address::len_bytes());
        place.context("the compiler put a link outside the code")?.copy_from_slice(&address[..]);
    }
    Ok(bytes.into())
}

impl Build {
    /// An empty chain whose cheatcodes know this project's contracts.
    pub fn new_chain(
        self: &Arc<Self>,
        settings: &Settings,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Chain> {
        let mut chain = Chain::new(&settings.chain, interrupt)?;
        chain.set_code_source(self.clone());
        chain.share_native_code(self.native_code.clone());
        Ok(chain)
    }
}

/// What forge-std, Chimera, crytic's helpers and Medusa's manual call the cheatcodes' interface.
const CHEATCODE_INTERFACES: [&str; 9] = [
    "Vm",
    "VmSafe",
    "IVm",
    "Hevm",
    "IHevm",
    "CheatCodes",
    "ICheatCodes",
    "StdCheats",
    "IStdCheats",
];

impl CodeSource for Build {
    fn code(&self, name: &str, kind: CodeKind, libraries: &Libraries) -> Result<Bytes> {
        let code = self.project.artifacts[self.project.find_build(name)?].code(kind);
        ensure!(!code.bytes.is_empty(), "it is abstract or an interface");
        link(&self.project, code, libraries)
    }

    fn project(&self) -> Option<&Project> {
        Some(&self.project)
    }

    fn runtime_code_like<'a>(&'a self, deployed: &'a [u8]) -> Option<&'a [u8]> {
        Some(&self.project.artifacts[self.project.identify(deployed)?].runtime.bytes)
    }

    fn contract_like(&self, deployed: &[u8]) -> Option<(String, Option<Arc<StorageLayout>>)> {
        let artifact = &self.project.artifacts[self.project.identify(deployed)?];
        let path = &self.project.sources[artifact.source].path;
        Some((format!("{path}:{}", artifact.name), artifact.storage_layout.clone()))
    }

    fn declared_cheatcode(&self, selector: Selector) -> Option<&str> {
        let interfaces = (0..self.project.artifacts.len()).filter(|&index| {
            let name = &self.project.artifacts[index].name;
            CHEATCODE_INTERFACES.iter().any(|known| known.eq_ignore_ascii_case(name))
                && !self.is_deployable(index)
        });
        let mut functions = interfaces.flat_map(|index| self.catalog.of_artifact(index));
        functions
            .find(|(_, it)| it.entry == Entry::Selector(selector))
            .map(|(_, it)| &*it.signature)
    }
}
