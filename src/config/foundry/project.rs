//! The keys that choose folders, tests, libraries and the fork.

use std::path::PathBuf;

use anyhow::{Context, Result};
use globset::Glob;
use regex::Regex;

use super::tree::Tree;
use crate::config::values::{self, resolve};
use crate::config::*;

/// Applies the keys that inline config cannot change.
pub(super) fn apply(config: Tree, flags: &ProjectFlags, settings: &mut Settings) -> Result<()> {
    let root = &settings.root;
    // medusa's files go in a subfolder, apart from forge's.
    let ours = |dir: PathBuf| resolve(root, dir).join("medusa");
    let cache = ours(config.get("cache_path")?.unwrap_or("cache".into()));
    let corpus = config.get("invariant.corpus_dir")?.map(ours);
    settings.campaign.corpus_dir = Some(corpus.unwrap_or(cache.join("corpus")));
    settings.chain.fork_cache = cache.join("rpc");

    let glob = |text: &str| Ok(values::path_filter(&Glob::new(text)?, root)?);
    let regex = |text: &str| Ok(Regex::new(text)?);
    settings.tests.filter = TestFilter {
        contract: config.parse("match_contract", regex)?,
        not_contract: config.parse("no_match_contract", regex)?,
        test: config.parse("match_test", regex)?,
        not_test: config.parse("no_match_test", regex)?,
        path: config.parse("match_path", glob)?,
        not_path: config.parse("no_match_path", glob)?,
    };
    settings.output.no_match_coverage = config.parse("no_match_coverage", regex)?;
    for library in config.get::<Vec<String>>("libraries")?.unwrap_or_default() {
        let parts = library.rsplit_once(':');
        let (name, address) = parts.context("libraries: write each one as path:Name:address")?;
        settings.deploy.linked_libraries.push((name.trim().to_owned(), parse_address(address)?));
    }

    super::endpoints::apply(config, flags, &mut settings.chain)?;
    let cheatcodes = settings.chain.cheatcodes.get_or_insert_default();
    cheatcodes.rules = Dialect::Foundry.rules().cheatcodes;
    Ok(())
}
