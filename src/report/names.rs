//! Names the accounts of one state: by label, by contract, by a variable of the harness, or by role.

use std::collections::{BTreeMap, HashMap};

use alloy_primitives::{Address, U256};
use itertools::Itertools;

use crate::chain::{CHEATCODE_ADDRESS, CONSOLE_ADDRESS, CellKind, Chain, Transaction};
use crate::harness::Harness;

const PRECOMPILES: [&str; 10] = [
    "ecrecover",
    "sha256",
    "ripemd160",
    "identity",
    "modexp",
    "ecAdd",
    "ecMul",
    "ecPairing",
    "blake2f",
    "pointEvaluation",
];
/// A call that no contract has a function for, and that a proxy passes on.
const PROBE: [u8; 4] = *b"name";
const PROBE_GAS: u64 = 200_000;

#[derive(Default)]
pub(super) struct Names {
    names: HashMap<Address, String>,
    /// For each contract, the artifacts whose code runs on its storage: an implementation's first.
    artifacts: HashMap<Address, Vec<usize>>,
}

/// A state variable of the harness's first contract that holds an address.
pub(super) struct AddressVariable {
    pub name: String,
    pub slot: U256,
    /// The contract type, unless it is a plain `address`.
    pub contract: Option<String>,
}

/// An address without its leading zeros if it is a small number, as senders often are.
pub(super) fn short_address(address: Address) -> String {
    match u64::try_from(U256::from_be_slice(&address[..])) {
        Ok(number) => format!("{number:#x}"),
        Err(_) => address.to_string(),
    }
}

/// The first variable that holds each address in the storage of `account`, which has the layout of
/// the harness's first contract.
pub(super) fn address_variables(
    harness: &Harness,
    chain: &mut Chain,
    account: Address,
) -> BTreeMap<Address, AddressVariable> {
    let (mut variables, artifacts) = (BTreeMap::new(), &harness.build.project.artifacts);
    let Some(layout) =
        harness.targets.first().and_then(|it| artifacts[it.1].storage_layout.as_ref())
    else {
        return variables;
    };
    for variable in &layout.storage {
        let Some(kind) = layout.type_of(&variable.type_id).filter(|it| it.is_address()) else {
            continue;
        };
        let word = chain.storage(account, variable.slot) >> (8 * variable.offset);
        let contract = kind.label.strip_prefix("contract ").map(str::to_owned);
        let named = AddressVariable { name: variable.label.clone(), slot: variable.slot, contract };
        variables.entry(Address::from_word(word.into())).or_insert(named);
    }
    variables.remove(&Address::ZERO);
    variables
}

impl Names {
    /// The labels of a chain on which no harness was deployed.
    pub fn of_labels(chain: &Chain) -> Self {
        Self { names: chain.labels().into_iter().collect(), ..Self::default() }
    }

    /// The names in the present state of `chain`. The `variables` are those of the initial state,
    /// since a handler may point one at another actor. The chain's inspector is replaced, and it
    /// stays in a sandbox, since contracts are probed.
    pub fn new(
        harness: &Harness,
        chain: &mut Chain,
        variables: BTreeMap<Address, AddressVariable>,
    ) -> Self {
        chain.enter_sandbox();
        let (labels, mut this) = (chain.labels(), Self::default());
        this.add_roles(harness);
        let contracts = this.identify_contracts(harness, chain);
        let mut numbers = HashMap::<&String, usize>::new();
        let namesakes =
            contracts.iter().filter(|it| !labels.contains_key(&it.0)).counts_by(|it| &it.1);
        for (address, name) in contracts.iter().filter(|it| !labels.contains_key(&it.0)) {
            let number = numbers.entry(name).and_modify(|it| *it += 1).or_insert(1);
            let name = match variables.get(address) {
                _ if namesakes[name] == 1 => name.clone(),
                Some(variable) => variable.name.clone(),
                None => format!("{name}#{number}"),
            };
            this.names.insert(*address, name);
        }
        for (address, variable) in variables {
            this.names.entry(address).or_insert(variable.name);
        }
        this.names.extend(labels);
        this
    }

    fn add_roles(&mut self, harness: &Harness) {
        let mut name = |address, name: &str| drop(self.names.insert(address, name.to_owned()));
        for (number, sender) in (1..).zip(&harness.senders) {
            name(*sender, &format!("sender{number}"));
        }
        name(harness.settings.deploy.deployer, "deployer");
        name(CHEATCODE_ADDRESS, "vm");
        name(CONSOLE_ADDRESS, "console");
        if let Some(attacker) = harness.attacker {
            name(attacker.address, "attacker");
            name(attacker.origin, "attackerOrigin");
            for (number, accomplice) in (1..).zip(attacker.accomplices) {
                name(accomplice, &format!("accomplice{number}"));
            }
        }
    }

    /// Each compiled contract and each proxy to one, in the order of deployment, with the name of
    /// the code that serves its calls.
    fn identify_contracts(
        &mut self,
        harness: &Harness,
        chain: &mut Chain,
    ) -> Vec<(Address, String)> {
        let (project, snapshot) = (&harness.build.project, chain.snapshot_at(chain.checkpoint()));
        let cells = harness.image.state().cells().iter().chain(snapshot.cells());
        let with_code = cells.filter(|it| it.0.kind == CellKind::Code).map(|it| it.0.address);
        let accounts =
            harness.deployed.iter().map(|it| it.0).chain(with_code).unique().collect_vec();
        let mut implementations = Vec::new();
        for &address in &accounts {
            let probe = Transaction {
                to: address,
                data: &PROBE,
                gas_limit: PROBE_GAS,
                ..Default::default()
            };
            let receivers = chain.query_forwards(&probe, PROBE.len()).1.receivers;
            let delegates =
                receivers.iter().take_while(|it| it.is_delegate).map(|it| it.address).collect_vec();
            let code = delegates.iter().rev().chain([&address]).map(|&it| chain.code(it));
            let artifacts = code.filter_map(|code| project.identify(&code)).collect_vec();
            // A diamond forwards only the selectors that it knows.
            let called = harness.deployed.iter().filter(|it| it.0 == address).map(|it| it.1);
            self.artifacts.insert(address, artifacts.into_iter().chain(called).unique().collect());
            implementations.extend(delegates);
        }
        Vec::from_iter(accounts.into_iter().filter_map(|address| {
            let name = &project.artifacts[*self.artifacts[&address].first()?].name;
            Some((
                address,
                if implementations.contains(&address) {
                    format!("{name}Impl")
                } else {
                    name.clone()
                },
            ))
        }))
    }

    pub fn get(&self, address: Address) -> Option<&str> {
        self.names.get(&address).map(String::as_str)
    }

    /// The account's name, or else its address.
    pub fn text(&self, address: Address) -> String {
        self.get(address).map_or_else(|| short_address(address), str::to_owned)
    }

    /// Like [`Self::get`], for an account that is called.
    pub fn of_callee(&self, address: Address) -> Option<&str> {
        let number = usize::try_from(U256::from_be_slice(&address[..])).ok();
        self.get(address).or_else(|| PRECOMPILES.get(number?.checked_sub(1)?).copied())
    }

    pub fn artifacts_at(&self, address: Address) -> &[usize] {
        self.artifacts.get(&address).map_or(&[], Vec::as_slice)
    }
}
