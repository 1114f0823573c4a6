//! Small catalogs and calls for tests.

use alloy_dyn_abi::DynSolValue;
use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, U256};

use super::{Arguments, Call, Catalog, Delay, Step};
use crate::compile::Artifact;

pub(crate) fn address(number: u8) -> Address {
    Address::with_last_byte(number)
}

/// Contracts by name and signatures. Each also has `receive` and `fallback`.
pub(crate) fn catalog(contracts: &[(&str, &[&str])]) -> Catalog {
    let special = r#"[{"type": "receive", "stateMutability": "payable"},
        {"type": "fallback", "stateMutability": "payable"}]"#;
    let artifact = |(name, signatures): &(&str, &[&str])| {
        let lines: Vec<_> = signatures.iter().map(|it| format!("function {it}")).collect();
        let functions = JsonAbi::parse(lines.iter().map(String::as_str)).unwrap().functions;
        let abi = JsonAbi { functions, ..serde_json::from_str(special).unwrap() };
        Artifact { name: (*name).to_owned(), abi, ..Artifact::default() }
    };
    Catalog::new(&contracts.iter().map(artifact).collect::<Vec<_>>())
}

/// A plain call such as `set(1, [true])`, from address 1 to address 100 plus the artifact's index.
pub(crate) fn call(catalog: &Catalog, text: &str) -> Call {
    let (name, arguments) = text.split_at(text.find('(').unwrap());
    let (id, function) = catalog.all().find(|(_, function)| function.name == name).unwrap();
    let types = alloy_dyn_abi::DynSolType::Tuple(function.inputs.clone());
    let DynSolValue::Tuple(values) = types.coerce_str(arguments).unwrap() else { unreachable!() };
    Call {
        target: address(100 + function.artifact as u8),
        function: id,
        sender: address(1),
        data: function.calldata(Arguments::Values(values)),
        value: U256::ZERO,
        gas_price: 0,
        delay: Delay::default(),
        callbacks: Vec::new(),
    }
}

/// Plain calls separated by semicolons.
pub(crate) fn steps(catalog: &Catalog, text: &str) -> Vec<Step> {
    text.split_terminator(';').map(|text| Step::Call(call(catalog, text.trim()))).collect()
}
