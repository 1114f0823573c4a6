//! Lists the mutants of a project, each at the site of its switch.
//!
//! `index` gathers what one file's tree says about others, `operators` and `yul` propose changes to
//! expressions, and `statements` walks the functions and finds a host for each change.

mod index;
mod operators;
mod statements;
mod yul;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::Value;

use self::index::Index;
use self::statements::Walker;
use super::mutant::{Mutant, MutatedFile, Operator, Piece, Site, Span};
use super::scope::Scope;
use crate::compile::ast::{self, kind, list, text};
use crate::compile::{Analysis, SyntaxTree};
use crate::config::relative;

#[derive(Default)]
pub(super) struct Listing {
    /// Sorted by path.
    pub files: Vec<MutatedFile>,
    /// By file and position.
    pub mutants: Vec<Mutant>,
    pub sites: Vec<Site>,
}

/// A mutant, before it has a file.
struct Change {
    operator: Operator,
    span: Span,
    replacement: Vec<Piece>,
}

fn span(node: &Value) -> Span {
    ast::span(node).unwrap_or_default()
}

/// The type that solc gave an expression or a declaration.
fn type_of(node: &Value) -> &str {
    text(&node["typeDescriptions"]["typeString"])
}

fn is_integer(type_name: &str) -> bool {
    regex::regex!("^u?int[0-9]*$").is_match(type_name)
}

impl Listing {
    pub fn new(scope: &Scope, root: &Path, analyses: Vec<Analysis>) -> Result<Self> {
        let here = dunce::canonicalize(".")?;
        let trees = analyses.iter().flat_map(|it| &it.trees);
        let trees = trees.sorted_by_key(|it| &it.path).dedup_by(|a, b| a.path == b.path);
        let files = Vec::from_iter(trees.map(|SyntaxTree { path, text, .. }| MutatedFile {
            path: path.clone(),
            report_path: relative(&root.join(path), &here),
            text: text.clone(),
        }));
        for (written, path) in &scope.paths {
            ensure!(
                files.iter().any(|file| Scope::covers(path, root, &file.path)),
                "{} holds no Solidity source of the project; tests, mocks and dependencies count \
                 only if they are named themselves",
                written.display()
            );
        }
        let mut listing = Self { files, ..Self::default() };
        ast::with_deep_stack(|| listing.fill(scope, root, &analyses))?;
        let place = scope.paths.iter().map(|it| it.0.display()).join(", ");
        ensure!(
            !listing.mutants.is_empty(),
            "there is nothing to mutate in {}; name the files or folders of the contracts under test",
            if place.is_empty() { "the project's own sources" } else { &place }
        );
        listing.sort();
        Ok(listing)
    }

    fn fill(&mut self, scope: &Scope, root: &Path, analyses: &[Analysis]) -> Result<()> {
        let parse = |tree: &SyntaxTree| {
            let file = self.files.partition_point(|it| it.path < tree.path);
            anyhow::Ok((file, ast::parse(&tree.json)?))
        };
        let units: Vec<Vec<_>> =
            analyses.iter().map(|it| it.trees.iter().map(parse).try_collect()).try_collect()?;
        // A switch that spans files needs the ids of one run of solc.
        let is_one_run = analyses.iter().filter(|it| it.is_built).count() == 1;
        let indexes = units.iter().map(|it| Index::new(it, is_one_run)).collect_vec();
        // A harness is left alone, unless it is itself the contract under test.
        for spares_harnesses in [true, false] {
            let mut seen = BTreeSet::new();
            for ((analysis, units), index) in analyses.iter().zip(&units).zip(&indexes) {
                for &(file, ref unit) in units {
                    if !seen.insert(file) || !scope.has_file(root, &self.files[file].path) {
                        continue;
                    }
                    let Self { files, mutants, sites } = self;
                    let (code, is_built) = (&*files[file].text, analysis.is_built);
                    let mut walker =
                        Walker { index, file, code, is_built, function: None, mutants, sites };
                    let members = list(&unit["nodes"]).iter().flat_map(|node| match kind(node) {
                        "ContractDefinition" if spares_harnesses && is_test_code(scope, node) => {
                            &[]
                        }
                        "ContractDefinition" => list(&node["nodes"]),
                        _ => std::slice::from_ref(node),
                    });
                    members.filter(|it| !is_test(scope, it)).for_each(|it| walker.member(it));
                }
            }
            if !self.mutants.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn sort(&mut self) {
        let numbered = std::mem::take(&mut self.mutants).into_iter().enumerate();
        let (order, mutants): (Vec<_>, _) =
            numbered.sorted_by_key(|(_, it)| (it.file, it.span.start)).unzip();
        let mut numbers = vec![0; order.len()];
        order.into_iter().enumerate().for_each(|(new, old)| numbers[old] = new);
        self.sites.iter_mut().flat_map(|it| &mut it.mutants).for_each(|it| *it = numbers[*it]);
        self.mutants = mutants;
    }
}

fn is_test(scope: &Scope, member: &Value) -> bool {
    kind(member) == "FunctionDefinition" && scope.is_test(text(&member["name"]))
}

/// Whether a contract is a harness or a mock.
fn is_test_code(scope: &Scope, contract: &Value) -> bool {
    let name = text(&contract["name"]);
    let has_test = list(&contract["nodes"]).iter().any(|it| is_test(scope, it));
    let only_drives = || {
        let mut variables =
            list(&contract["nodes"]).iter().filter(|it| kind(it) == "VariableDeclaration");
        variables.any(|it| type_of(it).starts_with("contract "))
    };
    name.contains("Mock") || has_test || scope.is_target(name) && only_drives()
}
