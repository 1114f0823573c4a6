//! Spells a contract's parameters in Solidity, and imports the types that they name.

use std::collections::BTreeSet;
use std::path::Path;

use alloy_json_abi::Param;
use anyhow::Result;
use itertools::Itertools;
use regex::{Regex, regex};

use crate::compile::{Project, Source, without_comments};
use crate::config::relative;
use crate::report::string_literal;

/// The names that generated code uses, which a parameter must not shadow.
const TAKEN: [&str; 12] = [
    "target", "vm", "msg", "abi", "actor", "actors", "actorAt", "tokens", "forward", "ask",
    "newToken", "deployer",
];

/// The top-level names of the types that a harness uses.
#[derive(Default)]
pub(super) struct Symbols(BTreeSet<String>);

impl Symbols {
    pub fn add(&mut self, name: &str) {
        self.0.insert(name.to_owned());
    }

    /// A parameter's type as the source spells it, with a location if it needs one.
    pub fn type_of(&mut self, param: &Param) -> String {
        let declared = param.internal_type.as_ref().map_or(param.ty.clone(), ToString::to_string);
        let mut name = regex!("^(struct|enum|contract) ").replace(&declared, "").into_owned();
        let root = |name: &str| name.split(['.', '[', ' ']).next().unwrap_or_default().to_owned();
        if is_pointer(param) {
            // A function pointer is ABI-encoded like a `bytes24`.
            name = param.ty.replacen("function", "bytes24", 1);
        } else if root(&name) != root(&param.ty) {
            self.add(&root(&name));
        }
        let is_reference =
            param.ty.ends_with(']') || ["tuple", "bytes", "string"].contains(&&*param.ty);
        if is_reference { name + " memory" } else { name }
    }

    /// The imports for a file in `folder`. If several files declare a symbol, the nearest to `home` is
    /// taken.
    pub fn imports(
        &self,
        project: &Project,
        home: &Source,
        root: &Path,
        folder: &Path,
    ) -> Result<String> {
        let nearness = |source: &&Source| {
            let parts = source.path.split('/').zip(home.path.split('/'));
            let shared_parts = parts.take_while(|(a, b)| a == b).count();
            let file = source.path.rsplit('/').next().unwrap_or_default();
            (source.path == home.path, home.text.contains(file), shared_parts)
        };
        let mut files = Vec::new();
        for symbol in &self.0 {
            let keyword = "contract|interface|library|struct|enum|type";
            let declaration =
                Regex::new(&format!(r"\b({keyword})\s+{}[\s{{]", regex::escape(symbol)))?;
            let sources = project.sources.iter().filter(|it| declaration.is_match(&it.text));
            let source =
                sources.filter(|it| is_top_level(&it.text, &declaration)).max_by_key(nearness);
            files.push((&source.unwrap_or(home).path, symbol));
        }
        let lines =
            files.into_iter().into_group_map().into_iter().sorted().map(|(file, symbols)| {
                // A package is imported by the project's name for it; another path would give distinct
                // types.
                let path = match file.strip_prefix("node_modules/") {
                    Some(package) => package.to_owned(),
                    None if !root.join(file).is_file() => file.clone(),
                    None => match relative(&root.join(file), folder) {
                        above if above.starts_with("../") => above,
                        below => format!("./{below}"),
                    },
                };
                format!(
                    "import {{{}}} from {};\n",
                    symbols.iter().join(", "),
                    string_literal(&path)
                )
            });
        Ok(lines.collect())
    }
}

fn is_top_level(text: &str, declaration: &Regex) -> bool {
    let code = without_comments(text);
    declaration.find_iter(&code).any(|found| {
        let before = &code[..found.start()];
        before.matches('{').count() == before.matches('}').count()
    })
}

pub(super) fn is_pointer(param: &Param) -> bool {
    param.ty.starts_with("function")
}

/// Distinct names for `params`, none of which is in `TAKEN`.
pub(super) fn names<'a>(params: impl IntoIterator<Item = &'a Param>) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for (index, param) in params.into_iter().enumerate() {
        let mut name =
            if param.name.is_empty() { format!("arg{index}") } else { param.name.clone() };
        while TAKEN.contains(&&*name) || names.contains(&name) {
            name.push('_');
        }
        names.push(name);
    }
    names
}
