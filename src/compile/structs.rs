//! The structs that a project declares, by which JSON cheatcodes order an object's fields.

use regex::regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Project;
use super::ast::{list, text};

/// A struct's declaration.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceStruct {
    /// `Contract.Name`, or the bare name of a struct outside any contract.
    pub name: String,
    /// Each field's name and type, in order. A type is the ABI's, or the name of a user's type,
    /// followed by its dimensions. Mappings and functions are left out.
    pub fields: Vec<(String, String)>,
}

impl SourceStruct {
    /// Reads a `StructDefinition` of solc's syntax tree.
    pub(super) fn read(node: &Value, contract: Option<&str>) -> Self {
        let name = text(&node["name"]);
        let fields = list(&node["members"]).iter().filter_map(|field| {
            let kind = field_type(text(&field["typeDescriptions"]["typeString"]))?;
            Some((text(&field["name"]).to_owned(), kind))
        });
        Self {
            name: contract.map_or(name.to_owned(), |contract| format!("{contract}.{name}")),
            fields: fields.collect(),
        }
    }

    /// Whether the struct has this name, with or without its contract's.
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.name.rsplit('.').next() == Some(name)
    }

    /// Whether the struct has just these fields, in any order.
    pub fn has_fields<'a>(&self, mut names: impl ExactSizeIterator<Item = &'a String>) -> bool {
        names.len() == self.fields.len()
            && names.all(|name| self.fields.iter().any(|(field, _)| field == name))
    }
}

/// A field's type, from solc's description such as `contract Token[2]`.
fn field_type(description: &str) -> Option<String> {
    let mut words = description.split([' ', '[', '(']);
    let item = match words.next()? {
        "mapping" | "function" => return None,
        "enum" => "uint8",
        "contract" => "address",
        "struct" => words.next()?,
        plain => plain,
    };
    let dimensions = regex!(r"\[\d*\]").find_iter(description).map(|it| it.as_str());
    Some([item].into_iter().chain(dimensions).collect())
}

impl Project {
    /// The structs of all compiled sources.
    pub fn structs(&self) -> impl Iterator<Item = &SourceStruct> {
        self.sources.iter().flat_map(|source| &source.structs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptions_become_types() {
        for (description, kind) in [
            ("address payable[2][]", Some("address[2][]")),
            ("struct Pool.Key storage ref[3]", Some("Pool.Key[3]")),
            ("enum Pool.Side[1]", Some("uint8[1]")),
            ("contract Token", Some("address")),
            ("mapping(address => uint256[2])", None),
        ] {
            assert_eq!(field_type(description).as_deref(), kind);
        }
    }
}
