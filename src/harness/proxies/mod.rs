//! Finds the functions that can be called through a contract that forwards its calldata.
//!
//! No kind of proxy is known by its code or its slots. A [`Prober`] sends selectors to the contract
//! and sees which compiled code receives them, and [`Forwarding`] holds what the user's filters
//! allow. The result is a [`Proxy`], which also knows the cells whose change would outdate it.

mod configured;
mod filter;
mod prober;

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::map::{HashMap, HashSet};
use alloy_primitives::{Address, Selector};
use smallvec::SmallVec;

pub use self::filter::Forwarding;
pub use self::prober::Prober;
use super::Callable;
use crate::chain::{Location, Site};
use crate::sequence::{Entry, Function, FunctionId};

/// A contract that forwards calls in one state, or that might in a later one.
#[derive(Clone, Debug)]
pub struct Proxy {
    pub address: Address,
    /// The proxy's own code; `None` if that is not compiled, as a clone's is not.
    pub artifact: Option<usize>,
    routes: BTreeMap<Entry, Route>,
    baseline: Arc<Baseline>,
    /// The selectors that go elsewhere than an unknown one does.
    exceptions: Vec<Selector>,
    /// For each cell that an unknown selector does not read, the selectors that do.
    selector_cells: Arc<HashMap<Location, SmallVec<[Selector; 1]>>>,
    /// The accounts of all those cells, which rule out most writes without hashing.
    accounts: SmallVec<[Address; 4]>,
}

/// Where a proxy sends one selector.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Route {
    function: FunctionId,
    /// `None` if the filters rule the call out.
    weight: Option<f64>,
}

/// What a proxy does with a selector that no contract has.
#[derive(Debug, PartialEq)]
struct Baseline {
    sender: Address,
    /// The accounts that receive the calldata, each with its artifact.
    receivers: Vec<(Address, Option<usize>)>,
    /// Where the call reverts, if it does.
    revert: Option<Site>,
    /// The slots and the code that the call reads and does not write.
    cells: HashSet<Location>,
}

impl Proxy {
    /// The functions that may be called through the proxy.
    pub fn callables(&self) -> impl Iterator<Item = Callable> {
        self.routes.values().filter_map(|&Route { function, weight }| {
            Some(Callable { address: self.address, function, weight: weight? })
        })
    }

    /// Every function that the proxy forwards to, whatever the filters say.
    pub fn functions(&self) -> impl Iterator<Item = FunctionId> {
        self.routes.values().map(|route| route.function)
    }

    /// Whether a call of `function` would reach another function, or one that is filtered out.
    pub fn diverts(&self, id: FunctionId, function: &Function) -> bool {
        self.routes.get(&function.entry).is_some_and(|it| it.function != id || it.weight.is_none())
    }

    /// Whether a write to `cell` may change where calls go.
    #[inline]
    pub fn depends_on(&self, cell: &Location) -> bool {
        self.accounts.contains(&cell.address)
            && (self.baseline.cells.contains(cell) || self.selector_cells.contains_key(cell))
    }
}
