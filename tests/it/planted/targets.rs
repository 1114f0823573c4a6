//! How a suite deploys its handler, and the getters that decide whether the fuzzer calls it.

use itertools::Itertools;

use super::part::Variants;

pub struct Targeting {
    /// Statements of `setUp` that set the handler `h`. `#` is the suite's number.
    pub deploy: &'static str,
    /// Contracts that `deploy` needs. `STUBS` is the handler's gates and ending, left empty.
    pub contracts: &'static str,
    /// Lists for [`getters`]. `ALL` is the handler's functions, and `LATER` those but `step0`.
    pub variants: Variants,
}

impl Targeting {
    pub fn is_proxied(&self) -> bool {
        self.deploy.contains("new Proxy")
    }
}

const DIRECT: &str = "h = new Handler#();";

/// The address was deployed in `setUp`, with the handler's ABI.
const DEPLOYED: Variants = Variants {
    open: &["", "targetContracts: h"],
    shut: &["targetContracts: decoy", "excludeContracts: h"],
};

/// The address becomes a target during a run.
const FOUND_LATER: Variants = Variants { open: &[""], shut: &["targetContracts: decoy"] };

/// The address has no ABI of its own.
const BY_INTERFACE: Variants = Variants {
    open: &["targetContracts: decoy; targetInterfaces: Handler#"],
    shut: &["targetContracts: decoy", "targetContracts: decoy; targetInterfaces: Progress"],
};

pub const TARGETINGS: &[Targeting] = &[
    Targeting {
        deploy: DIRECT,
        contracts: "",
        variants: Variants {
            open: &[
                "",
                "targetContracts: h",
                "targetContracts: decoy, h",
                "excludeContracts: decoy",
            ],
            shut: &[
                "targetContracts: decoy",
                "excludeContracts: h",
                "targetContracts: decoy, h; excludeContracts: h",
            ],
        },
    },
    Targeting {
        deploy: DIRECT,
        contracts: "",
        variants: Variants {
            open: &[
                "targetSelectors: ALL",
                "targetContracts: decoy; targetSelectors: ALL",
                "targetSelectors: ALL; excludeSelectors: step0",
            ],
            shut: &["targetSelectors: LATER", "targetContracts: h; targetSelectors: LATER"],
        },
    },
    Targeting {
        deploy: DIRECT,
        contracts: "",
        variants: Variants {
            open: &["excludeSelectors: spare", "targetContracts: h; excludeSelectors: spare"],
            shut: &[
                "excludeSelectors: step0",
                "targetContracts: h; excludeSelectors: spare, step0",
            ],
        },
    },
    Targeting {
        deploy: DIRECT,
        contracts: "",
        variants: Variants {
            open: &["targetArtifacts: Handler#", "excludeArtifacts: Decoy"],
            shut: &["targetArtifacts: Decoy", "excludeArtifacts: Handler#"],
        },
    },
    Targeting {
        deploy: "h = Handler#(address(new Proxy())); point(address(h), address(new Handler#()));",
        contracts: "",
        variants: BY_INTERFACE,
    },
    Targeting {
        deploy: "h = Handler#(address(0xe7c4ed)); vm.etch(address(h), type(Handler#).runtimeCode);",
        contracts: "",
        variants: BY_INTERFACE,
    },
    // The handler's code replaces a stub's, in `setUp` or in a call.
    Targeting {
        deploy: "h = Handler#(address(new Stub#())); vm.etch(address(h), type(Handler#).runtimeCode);",
        contracts: "contract Stub# is Progress { STUBS function spare() external {} }",
        variants: DEPLOYED,
    },
    Targeting {
        deploy: "h = Handler#(address(new Stub#()));",
        contracts: "contract Stub# is Progress { STUBS function spare() external { \
            vm.etch(address(this), type(Handler#).runtimeCode); } }",
        variants: DEPLOYED,
    },
    // A contract that a constructor creates in `setUp` is a target like any other.
    Targeting {
        deploy: "h = new Parent#().child();",
        contracts: "contract Parent# { Handler# public child = new Handler#(); }",
        variants: DEPLOYED,
    },
    // Etched code becomes a target once a call has touched it, unless the suite lists its targets.
    Targeting {
        deploy: "h = Handler#(address(0xe7c4ed)); vm.etch(address(h), type(Handler#).runtimeCode); \
            decoy = address(new Caller#());",
        contracts: "contract Caller# { function call() external { \
            Progress(address(0xe7c4ed)).tick(); } }",
        variants: FOUND_LATER,
    },
    // A contract that a call creates becomes a target, unless the suite lists its targets.
    Targeting {
        deploy: "decoy = address(new Factory#()); h = Handler#(vm.computeCreateAddress(decoy, 1));",
        contracts: "contract Factory# { bool done; function spawn() external { \
            if (!done) new Handler#(); done = true; } }",
        variants: FOUND_LATER,
    },
];

/// forge-std's getters for lists such as `targetContracts: decoy, h; excludeSelectors: spare`.
pub fn getters(lists: &str) -> String {
    lists.split(';').filter_map(|list| list.split_once(':')).map(getter).join("\n    ")
}

fn getter((name, items): (&str, &str)) -> String {
    let (name, items) = (name.trim(), Vec::from_iter(items.split(',').map(str::trim)));
    let is = |suffix| name.ends_with(suffix);
    let (element, template) = match () {
        () if is("Selectors") => ("bytes4", "h.$.selector"),
        () if is("Artifacts") || is("Interfaces") => ("string", "\"$\""),
        () => ("address", "address($)"),
    };
    let assign =
        |(index, item): (usize, &&str)| format!("list[{index}] = {};", template.replace('$', item));
    let assignments = items.iter().enumerate().map(assign).join(" ");
    let list = format!("{element}[] memory list = new {element}[]({}); {assignments}", items.len());
    let (result, end) = match ["Selectors", "Interfaces"].into_iter().find(|it| is(it)) {
        Some(record) => {
            (record, format!("all = new {record}[](1); all[0] = {record}(address(h), list);"))
        }
        None => (element, "all = list;".to_owned()),
    };
    format!("function {name}() external view returns ({result}[] memory all) {{ {list} {end} }}")
}
