//! Finds today's contract for each address that a Medusa sequence calls.
//!
//! Medusa deploys every library, in an order that changes from run to run, so a contract that links
//! one is rarely at the address that it has here. Its files name no contracts, so a contract is
//! recognised by the functions that are called on it, and only if a single one has them all.

use alloy_primitives::Address;
use alloy_primitives::map::AddressMap;
use itertools::Itertools;

use crate::sequence::Resolver;

/// The most contracts that one contract is taken to have created.
const MAX_NONCE: u64 = 128;

/// Today's address and artifact for each of the `called` addresses that is recognised. `called` is in
/// the order of their first calls, and `fits` says whether an artifact takes every call to one.
pub(super) fn locate(
    called: &[Address],
    resolver: &Resolver,
    fits: impl Fn(Address, usize) -> bool,
) -> AddressMap<(Address, usize)> {
    let in_place = |&old: &Address| {
        let artifact = resolver.artifact_at(old).ok().filter(|&it| fits(old, it))?;
        Some((old, (old, artifact)))
    };
    let mut found: AddressMap<_> = called.iter().filter_map(in_place).collect();
    for &old in called {
        if found.contains_key(&old) {
            continue;
        }
        let artifact_at = |new| match resolver.artifact_at(new) {
            Ok(artifact) => fits(old, artifact).then_some(artifact),
            Err(_) => resolver.catalog().with_code().filter(|&it| fits(old, it)).exactly_one().ok(),
        };
        let as_created = || {
            let known = found.iter().map(|(&old, &(new, _))| (old, new));
            let parents = known.chain(resolver.deployed().map(|(address, _)| (address, address)));
            let mut creations = parents.cartesian_product(1..=MAX_NONCE);
            let ((_, parent), nonce) =
                creations.find(|((it, _), nonce)| it.create(*nonce) == old)?;
            Some(parent.create(nonce))
        };
        let fitting = || resolver.deployed().filter(|&(_, artifact)| fits(old, artifact));
        let as_moved = || {
            let (new, _) = fitting().exactly_one().ok()?;
            found.values().all(|&(taken, _)| taken != new).then_some(new)
        };
        // A `CREATE2` address cannot be derived, but stays the same while nothing has moved.
        let as_unmoved = || {
            let is_unmoved = found.iter().all(|(old, (new, _))| old == new);
            (old != called[0] && is_unmoved && fitting().next().is_none()).then_some(old)
        };
        let new = as_created().or_else(as_moved).or_else(as_unmoved);
        let place = new.and_then(|new| Some((new, artifact_at(new)?)));
        found.extend(place.map(|place| (old, place)));
    }
    found
}
