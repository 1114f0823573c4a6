//! What the attacker may and may not do.

use crate::command::{fuzz, run};
use crate::support::{folder_with, write};

const SOURCE: &str = r#"
    contract Door {
        event AssertionFailed(string);
        bool open;
        bool robbed;
        uint256 depth;
        uint256 deepest;
        function knock() external { open = true; msg.sender.call(""); open = false; }
        function rob() external { robbed = robbed || open; }
        function look() external { if (open) emit AssertionFailed("open"); }
        function descend() external {
            if (++depth > deepest) deepest = depth;
            msg.sender.call("");
            depth--;
        }
        function property_safe() external view returns (bool) { return !robbed; }
        function property_closed() external view returns (bool) { return !open; }
        function optimize_depth() external view returns (int256) { return int256(deepest); }
    }"#;
const CONFIG: &str = "
compilation: {platform: solc, platformConfig: {target: Door.sol}}
fuzzing:
  testLimit: 20000
  testing:
    stopOnFailedTest: false
    assertionTesting: {failOnAssertionEvent: true}
";
const SAFE: &str = "Door.property_safe()";

#[test]
fn the_attacker_is_off_by_default_and_obeys_the_filters_and_the_depth() {
    let project = folder_with(&[("Door.sol", SOURCE), ("medusa.yaml", CONFIG)]);
    let root = project.path();
    assert_eq!(fuzz(root, "--test-limit 2000").exit, 0);

    // The event belongs to the inner call alone, and no property is judged inside a callback.
    let attacked = fuzz(root, "--attacker --corpus-dir corpus");
    assert_eq!(attacked.failed(), ["Door.look()", SAFE].into());
    assert_eq!(attacked.test("Door.optimize_depth()")["value"], "9");
    let file = attacked.test(SAFE)["file"].as_str().unwrap();
    let reloaded = fuzz(root, "--attacker --corpus-dir corpus --workers 2 --test-limit 1");
    assert_eq!(reloaded.test(SAFE)["sequence"], attacked.test(SAFE)["sequence"]);

    let unflagged = run(root, &format!("replay {file}"));
    assert!(unflagged.stderr.contains("is not one of the senders"), "{}", unflagged.stderr);

    write(
        &root.join("medusa.yaml"),
        format!("{CONFIG}    excludeFunctionSignatures: [Door.rob()]"),
    );
    let filtered = fuzz(root, "--attacker --corpus-dir corpus --test-limit 5000");
    assert_eq!(filtered.failed(), ["Door.look()"].into());
    assert_eq!(filtered.report["warnings"][0]["kind"], "stale-failure");
    let refused = run(root, &format!("replay --attacker {file}"));
    assert!(refused.stderr.contains("the inner call Door.rob()"), "{}", refused.stderr);
}
