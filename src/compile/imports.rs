//! Follows imports from some files to all the sources that they need.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::Project;
use super::outline::{SourceOutline, read_source};
use super::pragma::Requirement;
use crate::config::relative;

/// A source file and its resolved imports.
pub(super) struct SourceUnit {
    pub text: String,
    pragmas: Vec<String>,
    /// For each import: the source unit name that solc derives, and the file that was found.
    imports: Vec<(String, String)>,
}

/// Source files, each named by its path from the project's root.
pub(super) struct ImportGraph {
    pub units: BTreeMap<String, SourceUnit>,
}

/// Finds the file that an import means.
pub(super) struct ImportResolver<'a> {
    root: &'a Path,
    /// Each remapping's context, prefix and replacement.
    remappings: Vec<[&'a str; 3]>,
    include_paths: &'a [PathBuf],
}

impl ImportGraph {
    pub(super) fn load(resolver: &ImportResolver, roots: &[String]) -> Result<Self> {
        let mut units = BTreeMap::new();
        let mut pending = roots.to_vec();
        while let Some(name) = pending.pop() {
            if units.contains_key(&name) {
                continue;
            }
            let text = read_source(&resolver.root.join(&name))?;
            let outline = SourceOutline::of(&text);
            let imports: Vec<_> = (outline.imports.iter())
                .map(|import| Ok((solc_name(&name, import), resolver.resolve(&name, import)?)))
                .collect::<Result<_>>()?;
            pending.extend(imports.iter().map(|(_, unit)| unit.clone()));
            units.insert(name, SourceUnit { text, pragmas: outline.pragmas, imports });
        }
        Ok(Self { units })
    }

    /// The file `root` and every file that it imports, directly or not.
    pub(super) fn closure<'a>(&'a self, root: &'a str) -> BTreeSet<&'a str> {
        reachable(root, |name| self.units[name].imports.iter().map(|(_, unit)| unit.as_str()))
    }

    /// The compiler versions that the pragmas of the named files allow.
    pub(super) fn requirement<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Requirement {
        let pragmas = |name: &'a str| self.units[name].pragmas.iter().map(move |it| (&**it, name));
        Requirement::new(names.into_iter().flat_map(pragmas))
    }

    /// Remappings that make solc resolve each import to the file that [`ImportResolver`] found. A
    /// file thus has one source unit name, however it is imported.
    pub(super) fn remappings(&self, names: &BTreeSet<&str>) -> Vec<String> {
        let of_file = |name: &&str| {
            let renamed = self.units[*name].imports.iter().filter(|(import, unit)| import != unit);
            renamed.map(|(import, unit)| format!("{name}:{import}={unit}")).collect_vec()
        };
        names.iter().flat_map(of_file).collect()
    }
}

/// `root` and every name that is reachable from it through `next`.
pub(super) fn reachable<'a, I: Iterator<Item = &'a str>>(
    root: &'a str,
    next: impl Fn(&str) -> I,
) -> BTreeSet<&'a str> {
    let mut seen = BTreeSet::from([root]);
    let mut pending = vec![root];
    while let Some(name) = pending.pop() {
        pending.extend(next(name).filter(|name| seen.insert(name)));
    }
    seen
}

impl Project {
    /// What `path` means in the file `importer`, if one of the project's remappings applies.
    pub fn remap(&self, importer: &str, path: &str) -> Option<String> {
        ImportResolver::new(Path::new(""), &self.remappings, &[]).ok()?.remap(importer, path)
    }
}

impl<'a> ImportResolver<'a> {
    /// Of two remappings with the same prefix, the later wins.
    pub(super) fn new(
        root: &'a Path,
        remappings: &'a [String],
        include_paths: &'a [PathBuf],
    ) -> Result<Self> {
        let parse = |text: &'a String| {
            let (key, path) = text.split_once('=').unwrap_or_default();
            let (context, prefix) = key.split_once(':').unwrap_or(("", key));
            let is_blank = |part: &str| part.trim().is_empty();
            ensure!(
                !is_blank(prefix) && !is_blank(path),
                "bad remapping `{text}`; write it as prefix=path"
            );
            Ok([if is_blank(context) { "" } else { context }, prefix, path])
        };
        Ok(Self { root, remappings: remappings.iter().map(parse).try_collect()?, include_paths })
    }

    fn resolve(&self, importer: &str, import: &str) -> Result<String> {
        let file = normalize(&self.root.join(importer));
        let folder = file.parent().unwrap_or(self.root);
        let name = solc_name(importer, import);
        let remapped = self.remap(importer, &name);
        let found = if is_relative(import) && remapped.is_none() {
            Some(normalize(&folder.join(import))).filter(|path| path.is_file())
        } else {
            self.search(folder, remapped.as_ref().unwrap_or(&name))
        };
        found.map(|path| unit_name(self.root, &real_package_path(path))).with_context(|| {
            let remapped =
                remapped.map(|to| format!(" (remapped to \"{to}\")")).unwrap_or_default();
            format!(
                "{importer} imports \"{import}\"{remapped}, which was not found; correct the path, \
                 install the dependency in lib/ or node_modules/, or add a line to remappings.txt"
            )
        })
    }

    /// Applies the best remapping. As in solc, the longest context wins, then the longest prefix.
    fn remap(&self, importer: &str, name: &str) -> Option<String> {
        let matching = self.remappings.iter().filter_map(|[context, prefix, path]| {
            let rest = name.strip_prefix(prefix).filter(|_| importer.starts_with(context))?;
            Some(((context.len(), prefix.len()), format!("{path}{rest}")))
        });
        matching.max_by_key(|(rank, _)| *rank).map(|(_, name)| name)
    }

    /// Looks in the root and the include paths, then from the importer's folder upwards.
    fn search(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        let (package, rest) = name.split_once('/').unwrap_or((name, ""));
        let included = self.include_paths.iter().map(|path| self.root.join(path).join(name));
        let installed = folder.ancestors().chain(self.root.ancestors()).flat_map(|folder| {
            let library = folder.join("lib").join(package);
            [
                folder.join("node_modules").join(name),
                library.join("src").join(rest),
                library.join("contracts").join(rest),
                library.join(rest),
                folder.join(name),
            ]
        });
        let candidates = [self.root.join(name)].into_iter().chain(included).chain(installed);
        candidates.map(|path| normalize(&path)).find(|path| path.is_file())
    }
}

/// Follows the links to a file in `node_modules`, as Node does. pnpm keeps a package's dependencies
/// beside the link's target, and several links to one package must give one source unit.
fn real_package_path(path: PathBuf) -> PathBuf {
    let is_installed = path.components().any(|part| part.as_os_str() == "node_modules");
    if is_installed { dunce::canonicalize(&path).unwrap_or(path) } else { path }
}

fn is_relative(import: &str) -> bool {
    import.starts_with("./") || import.starts_with("../")
}

/// The source unit name that solc gives an import before remapping. A surplus `..` is dropped.
fn solc_name(importer: &str, import: &str) -> String {
    if !is_relative(import) {
        return import.to_owned();
    }
    let mut parts = importer.split('/').collect_vec();
    parts.pop();
    for part in import.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// Resolves `..` in an absolute path without following links, as solc does.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    normal
}

/// The path from `root` to `path`, with forward slashes.
pub(super) fn unit_name(root: &Path, path: &Path) -> String {
    relative(&normalize(&root.join(path)), root)
}
