//! Finds an artifact by the name that a user gave.

use std::path::Path;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::{Artifact, Project};

/// How alike, from 0 to 1, a name must be to count as a near miss.
const NEAR: f64 = 0.8;
const MOST_LISTED: usize = 8;

impl Project {
    /// The index of the artifact called `Name`, `File.sol:Name`, `path/File.sol:Name` or
    /// `File.sol`. Among several matches it prefers an exact path, then a contract with code, then
    /// the contract that is named after its file.
    pub fn find(&self, name: &str) -> Result<usize> {
        let mut found = self.matching(name);
        let (path, contract) = split(name);
        let stem = Path::new(&path).file_stem().unwrap_or_default();
        narrow(&mut found, |index| self.sources[self.artifacts[index].source].path == path);
        narrow(&mut found, |index| !self.artifacts[index].init.bytes.is_empty());
        narrow(&mut found, |index| *self.artifacts[index].name == *stem);
        match found[..] {
            [index] => Ok(index),
            [] => {
                bail!("there is no contract `{name}`{}", self.suggestions(contract.unwrap_or(name)))
            }
            _ => bail!(
                "`{name}` is ambiguous; write one of {}",
                found.iter().map(|&index| self.qualified_name(index)).join(", ")
            ),
        }
    }

    /// Like [`Self::find`], but a compiler's `:version` may follow the name.
    pub fn find_build(&self, name: &str) -> Result<usize> {
        let versioned = name.rsplit_once(':').filter(|(_, it)| it.starts_with(char::is_numeric));
        let Some((name, version)) = versioned else { return self.find(name) };
        let any = &self.artifacts[self.find(name)?];
        let is_wanted = |it: &Artifact| {
            (it.source, &it.name) == (any.source, &any.name) && it.compiler == version
        };
        let found = self.artifacts.iter().position(is_wanted);
        found.with_context(|| format!("solc {version} did not build it"))
    }

    /// An artifact's name as `path:Name`.
    pub fn qualified_name(&self, artifact: usize) -> String {
        let artifact = &self.artifacts[artifact];
        format!("{}:{}", self.sources[artifact.source].path, artifact.name)
    }

    /// The contracts that `name` could mean, each once.
    pub(crate) fn matching(&self, name: &str) -> Vec<usize> {
        let (path, contract) = split(name);
        let path = Path::new(&path);
        let found = self.artifacts.iter().positions(|artifact| {
            let source = Path::new(&self.sources[artifact.source].path);
            let is_in_file = source.ends_with(path) || path.is_absolute() && path.ends_with(source);
            contract.is_none_or(|name| name == artifact.name) && is_in_file
        });
        found
            .unique_by(|&index| (self.artifacts[index].source, &self.artifacts[index].name))
            .collect()
    }

    fn suggestions(&self, name: &str) -> String {
        let likeness = |it: &str| strsim::jaro_winkler(&it.to_lowercase(), &name.to_lowercase());
        let ranked = (self.artifacts.iter().positions(|it| !it.init.bytes.is_empty()))
            .map(|index| (likeness(&self.artifacts[index].name), index))
            .sorted_by(|a, b| b.0.total_cmp(&a.0))
            .take(MOST_LISTED)
            .collect_vec();
        let names = |least: f64| {
            let close = ranked.iter().filter(|(likeness, _)| *likeness >= least);
            close.map(|&(_, index)| self.qualified_name(index)).unique().join(", ")
        };
        match ranked.first() {
            None => "; the target has no contract with code".to_owned(),
            Some(&(likeness, _)) if likeness >= NEAR => format!("; did you mean {}?", names(NEAR)),
            Some(_) => format!("; the compiled contracts include {}", names(0.0)),
        }
    }
}

/// Splits a user's name for a contract into a file, which may be empty, and a contract name.
fn split(name: &str) -> (String, Option<&str>) {
    let (path, contract) = match name.rsplit_once(':') {
        Some((path, contract)) if !contract.contains('.') => (path, Some(contract)),
        _ if name.contains('.') => (name, None),
        _ => ("", Some(name)),
    };
    (path.replace('\\', "/").trim_start_matches("./").to_owned(), contract)
}

/// Keeps only the preferred candidates, unless none is preferred.
pub(crate) fn narrow<T: Copy>(candidates: &mut Vec<T>, is_preferred: impl Fn(T) -> bool) {
    if candidates.iter().any(|&it| is_preferred(it)) {
        candidates.retain(|&it| is_preferred(it));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile::{ArtifactCode, Source};

    fn project() -> Project {
        let paths = ["src/Vault.sol", "test/src/Vault.sol", "src/MyToken.sol"];
        let contracts = [
            (0, "Vault", 1),
            (0, "Token", 0),
            (0, "Fee", 1),
            (1, "Vault", 1),
            (2, "Token", 1),
            (2, "Token", 1),
        ];
        let artifacts = contracts.map(|(source, name, size)| Artifact {
            name: name.into(),
            source,
            init: ArtifactCode { bytes: vec![0; size].into(), ..ArtifactCode::default() },
            ..Artifact::default()
        });
        let sources = paths.map(|path| Source { path: path.into(), ..Source::default() });
        Project { artifacts: artifacts.into(), sources: sources.into(), ..Project::default() }
    }

    #[test]
    fn finds_each_form_of_name() {
        for (name, index) in [
            ("Fee", 2),
            ("Token", 4),
            ("Vault.sol:Token", 1),
            ("src/Vault.sol:Vault", 0),
            (".\\test\\src\\Vault.sol:Vault", 3),
            ("src/Vault.sol", 0),
            ("MyToken.sol", 4),
        ] {
            assert_eq!(project().find(name).unwrap(), index, "{name}");
        }
    }

    #[test]
    fn errors_list_the_candidates() {
        for (name, message) in [
            ("Vault", "one of src/Vault.sol:Vault, test/src/Vault.sol:Vault"),
            ("fees", "did you mean src/Vault.sol:Fee?"),
            ("Token.sol:Token", "did you mean src/MyToken.sol:Token?"),
            ("Zzz", "include src/Vault.sol:Vault"),
        ] {
            let error = project().find(name).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
