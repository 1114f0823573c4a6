//! Lets a harness start from the state that one of the project's test contracts sets up.
//!
//! A small contract extends the project's and hands out its variables. The harness creates that
//! contract instead of extending it, since the harness's public functions are fuzzed, and would then
//! include `setUp` and the unit tests.

use std::cmp::Reverse;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use regex::{Regex, regex};

use super::scaffold::{is_token_type, signatures};
use crate::compile::{StorageVariable, without_comments};
use crate::harness::Build;

/// The contract that extends the project's, and the harness's statements that use it.
pub(super) struct SetUp {
    pub contract: String,
    pub statements: Vec<String>,
}

/// A state variable that holds an address.
struct Variable<'a> {
    place: &'a StorageVariable,
    /// The contract or interface that is its type; `None` for `address`.
    contract: Option<&'a str>,
}

/// Generates the set-up from the artifact `from`, for the harness `harness` of the artifact `target`.
pub(super) fn set_up(build: &Build, from: usize, target: usize, harness: &str) -> Result<SetUp> {
    let (parent, contract) =
        (&build.project.artifacts[from], &build.project.artifacts[target].name);
    let name = &parent.name;
    ensure!(
        parent.abi.constructor().is_none_or(|it| it.inputs.is_empty()),
        "--from: the constructor of {name} takes arguments; name a contract that passes them"
    );
    let layout = parent.storage_layout.as_ref();
    let layout = layout
        .with_context(|| format!("--from: the compiler did not list the variables of {name}"))?;
    let variables = layout.storage.iter().filter_map(|place| {
        let ty = layout.type_of(&place.type_id).filter(|it| it.is_address())?;
        Some(Variable { place, contract: ty.label.strip_prefix("contract ") })
    });
    let variables = variables.collect_vec();
    let held = variables.iter().filter_map(|it| Some((it, likeness(build, it, target)?)));
    let (held, _) = held.min_by_key(|(_, likeness)| Reverse(*likeness)).with_context(|| {
        let labels = variables.iter().map(|it| &it.place.label).join(", ");
        format!(
            "--from: no state variable of {name} holds a {contract}; its addresses are [{labels}]"
        )
    })?;
    let tokens =
        variables.iter().filter(|it| it.contract.is_some_and(|ty| is_token_type(build, ty)));
    let accounts = variables.iter().filter(|it| it.contract.is_none());

    let mut getters = String::new();
    let mut read = |variable: &Variable| -> Result<String> {
        let label = &variable.place.label;
        if !getters.contains(&format!(" get_{label}(")) {
            getters += &getter(build, variable)?;
        }
        Ok(format!("setUp.get_{label}()"))
    };
    let mut statements = vec![
        format!("{harness}SetUp setUp = new {harness}SetUp();"),
        "vm.deal(address(setUp), 2 ** 96 - 1);".to_owned(),
    ];
    if signatures(build, from).contains("setUp()") {
        statements.push("setUp.setUp();".to_owned());
    }
    // Chimera's harnesses call an internal `setup` from their constructor.
    let has_chimera_setup = !build.is_deployable(from)
        && build.project.sources[parent.source]
            .functions
            .iter()
            .any(|it| it.name == format!("{name}.setup"));
    if has_chimera_setup {
        statements.push("setUp.runSetup();".to_owned());
    }
    statements.push(format!("target = {contract}(payable({}));", read(held)?));
    for token in tokens {
        statements.push(format!("addToken({});", read(token)?));
    }
    statements.push("addActor(address(setUp));".to_owned());
    for account in accounts {
        let account = read(account)?;
        statements.push(format!("if (!hasCode({account})) addActor({account});"));
    }
    if has_chimera_setup {
        getters += "\n    function runSetup() external {\n        setup();\n    }\n";
    }
    let contract = format!(
        "\n/// Runs the set-up of {name}, and hands its variables to the harness.\ncontract {harness}SetUp is {name} {{{getters}}}\n"
    );
    Ok(SetUp { contract, statements })
}

/// How likely `variable` is to hold the target, as a key to sort by; `None` if it cannot.
fn likeness(build: &Build, variable: &Variable, target: usize) -> Option<(bool, usize)> {
    let (label, name) = (&variable.place.label, &build.project.artifacts[target].name);
    let wanted = signatures(build, target);
    let shared = match variable.contract {
        Some(ty) if ty == name => usize::MAX,
        // An interface of the target, or a contract that extends it.
        Some(ty) => {
            let own = signatures(build, build.project.find(ty).ok()?);
            let is_related = own.is_subset(&wanted) || own.is_superset(&wanted);
            Some(own.intersection(&wanted).count()).filter(|&shared| is_related && shared > 0)?
        }
        None => label.to_lowercase().contains(&name.to_lowercase()).then_some(0)?,
    };
    // A proxy and its implementation often have the same type.
    Some((!regex!("(?i)impl|logic").is_match(label), shared))
}

/// A function that returns `variable`. A private variable is read from its slot.
fn getter(build: &Build, variable: &Variable) -> Result<String> {
    let StorageVariable { label, slot, offset, .. } = variable.place;
    let private = Regex::new(&format!(r"\bprivate\s+{}\s*[;=]", regex::escape(label)))?;
    let mut sources = build.project.sources.iter().filter(|it| private.is_match(&it.text));
    let body = match sources.any(|it| private.is_match(&without_comments(&it.text))) {
        true => format!(
            "assembly {{\n            found := shr({}, sload({slot}))\n        }}",
            offset * 8
        ),
        false => format!("found = address({label});"),
    };
    Ok(format!(
        "\n    function get_{label}() external view returns (address found) {{\n        {body}\n    }}\n"
    ))
}
