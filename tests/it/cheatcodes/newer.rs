//! Cheatcodes that forge 1.7 lacks or treats otherwise, and selectors that medusa lacks.

use crate::command::fuzz;
use crate::support::folder_with;

const ADDRESS: &str = "0x7109709ECfa91a80626fF3989D68f67F5b1DD12D";

fn caller_of(interface: &str) -> String {
    format!(
        "interface {interface} {{ function future(uint8) external; }}
        contract C {{ function f() external {{ {interface}({ADDRESS}).future(1); assert(false); }} }}"
    )
}

#[test]
fn a_declared_cheatcode_that_is_missing_is_an_error_with_both_names() {
    let run = fuzz(folder_with(&[("C.sol", &caller_of("Vm"))]).path(), "C.sol --test-limit 5");
    assert_eq!(run.report["tests"][0]["status"], "error");
    let expected = "C.f(): the cheatcode `vm.future(uint8)` is not supported";
    assert!(run.stderr.contains(expected), "{}", run.stderr);
}

#[test]
fn any_other_selector_reverts_and_is_counted() {
    let run = fuzz(folder_with(&[("C.sol", &caller_of("Hook"))]).path(), "C.sol --test-limit 5");
    assert_eq!(run.report["tests"][0]["status"], "passed");
    let selector =
        alloy_primitives::hex::encode(&alloy_primitives::keccak256("future(uint8)")[..4]);
    let warning = run.report["warnings"][0]["message"].as_str().unwrap();
    assert!(warning.contains("calls to the cheatcode address") && warning.contains(&selector));
}

#[test]
fn tempo_cheatcodes_and_snapshots_of_the_transaction() {
    let source = format!(
        r#"interface Vm {{
            function isImplicitlyApproved(address) external returns (bool);
            function assumeImplicitApproval(address) external;
            function setLogoURI(address, string calldata) external;
            function expectLogoURIUpdated(address, address, string calldata) external;
            function expectKeychainVerified(address, bytes32, bytes calldata) external;
            function load(address, bytes32) external returns (bytes32);
            function snapshotState() external returns (uint256);
            function revertToState(uint256) external returns (bool);
            function txGasPrice(uint256) external;
            function blobhashes(bytes32[] calldata) external;
            function getBlobhashes() external returns (bytes32[] memory);
        }}
        Vm constant vm = Vm({ADDRESS});
        contract Token {{
            uint256[5] gap;
            string public logo;
            event LogoURIUpdated(address indexed updater, string uri);
            function announce(string calldata uri) external {{ emit LogoURIUpdated(msg.sender, uri); }}
        }}
        contract C {{
            Token token = new Token();
            function keeps(string memory uri) internal returns (bool) {{
                try vm.setLogoURI(address(token), uri) {{}} catch {{ return false; }}
                return keccak256(bytes(token.logo())) == keccak256(bytes(uri));
            }}
            function announce(string memory uri) internal returns (bool) {{
                vm.expectLogoURIUpdated(address(token), address(this), "data:a");
                token.announce(uri);
                return true;
            }}
            function verify(bytes32 digest) internal returns (bool ok) {{
                vm.expectKeychainVerified(address(1), "a", "s");
                (ok,) = address(bytes20(hex"5165300000000000000000000000000000000000")).call(
                    abi.encodeWithSignature("verifyKeychain(address,bytes32,bytes)", 1, digest, "s"));
            }}
            function property_logo() external returns (bool) {{
                return keeps("https://example.org/longer-than-one-word.png") && keeps("IPFS:a")
                    && vm.load(address(token), keccak256(abi.encode(5))) == 0
                    && keeps("") && !keeps("ftp://a") && !keeps("https");
            }}
            function property_event() external returns (bool) {{ return announce("data:a"); }}
            function property_other_event() external returns (bool) {{ return announce("data:b"); }}
            function property_call() external returns (bool) {{ return verify("a"); }}
            function property_other_call() external returns (bool) {{ return verify("b"); }}
            function property_snapshot() external returns (bool) {{
                (uint256 price, uint256 id) = (tx.gasprice, vm.snapshotState());
                vm.txGasPrice(price + 1);
                vm.blobhashes(new bytes32[](1));
                return vm.revertToState(id) && this.price() == price && vm.getBlobhashes().length == 0;
            }}
            function price() external view returns (uint256) {{ return tx.gasprice; }}
            function approve() external {{
                assert(!vm.isImplicitlyApproved(msg.sender));
                vm.assumeImplicitApproval(msg.sender);
                assert(false);
            }}
            function idle() external {{}}
        }}"#
    );
    let folder = folder_with(&[("C.sol", &source)]);
    let run = fuzz(folder.path(), "C.sol --target-contracts C --test-limit 30");
    let expected = ["C.property_other_call()", "C.property_other_event()"];
    assert_eq!(run.failed(), expected.into(), "{}", run.stdout);
}
