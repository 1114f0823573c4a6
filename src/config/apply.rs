//! Applies the command-line flags to the settings that were read from a config file.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use globset::Glob;
use itertools::Itertools;
use regex::Regex;

use super::values::{self, resolve};
use super::*;

impl Overrides {
    /// Applies all flags that the dialect's reader has not used. Paths in flags are relative to
    /// `cwd`.
    pub(super) fn apply(&self, cwd: &Path, settings: &mut Settings) -> Result<()> {
        self.project.apply(settings)?;
        self.apply_limits(settings);
        settings.output.project_flags = self.project_flags(cwd, settings);

        let Settings { chain, calls, tests, campaign, output, .. } = settings;
        let flags = &self.campaign;
        campaign.workers = flags.workers.map_or(campaign.workers, values::size);
        campaign.stop_on_failure = flags.fail_fast.unwrap_or(campaign.stop_on_failure);
        campaign.cluster = flags.cluster.as_deref().map(values::cluster_url).transpose()?;
        campaign.baseline = flags.baseline.as_ref().map(|path| resolve(cwd, path));
        calls.weights.extend(flags.weights.iter().cloned());
        campaign.plateau = flags.plateau.map_or(campaign.plateau, values::timeout);
        output.strict |= flags.strict;
        chain.jit = !flags.no_jit;
        if flags.explore {
            (tests.properties, tests.assertions, tests.optimizations) = (false, false, false);
            (tests.assertion_events, tests.overflow, tests.destruction) = (false, false, false);
            (tests.fail_on_revert, campaign.stop_on_failure) = (false, false);
        }

        let reports = &self.reports;
        for (setting, flag) in [
            (&mut output.json_report, &reports.json_report),
            (&mut output.junit_report, &reports.junit_report),
            (&mut output.reproducer_dir, &reports.reproducer_dir),
            (&mut output.coverage_dir, &reports.coverage_dir),
        ] {
            *setting = flag.as_ref().map(|path| resolve(cwd, path)).or(setting.take());
        }
        let display = &self.display;
        let verbosity = display.verbosity.checked_sub(1);
        output.trace_verbosity = verbosity.map_or(output.trace_verbosity, |level| level.min(2));
        output.log_level = display.log_level.map_or(output.log_level, Into::into);
        output.no_color |= display.no_color;
        output.quiet |= display.quiet;
        Ok(())
    }

    /// The flags that a replay command needs to select the same project. The RPC URL may hold a
    /// secret, so a placeholder stands for it; omitting the flag would replay without the fork.
    fn project_flags(&self, cwd: &Path, settings: &Settings) -> Vec<String> {
        let flags = &self.project;
        let path = |path: &Path| path.display().to_string();
        // TARGET is repeated as `--target`, whose path may be relative to the config's folder.
        let is_moved = settings.config_file.as_ref().is_some_and(|it| it.parent() != Some(cwd));
        let target =
            self.target.as_ref().map(|it| if is_moved { resolve(cwd, it) } else { it.clone() });
        let (config, target) = match &target {
            // TARGET named a folder whose config chose another target. `--target` would override
            // that choice, so the config is named instead.
            Some(folder)
                if settings.dialect == Dialect::Medusa
                    && resolve(cwd, folder) != settings.compile.target =>
            {
                (settings.config_file.as_deref().map(|file| relative(file, cwd)), None)
            }
            _ => (flags.config.as_deref().map(path), target),
        };
        let list = |items: String| Some(items).filter(|items| !items.is_empty());
        let mode = flags.test_mode.and_then(|mode| mode.to_possible_value());
        let valued = [
            ("--config", config),
            ("--target", target.as_deref().or(flags.compilation_target.as_deref()).map(path)),
            ("--contract", list(flags.contracts.join(","))),
            ("--test-mode", mode.map(|mode| mode.get_name().to_owned())),
            ("--senders", list(flags.senders.iter().join(","))),
            ("--deployer", flags.deployer.map(|it| it.to_string())),
            ("--contract-addr", flags.contract_addr.map(|it| it.to_string())),
            ("--crytic-args", flags.crytic_args.clone()),
            ("--solc-args", flags.solc_args.clone()),
            ("--rpc-url", flags.rpc_url.as_ref().map(|_| "RPC_URL".to_owned())),
            ("--rpc-block", flags.rpc_block.map(|it| it.to_string())),
        ];
        let switches = [
            ("--assertion-mode", flags.assertion_mode),
            ("--optimization-mode", flags.optimization_mode),
            ("--all-contracts", flags.all_contracts),
            ("--attacker", flags.attacker),
        ];
        let assets = flags.profit.iter().map(|asset| ("--profit", Some(asset.clone())));
        let valued = valued
            .into_iter()
            .chain(assets)
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        let switches = switches.into_iter().filter(|(_, on)| *on).map(|(flag, _)| flag.to_owned());
        valued.flatten().chain(switches).collect()
    }

    /// Applies the flags that inline Foundry config must not undo.
    pub(super) fn apply_limits(&self, settings: &mut Settings) {
        let Settings { deploy, calls, tests, campaign, .. } = settings;
        let flags = &self.campaign;
        if let Some(seconds) = flags.timeout {
            campaign.timeout = values::timeout(seconds);
            tests.stateless.timeout = campaign.timeout;
            campaign.timeout_is_total = true;
            // As in forge, a timeout replaces the count of invariant runs.
            if settings.dialect == Dialect::Foundry && campaign.timeout.is_some() {
                campaign.test_limit = 0;
            }
        }
        if let Some(limit) = flags.test_limit {
            (campaign.test_limit, tests.stateless.test_limit) = (limit, limit);
            campaign.limit_is_total = true;
        }
        let assets =
            if self.project.profit.is_empty() { &tests.profit } else { &self.project.profit };
        let assets = assets.iter().map(|it| it.trim().to_owned()).filter(|_| !flags.explore);
        tests.profit = assets.unique().collect();
        tests.keeps_privileged_senders = !self.project.senders.is_empty();
        calls.attacker |= self.project.attacker || !tests.profit.is_empty();
        calls.sequence_length = flags.seq_len.map_or(calls.sequence_length, values::size);
        campaign.shrink_limit = flags.shrink_limit.unwrap_or(campaign.shrink_limit);
        campaign.seed = flags.seed.unwrap_or(campaign.seed);
        deploy.deployer = self.project.deployer.unwrap_or(deploy.deployer);
    }
}

impl ProjectFlags {
    fn apply(&self, settings: &mut Settings) -> Result<()> {
        let Settings { dialect, compile, deploy, calls, tests, .. } = settings;
        if let Some(arguments) = &self.crytic_args {
            compile.crytic_args = values::words(arguments);
        }
        if let Some(arguments) = &self.solc_args {
            compile.solc_args = values::words(arguments);
        }
        if let Some(&first) = self.senders.first() {
            calls.senders = self.senders.clone();
            if *dialect == Dialect::Medusa {
                tests.sender = first;
            }
        }
        if self.contract_addr.is_some() {
            ensure!(
                *dialect != Dialect::Foundry,
                unreadable(
                    "--contract-addr does not apply to Foundry suites, which keep forge's address"
                )
            );
            deploy.targets.resize_with(deploy.targets.len().max(1), Target::default);
            deploy.targets[0].address = self.contract_addr;
        }
        if self.all_contracts {
            calls.deployed_contracts = true;
            calls.created_contracts |= *dialect == Dialect::Medusa;
            tests.all_contracts |= *dialect == Dialect::Medusa;
        }
        match (self.test_mode, *dialect) {
            (None, _) | (Some(TestMode::Foundry), Dialect::Foundry) => {}
            (Some(mode), Dialect::Foundry) => {
                mode.select(tests);
                (tests.foundry_names, tests.assertion_events) = (true, false);
            }
            (Some(mode), _) => mode.select(tests),
        }
        if *dialect == Dialect::Medusa && !tests.properties {
            medusa::drop_added_prefixes(tests);
        }
        tests.assertions |= self.assertion_mode;
        tests.optimizations |= self.optimization_mode;
        if *dialect == Dialect::Echidna {
            tests.assertion_events |= self.assertion_mode;
            // Echidna has one prefix, which the properties use, so Medusa's default is taken.
            if self.optimization_mode && tests.optimization_prefixes.is_empty() {
                tests.optimization_prefixes.push("optimize_".into());
            }
        }

        if *dialect == Dialect::Foundry {
            return self.apply_filters(settings);
        }
        ensure!(
            !self.filter.any(),
            unreadable(
                "--match-* and --no-match-* select Foundry tests; add --config foundry.toml"
            )
        );
        ensure!(
            self.rpc_block.is_none() || settings.chain.fork.is_some(),
            unreadable("--rpc-block needs an endpoint; add --rpc-url")
        );
        Ok(())
    }

    /// Applies forge's filters. A target below the project's root and `--contract` act as filters
    /// too.
    fn apply_filters(&self, settings: &mut Settings) -> Result<()> {
        let Settings { root, compile, deploy, tests: TestSettings { filter, .. }, .. } = settings;
        deploy.targets = self.contracts.iter().map(Target::named).collect();
        let below_root = compile.target.strip_prefix(&root).unwrap_or(Path::new(""));
        let mut path =
            below_root.iter().map(|part| globset::escape(&part.to_string_lossy())).join("/");
        if !path.is_empty() && compile.target.is_dir() {
            path += "/**";
        }
        if let [contract] = &self.contracts[..]
            && let Some((file, _)) = contract.rsplit_once(':')
        {
            path = globset::escape(file);
        }
        let path = (!path.is_empty()).then(|| Glob::new(&path)).transpose()?;
        let names = self.contracts.iter().filter_map(|contract| contract.rsplit(':').next());
        let names = format!("^({})$", names.map(regex::escape).join("|"));
        let contract = (!self.contracts.is_empty()).then(|| Regex::new(&names)).transpose()?;

        let flags = self.filter.clone();
        ensure!(
            contract.is_none() || flags.match_contract.is_none(),
            unreadable("--contract and --match-contract both select suites; give one of them")
        );
        for (setting, flag) in [
            (&mut filter.contract, flags.match_contract.or(contract)),
            (&mut filter.not_contract, flags.no_match_contract),
            (&mut filter.test, flags.match_test),
            (&mut filter.not_test, flags.no_match_test),
        ] {
            *setting = flag.or(setting.take());
        }
        for (setting, flag) in [
            (&mut filter.path, flags.match_path.or(path)),
            (&mut filter.not_path, flags.no_match_path),
        ] {
            *setting =
                flag.map(|glob| values::path_filter(&glob, root)).transpose()?.or(setting.take());
        }
        // forge can build a project or single files, but not a folder within a project.
        if compile.target.is_dir() {
            compile.target.clone_from(root);
        }
        Ok(())
    }
}

impl FilterFlags {
    pub(super) fn any(&self) -> bool {
        let names =
            [&self.match_contract, &self.no_match_contract, &self.match_test, &self.no_match_test];
        names.iter().any(|name| name.is_some())
            || self.match_path.is_some()
            || self.no_match_path.is_some()
    }
}
