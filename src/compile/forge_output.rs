//! Reads the current artifacts of a forge build.
//!
//! forge leaves the artifacts of removed contracts on disk, so only the artifacts that its cache
//! index lists are read.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use semver::Version;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::assemble::{Assembler, RawCode};
use super::imports::{reachable, unit_name};
use super::outline::{SourceOutline, read_source};
use super::selection::{is_solidity, is_vyper};
use super::{Project, StorageLayout};

pub(super) const OUT: &str = "out";
pub(super) const CACHE: &str = "cache";
pub(super) const BUILD_INFO: &str = "build-info";

#[derive(Deserialize)]
struct ForgeIndex {
    files: BTreeMap<String, IndexedFile>,
}

#[derive(Deserialize)]
struct IndexedFile {
    imports: Vec<String>,
    /// By contract, compiler version and profile.
    artifacts: BTreeMap<String, BTreeMap<Version, BTreeMap<String, IndexedArtifact>>>,
}

#[derive(Deserialize)]
struct IndexedArtifact {
    path: PathBuf,
    build_id: String,
}

#[derive(Deserialize)]
struct BuildInfo {
    source_id_to_path: BTreeMap<usize, PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ArtifactFile {
    abi: Option<Vec<Value>>,
    bytecode: Option<RawCode>,
    deployed_bytecode: Option<RawCode>,
    ast: Option<Box<RawValue>>,
    storage_layout: Option<Arc<StorageLayout>>,
}

/// A compiler version and a profile.
type Variant<'a> = (&'a Version, &'a str);

/// The project made of `roots` and their imports, as built into `folder`.
pub(super) fn read(root: &Path, folder: &Path, roots: &[String]) -> Result<Project> {
    let index: ForgeIndex = read_json(&folder.join(CACHE).join("solidity-files-cache.json"))?;
    let mut assembler = Assembler::default();
    let mut builds = BTreeMap::new();
    for (key, variants) in index.needed(root, roots) {
        let path = unit_name(root, Path::new(key));
        let text = read_source(&root.join(key))?;
        // forge also writes an artifact for a file without contracts. Only its syntax tree is used.
        let contracts = is_solidity(Path::new(key)).then(|| SourceOutline::of(&text).contracts);
        let language = match contracts {
            Some(_) => "",
            None if is_vyper(Path::new(key)) => "vyper ",
            None => "yul ",
        };
        for (name, (version, _), indexed) in
            index.files.get(key).into_iter().flat_map(|f| f.built_as(&variants))
        {
            let file: ArtifactFile = read_json(&folder.join(OUT).join(&indexed.path))?;
            let ast = file.ast.as_deref().filter(|_| contracts.is_some());
            assembler.add_source(&path, text.clone(), ast)?;
            if contracts.as_ref().is_some_and(|declared| !declared.contains(name)) {
                continue;
            }
            let build = match builds.entry(&indexed.build_id) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    let info: BuildInfo =
                        read_json(&folder.join(BUILD_INFO).join(format!("{}.json", new.key())))?;
                    let paths = info.source_id_to_path.iter();
                    let paths = paths.map(|(id, path)| (*id, unit_name(root, path)));
                    *new.insert(assembler.add_build(paths.collect()))
                }
            };
            let abi = file.abi.unwrap_or_default();
            let code = [file.bytecode, file.deployed_bytecode].map(Option::unwrap_or_default);
            let compiler =
                format!("{language}{}.{}.{}", version.major, version.minor, version.patch);
            let artifact = assembler.add_contract(&path, name, build, &compiler, abi, code)?;
            artifact.storage_layout = file.storage_layout;
        }
        assembler.add_source(&path, text, None)?;
    }
    Ok(assembler.finish())
}

impl ForgeIndex {
    /// The files that `roots` need, each with the variants that its importers were built as.
    fn needed<'a>(
        &'a self,
        root: &Path,
        roots: &[String],
    ) -> BTreeMap<&'a str, BTreeSet<Variant<'a>>> {
        let roots: BTreeSet<_> = roots.iter().collect();
        let mut needed = BTreeMap::<_, BTreeSet<_>>::new();
        for (key, file) in &self.files {
            if !roots.contains(&unit_name(root, Path::new(key))) {
                continue;
            }
            let imports = |key: &str| {
                self.files.get(key).into_iter().flat_map(|file| &file.imports).map(String::as_str)
            };
            for import in reachable(key, imports) {
                needed.entry(import).or_default().extend(file.best_variant());
            }
        }
        needed
    }
}

impl IndexedFile {
    fn all(&self) -> impl Iterator<Item = (&String, Variant<'_>, &IndexedArtifact)> {
        self.artifacts.iter().flat_map(|(name, versions)| {
            versions.iter().flat_map(move |(version, profiles)| {
                profiles
                    .iter()
                    .map(move |(profile, artifact)| (name, (version, &**profile), artifact))
            })
        })
    }

    fn best_variant(&self) -> Option<Variant<'_>> {
        self.all()
            .map(|(_, variant, _)| variant)
            .max_by_key(|&(version, profile)| (version, profile == "default"))
    }

    /// The file's artifacts of the `wanted` variants, or of its best variant if there are none.
    fn built_as(
        &self,
        wanted: &BTreeSet<Variant>,
    ) -> Vec<(&String, Variant<'_>, &IndexedArtifact)> {
        let found: Vec<_> = self.all().filter(|(_, variant, _)| wanted.contains(variant)).collect();
        if !found.is_empty() {
            return found;
        }
        let best = self.best_variant();
        self.all().filter(|(_, variant, _)| Some(*variant) == best).collect()
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
    read().with_context(|| format!("cannot read forge's output {}", path.display()))
}
