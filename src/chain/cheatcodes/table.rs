//! Every cheatcode by its selector.
//!
//! A cheatcode's signature is derived from the Rust types of its arguments, which lets a family of
//! overloads be generic.

use std::fmt::Display;
use std::sync::LazyLock;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::map::SelectorMap;
use alloy_primitives::{Bytes, Selector, keccak256};
use alloy_sol_types::abi::TokenSeq;
use alloy_sol_types::{SolError, SolType, SolValue, sol};

use super::FAMILIES;
use super::context::CheatContext;
use super::keys::Wallet;

sol! {
    error CheatcodeError(string message);
}

/// The data that a cheatcode reverts with. Any error or text becomes a `CheatcodeError`.
pub(super) struct CheatcodeRevert(pub Bytes);

impl<E: Display> From<E> for CheatcodeRevert {
    fn from(error: E) -> Self {
        Self(CheatcodeError { message: error.to_string() }.abi_encode().into())
    }
}

impl CheatcodeRevert {
    /// Puts the cheatcode's name before the text, as forge does. An assertion's text needs none,
    /// and forge-std compares that of `rpcUrl`.
    pub fn named(self, name: &str) -> Self {
        if name.starts_with("assert") || name == "rpcUrl" {
            return self;
        }
        let error = CheatcodeError::abi_decode(&self.0);
        error.map_or(self, |error| format!("vm.{name}: {}", error.message).into())
    }
}

pub(super) type CheatResult<T = ()> = Result<T, CheatcodeRevert>;

pub(super) fn require(condition: bool, otherwise: &str) -> CheatResult {
    if condition { Ok(()) } else { Err(otherwise.into()) }
}

/// A Rust type that stands for a Solidity type.
pub(super) trait AbiValue:
    SolValue<SolType: SolType<RustType = Self>> + Sized + 'static
{
    const NAME: &str = <Self::SolType as SolType>::SOL_NAME;
}

impl<T: SolValue<SolType: SolType<RustType = T>> + 'static> AbiValue for T {}

/// What a cheatcode reads and writes, which decides what the caches may assume about its callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purity {
    /// The cheatcode writes nothing, and its result follows from its arguments, the settings and
    /// cells that it reads through the store. A `STATICCALL` that used it may be cached, and a
    /// watched call may be skipped.
    Pure,
    /// The cheatcode may use the store, the cheatcode state and the calling frame, but nothing
    /// outside the chain. No open `STATICCALL` is cached, since an entry covers only cells. A
    /// watched call may still be skipped, since every transaction reads the cell that holds the
    /// version of the cheatcode state.
    Stateful,
    /// The cheatcode reads or changes something outside the chain: a variable, a file, a process or
    /// a node. No cache may assume that the transaction would end the same way again.
    Volatile,
}

type Handler = Box<dyn Fn(&mut CheatContext<'_>, &[u8]) -> CheatResult<Bytes> + Send + Sync>;

pub(super) struct Cheatcode {
    pub signature: String,
    /// The length of the name, with which the signature begins.
    name_len: usize,
    /// The returned type, or a tuple of them.
    returns: &'static str,
    /// Empty for a Foundry cheatcode that is not supported.
    family: &'static str,
    pub purity: Purity,
    pub handler: Handler,
}

impl Cheatcode {
    #[inline]
    pub fn name(&self) -> &str {
        &self.signature[..self.name_len]
    }
}

pub(super) struct CheatcodeTable {
    entries: SelectorMap<Cheatcode>,
    family: &'static str,
}

static TABLE: LazyLock<CheatcodeTable> = LazyLock::new(|| {
    let mut table = CheatcodeTable { entries: SelectorMap::default(), family: "" };
    for (family, declare) in FAMILIES {
        table.family = family;
        declare(&mut table);
    }
    table.family = "";
    for signature in include_str!("missing.txt").split_whitespace() {
        table.add_raw(Purity::Stateful, signature.into(), "()", move |cx, _| {
            Err(cx.unsupported(&format!("the cheatcode `vm.{signature}`")))
        });
    }
    table
});

pub(super) fn selector_of(signature: &str) -> Selector {
    Selector::from_slice(&keccak256(signature)[..4])
}

/// The cheatcode that `calldata` calls, and its encoded arguments.
#[inline]
pub(super) fn find(calldata: &[u8]) -> Option<(&'static Cheatcode, &[u8])> {
    let (selector, arguments) = calldata.split_first_chunk()?;
    Some((TABLE.entries.get(&Selector::new(*selector))?, arguments))
}

impl CheatcodeTable {
    /// Adds the overload of `name` that takes the tuple `A`. A tuple `R` must have no dynamic type.
    pub fn add<A: AbiValue, R: AbiValue>(
        &mut self,
        purity: Purity,
        name: &str,
        run: impl Fn(&mut CheatContext<'_>, A) -> CheatResult<R> + Send + Sync + 'static,
    ) where
        for<'a> <A::SolType as SolType>::Token<'a>: TokenSeq<'a>,
    {
        // alloy names a tuple of one `(T,)`.
        let signature = format!("{name}{}", A::NAME.replace(",)", ")"));
        self.add_raw(purity, signature, R::NAME, move |cx, arguments| {
            let result = run(cx, <A::SolType>::abi_decode_params(arguments)?)?;
            // The encoder allocates even when there is nothing to encode.
            Ok(if size_of::<R>() == 0 { Bytes::new() } else { result.abi_encode().into() })
        });
    }

    /// Adds a cheatcode that decodes its arguments and encodes its result itself.
    pub fn add_raw(
        &mut self,
        purity: Purity,
        signature: String,
        returns: &'static str,
        run: impl Fn(&mut CheatContext<'_>, &[u8]) -> CheatResult<Bytes> + Send + Sync + 'static,
    ) {
        let (name_len, family) = (signature.find('(').unwrap_or_default(), self.family);
        let entry =
            Cheatcode { signature, name_len, returns, family, purity, handler: Box::new(run) };
        if let Some(twin) = self.entries.insert(selector_of(&entry.signature), entry) {
            unreachable!("{} is declared twice, or is also in missing.txt", twin.signature);
        }
    }
}

/// Adds overloads of one name: `(argument: Type, ..) => answer`.
macro_rules! overloads {
    ($table:ident, $purity:expr, $name:expr, |$cx:pat_param| {
        $(($($argument:tt: $type:ty),*) => $answer:expr,)+
    }) => {
        $($table.add($purity, $name, move |$cx, ($($argument,)*): ($($type,)*)| $answer);)+
    };
}
pub(super) use overloads;

/// Each supported cheatcode's family and signature, in the order of the manual.
pub fn cheatcode_signatures() -> Vec<(&'static str, &'static str)> {
    let supported = TABLE.entries.values().filter(|entry| !entry.family.is_empty());
    let mut rows: Vec<_> = supported.map(|entry| (entry.family, &*entry.signature)).collect();
    rows.sort_by_key(|&(family, signature)| {
        (FAMILIES.iter().position(|(name, _)| *name == family), signature)
    });
    rows
}

/// The signature of the cheatcode that `calldata` calls.
pub fn signature_of(calldata: &[u8]) -> Option<&'static str> {
    find(calldata).map(|(entry, _)| &*entry.signature)
}

/// A call of a cheatcode, as a trace shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct CheatcodeCall {
    pub name: &'static str,
    /// The arguments; `None` if they are malformed or may hold a secret.
    pub arguments: Option<Vec<DynSolValue>>,
    /// The returned values; `None` if they are malformed or may hold a secret.
    pub results: Option<Vec<DynSolValue>>,
}

/// Names and decodes a call to the cheatcode address. `output` is what it returned, if it did.
pub fn describe_cheatcode(calldata: &[u8], output: &[u8]) -> Option<CheatcodeCall> {
    let (entry, arguments) = find(calldata)?;
    let (name, parameters) = entry.signature.split_at(entry.name_len);
    let decode = |types: &str, data| match DynSolType::parse(types).ok()?.abi_decode_params(data) {
        Ok(DynSolValue::Tuple(values)) => Some(values),
        other => other.ok().map(|value| vec![value]),
    };
    let takes_url = name.starts_with("rpc") || name.ends_with("Fork");
    let gives_key = ["deriveKey", "createWallet", "createEd25519Key"].contains(&name);
    let takes_key = name == "addr"
        || ["rememberKey", "sign", "publicKey", "ecMul"].iter().any(|it| name.starts_with(it))
        || ["broadcast(uint256)", "startBroadcast(uint256)"].contains(&&*entry.signature)
        || parameters.contains(Wallet::NAME);
    let runs_command = name.starts_with("ffi") || name == "tryFfi";
    let secret_input = takes_url || gives_key || takes_key || runs_command || name == "setEnv";
    // The values of environment variables are registered as secrets and redacted later, but a file
    // or a command's output may hold secrets that are not.
    let is_unvetted = entry.purity == Purity::Volatile && !name.starts_with("env");
    let secret_output = takes_url || gives_key || is_unvetted;
    Some(CheatcodeCall {
        name,
        arguments: decode(parameters, arguments).filter(|_| !secret_input),
        results: decode(entry.returns, output).filter(|_| !secret_output),
    })
}

#[cfg(test)]
mod tests {
    use alloy_primitives::Address;

    use super::*;

    #[test]
    fn every_assertion_overload_is_declared() {
        let rows = cheatcode_signatures();
        assert_eq!(rows.iter().filter(|(family, _)| *family == "Assertions").count(), 116);
    }

    #[test]
    fn overloads_of_one_name_declare_their_own_purity() {
        for (signature, purity) in [
            ("sign(uint256,bytes32)", Purity::Pure),
            ("sign(address,bytes32)", Purity::Stateful),
            ("createWallet(uint256)", Purity::Pure),
            ("createWallet(uint256,string)", Purity::Stateful),
            ("setEnv(string,string)", Purity::Stateful),
            ("envOr(string,uint256)", Purity::Volatile),
        ] {
            assert_eq!(TABLE.entries[&selector_of(signature)].purity, purity, "{signature}");
        }
    }

    #[test]
    fn private_keys_are_not_shown() {
        let words = [0; 256];
        for (signature, shows_results) in [
            ("addr(uint256)", true),
            ("rememberKey(uint256)", true),
            ("sign(uint256,bytes32)", true),
            ("signCompact((address,uint256,uint256,uint256),bytes32)", true),
            ("getNonce((address,uint256,uint256,uint256))", true),
            ("startBroadcast(uint256)", true),
            ("signAndAttachDelegation(address,uint256)", true),
            ("signP256(uint256,bytes32)", true),
            ("publicKeyEd25519(bytes32)", true),
            ("ecMulAffine(uint256,uint256,uint256)", true),
            ("createEd25519Key(bytes32)", false),
            ("rememberKeys(string,string,uint32)", true),
            ("createWallet(uint256)", false),
            ("deriveKey(string,uint32)", false),
        ] {
            let calldata = [&selector_of(signature)[..], &words].concat();
            let call = describe_cheatcode(&calldata, &words).unwrap();
            assert_eq!(call.arguments, None, "{signature}");
            assert_eq!(call.results.is_some(), shows_results, "{signature}");
        }
    }

    #[test]
    fn calls_are_named_and_decoded() {
        let calldata = [&selector_of("prank(address)")[..], &Address::ZERO.abi_encode()].concat();
        let call = describe_cheatcode(&calldata, &[]).unwrap();
        assert_eq!((call.name, call.arguments), ("prank", Some(vec![Address::ZERO.into()])));
    }
}
