//! The token standards for which a scaffold has ready-made checks.

use std::collections::BTreeSet;

/// A contract of checks, and the functions by which a target qualifies for them.
pub(super) struct Standard {
    /// The contract's name, after the harness's.
    pub name: &'static str,
    pub source: &'static str,
    /// The standard that this one extends.
    parent: Option<&'static str>,
    required: &'static [&'static str],
    forbidden: &'static [&'static str],
}

macro_rules! standard {
    ($name:literal, $parent:expr, $required:expr, $forbidden:expr) => {
        Standard {
            name: $name,
            source: include_str!(concat!("solidity/", $name, ".sol")),
            parent: $parent,
            required: &$required,
            forbidden: &$forbidden,
        }
    };
}

/// The functions of an ERC-20 token that a harness relies on.
pub(super) const ERC20: [&str; 6] = [
    "totalSupply()",
    "balanceOf(address)",
    "allowance(address,address)",
    "approve(address,uint256)",
    "transfer(address,uint256)",
    "transferFrom(address,address,uint256)",
];
const ERC4626: [&str; 3] =
    ["asset()", "previewDeposit(uint256)", "redeem(uint256,address,address)"];
const ERC721: [&str; 3] =
    ["ownerOf(uint256)", "getApproved(uint256)", "safeTransferFrom(address,address,uint256)"];
const ERC1155: [&str; 2] = [
    "balanceOfBatch(address[],uint256[])",
    "safeTransferFrom(address,address,uint256,uint256,bytes)",
];

/// Each comes after its parent, as Solidity's inheritance lists require.
static STANDARDS: [Standard; 9] = [
    standard!("Supply", None, ["totalSupply()", "balanceOf(address)"], []),
    standard!("ERC20", None, ERC20, ["ownerOf(uint256)"]),
    standard!("ERC20Mint", Some("ERC20"), ["mint(address,uint256)"], []),
    standard!("ERC20Burn", Some("ERC20"), ["burn(uint256)"], []),
    // A vault's pause is usually meant for deposits and withdrawals.
    standard!("ERC20Pause", Some("ERC20"), ["pause()", "paused()"], ["asset()"]),
    standard!("ERC4626", Some("ERC20"), ERC4626, []),
    standard!("ERC721", None, ERC721, []),
    standard!("ERC721Burn", Some("ERC721"), ["burn(uint256)"], []),
    standard!("ERC1155", None, ERC1155, []),
];

/// The standards of a contract whose functions have these `signatures`.
pub(super) fn standards_of(signatures: &BTreeSet<&str>) -> Vec<&'static Standard> {
    let mut found: Vec<&Standard> = Vec::new();
    for standard in &STANDARDS {
        let has = |signature| signatures.contains(signature);
        if standard.parent.is_none_or(|parent| found.iter().any(|it| it.name == parent))
            && standard.required.iter().all(has)
            && !standard.forbidden.iter().any(has)
        {
            found.push(standard);
        }
    }
    found
}
