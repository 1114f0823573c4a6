//! The functions of every compiled contract, numbered so that a call can name one cheaply.

use std::ops::{Index, Range};

use alloy_dyn_abi::DynSolType;
use alloy_json_abi::{Param, StateMutability};
use alloy_primitives::Selector;
use regex::regex;

use crate::compile::Artifact;

/// A function's index in a [`Catalog`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(u32);

impl FunctionId {
    /// A dense index, for tables with a row per function.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// How a call reaches a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entry {
    /// The calldata is this selector, then the encoded arguments.
    Selector(Selector),
    /// The calldata is empty.
    Receive,
    /// The calldata is any bytes.
    Fallback,
}

/// An externally callable function of one contract.
#[derive(Clone, Debug)]
pub struct Function {
    /// The contract, as an index in the project's artifacts.
    pub artifact: usize,
    /// The contract's bare name.
    pub contract: String,
    /// The bare name.
    pub name: String,
    /// The canonical signature, such as `f(uint256)` or `receive()`.
    pub signature: String,
    /// How a call reaches the function.
    pub entry: Entry,
    /// The parameters as declared.
    pub params: Vec<Param>,
    /// The parameters' types.
    pub inputs: Vec<DynSolType>,
    /// The returned types.
    pub outputs: Vec<DynSolType>,
    /// Whether the function takes ether, and whether it may write.
    pub mutability: StateMutability,
}

impl Function {
    /// `Contract.signature`, the name used in filters and reports.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.contract, self.signature)
    }

    /// Whether the function is `view` or `pure`.
    pub fn is_view(&self) -> bool {
        matches!(self.mutability, StateMutability::View | StateMutability::Pure)
    }

    /// Whether the function takes ether.
    pub fn is_payable(&self) -> bool {
        self.mutability == StateMutability::Payable
    }
}

/// The functions of every compiled contract.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    functions: Vec<Function>,
    by_artifact: Vec<Range<u32>>,
    contracts: Vec<String>,
    with_code: Vec<usize>,
}

impl Catalog {
    /// Lists the functions of `artifacts`. A function is left out if a parameter's type is outside
    /// the ABI, such as a library's storage pointer.
    pub fn new(artifacts: &[Artifact]) -> Self {
        let mut catalog = Self::default();
        for (index, artifact) in artifacts.iter().enumerate() {
            let start = catalog.functions.len() as u32;
            catalog.functions.extend(functions_of(index, artifact));
            catalog.by_artifact.push(start..catalog.functions.len() as u32);
            catalog.contracts.push(artifact.name.clone());
            catalog.with_code.extend((!artifact.init.bytes.is_empty()).then_some(index));
        }
        catalog
    }

    /// The number of functions, which bounds [`FunctionId::index`].
    pub fn size(&self) -> usize {
        self.functions.len()
    }

    /// The bare name of each artifact.
    pub fn contracts(&self) -> &[String] {
        &self.contracts
    }

    /// The artifacts that are neither abstract nor interfaces.
    pub fn with_code(&self) -> impl Iterator<Item = usize> {
        self.with_code.iter().copied()
    }

    /// Every function.
    pub fn all(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        (0..).map(FunctionId).zip(&self.functions)
    }

    /// Some function with this selector, in a contract or an interface.
    pub fn with_selector(&self, selector: Selector) -> Option<&Function> {
        self.functions.iter().find(|it| it.entry == Entry::Selector(selector))
    }

    /// The functions of one artifact.
    pub fn of_artifact(&self, artifact: usize) -> impl Iterator<Item = (FunctionId, &Function)> {
        self.by_artifact[artifact].clone().map(FunctionId).map(|id| (id, &self[id]))
    }
}

impl Index<FunctionId> for Catalog {
    type Output = Function;

    fn index(&self, id: FunctionId) -> &Function {
        &self.functions[id.index()]
    }
}

fn functions_of(index: usize, artifact: &Artifact) -> impl Iterator<Item = Function> {
    let bare = move |name: &str, entry, mutability| Function {
        artifact: index,
        contract: artifact.name.clone(),
        name: name.to_owned(),
        signature: format!("{name}()"),
        entry,
        params: Vec::new(),
        inputs: Vec::new(),
        outputs: Vec::new(),
        mutability,
    };
    let types = |params: &[Param]| -> Option<Vec<_>> {
        params.iter().map(|it| abi_type(it).ok()).collect()
    };
    let abi = &artifact.abi;
    let named = abi.functions().filter_map(move |it| {
        Some(Function {
            signature: it.signature(),
            params: it.inputs.clone(),
            inputs: types(&it.inputs)?,
            outputs: types(&it.outputs).unwrap_or_default(),
            ..bare(&it.name, Entry::Selector(it.selector()), it.state_mutability)
        })
    });
    let receive = abi.receive.map(|it| bare("receive", Entry::Receive, it.state_mutability));
    let fallback = abi.fallback.map(|it| bare("fallback", Entry::Fallback, it.state_mutability));
    named.chain(receive).chain(fallback)
}

/// A parameter's type, with structs as tuples. alloy's `resolve` gives `CustomStruct` instead.
///
/// A fixed-point number, such as Vyper's `decimal`, is the integer that the ABI encodes it as.
pub fn abi_type(param: &Param) -> alloy_dyn_abi::Result<DynSolType> {
    DynSolType::parse(&regex!(r"fixed(\d+)x\d+").replace_all(&param.selector_type(), "int$1"))
}
