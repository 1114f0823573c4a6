//! Tells whether a Foundry project's tests read the artifacts in its `out` folder.

use std::path::{Component, Path};

use regex::{Regex, regex};

use super::Project;
use super::outline::without_comments;

/// Whether the sources use files or commands, and name the folder `out` or a path in it.
///
/// The two may be in different files, as where a library takes the path as an argument.
pub(super) fn is_read(project: &Project, out: &Path) -> bool {
    let Some(Component::Normal(name)) = out.components().next_back() else { return false };
    let name = regex::escape(&name.to_string_lossy());
    let names_folder = Regex::new(&format!(
        r#"\b{name}(?:/|\\\\)|["'/.]{name}["']|FOUNDRY_OUT|\.getArtifactPathBy"#
    ));
    let names_folder = names_folder.expect("an escaped name is a valid pattern");
    let uses_files = regex!(
        r"\.(?:read(?:File|FileBinary|Line|Dir)|exists|is(?:File|Dir)|fsMetadata|copyFile|ffi\w*|tryFfi)\s*\("
    );
    // forge-std only passes on the paths that its callers give.
    let own = || project.sources.iter().filter(|source| !source.path.contains("forge-std"));
    [&names_folder, uses_files].into_iter().all(|pattern| {
        own().any(|it| pattern.is_match(&it.text) && pattern.is_match(&without_comments(&it.text)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile::Source;

    #[test]
    fn both_a_path_and_a_use_of_files_are_needed() {
        for (texts, out, expected) in [
            (&["vm.readFile('out/A.sol/A.json')"][..], "out", true),
            (&["string.concat(root, \"/out/\", name)", "vm.readDir (path)"], "./out", true),
            (&["vm.envOr('FOUNDRY_OUT', usual); vm.ffi(words)"], "artifacts", true),
            (&["vm.readFile('build/forge/A.sol/A.json')"], "build/forge", true),
            (&["vm.readFile('layout/a.json'); uint out; // out/A.sol"], "out", false),
            (&["vm.readFile(vm.getArtifactPathByCode(code))"], "out", true),
            (&["vm.readDir('./out')"], "out", true),
            (&["vm.ffi(words); require(ok, 'cannot opt out')"], "out", false),
            (&["log('out', amount)"], "out", false),
        ] {
            let source = |text: &&str| Source { text: text.to_string(), ..Source::default() };
            let project = Project { sources: texts.iter().map(source).collect(), ..<_>::default() };
            assert_eq!(is_read(&project, Path::new(out)), expected, "{texts:?}");
        }
    }
}
