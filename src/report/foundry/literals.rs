//! ABI values as Solidity expressions.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, hex};
use itertools::{Itertools, chain};

use crate::report::names::short_address;
use crate::sequence::{Arguments, Call, Catalog, Entry, children};

/// Longer argument lists are written as hex, or solc could run out of stack.
const MAX_ARGUMENTS: usize = 6;

/// The declarations that expressions need: Solidity has no literal for a tuple or a dynamic array.
#[derive(Default)]
pub(super) struct SolidityLiterals {
    /// Each tuple type with its struct's declaration.
    structs: Vec<(DynSolType, String)>,
    builders: Vec<String>,
}

/// A string literal. Every byte outside printable ASCII is escaped.
pub(crate) fn string(text: &str) -> String {
    let escape = |byte| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    };
    format!("\"{}\"", text.bytes().map(escape).join(""))
}

pub(super) fn bytes(bytes: &[u8]) -> String {
    format!("hex\"{}\"", hex::encode(bytes))
}

pub(super) fn address(address: Address) -> String {
    format!("address({})", short_address(address))
}

impl SolidityLiterals {
    pub fn declarations(&self) -> impl Iterator<Item = &String> {
        self.structs.iter().map(|(_, declaration)| declaration).chain(&self.builders)
    }

    fn type_name(&mut self, of: &DynSolType) -> String {
        match of {
            // A function pointer is encoded as its 24 bytes.
            DynSolType::Function => "bytes24".to_owned(),
            DynSolType::Array(item) => format!("{}[]", self.type_name(item)),
            DynSolType::FixedArray(item, length) => format!("{}[{length}]", self.type_name(item)),
            DynSolType::Tuple(fields) => {
                let known = self.structs.iter().position(|(known, _)| known == of);
                let index = known.unwrap_or_else(|| {
                    let field = |(at, it)| format!("        {} f{at};\n", self.type_name(it));
                    let fields = fields.iter().enumerate().map(field).join("");
                    let index = self.structs.len();
                    let declaration = format!("    struct Tuple{index} {{\n{fields}    }}\n");
                    self.structs.push((of.clone(), declaration));
                    index
                });
                format!("Tuple{index}")
            }
            _ => of.sol_type_name().into_owned(),
        }
    }

    /// An expression for the calldata of `call`.
    pub fn calldata(&mut self, catalog: &Catalog, call: &Call) -> String {
        let function = &catalog[call.function];
        match (function.entry, call.arguments(catalog)) {
            (Entry::Selector(_), Arguments::Values(values)) if values.len() <= MAX_ARGUMENTS => {
                let typed = function.inputs.iter().zip(&values);
                let arguments = typed.map(|(of, value)| self.expression(of, value));
                let arguments = chain([string(&function.signature)], arguments).join(", ");
                format!("abi.encodeWithSignature({arguments})")
            }
            _ => bytes(&call.data),
        }
    }

    /// An expression of exactly the type `of`.
    pub fn expression(&mut self, of: &DynSolType, value: &DynSolValue) -> String {
        let name = self.type_name(of);
        match value {
            DynSolValue::Bool(flag) => flag.to_string(),
            DynSolValue::Int(number, _) => format!("{name}({number})"),
            DynSolValue::Uint(number, _) => format!("{name}({number})"),
            DynSolValue::Address(account) => address(*account),
            DynSolValue::FixedBytes(word, size) => format!("{name}({})", bytes(&word[..*size])),
            DynSolValue::Function(pointer) => format!("{name}({})", bytes(&pointer[..])),
            DynSolValue::Bytes(data) => format!("bytes({})", bytes(data)),
            DynSolValue::String(text) => format!("string({})", string(text)),
            _ => self.compound(of, &name, children(value)),
        }
    }

    /// Declares a function that builds an array or a struct, and returns a call of that function.
    /// Building item by item avoids solc's "stack too deep".
    fn compound(&mut self, of: &DynSolType, name: &str, items: &[DynSolValue]) -> String {
        let mut body = String::new();
        if matches!(of, DynSolType::Array(_)) {
            if items.is_empty() {
                return format!("new {name}(0)");
            }
            body += &format!("        v = new {name}({});\n", items.len());
        }
        for (at, item) in items.iter().enumerate() {
            let (place, of) = match of {
                DynSolType::Array(of) | DynSolType::FixedArray(of, _) => (format!("[{at}]"), &**of),
                _ => (format!(".f{at}"), &of.as_tuple().unwrap_or_default()[at]),
            };
            body += &format!("        v{place} = {};\n", self.expression(of, item));
        }
        let function = format!("_value{}()", self.builders.len());
        self.builders.push(format!(
            "    function {function} private pure returns ({name} memory v) {{\n{body}    }}\n"
        ));
        function
    }
}
