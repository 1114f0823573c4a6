//! Which calls are known to write each cell, and each account's cells.

use std::sync::{Arc, Weak};

use alloy_primitives::Address;
use alloy_primitives::map::{AddressMap, HashMap};
use rand::RngExt;

use crate::chain::Location;
use crate::corpus::Input;
use crate::mutators::{Random, percent};
use crate::sequence::Call;

/// Past this many cells, those that no testcase writes are forgotten: most have random keys.
const MAX_CELLS: usize = 1 << 13;
const MAX_WRITERS_OF_CELL: usize = 8;
const MAX_WRITERS_OF_ACCOUNT: usize = 64;

/// A cell that is set or unset. Mostly one call sets a cell, and another changes or clears it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CellState {
    pub location: Location,
    pub is_zero: bool,
}

/// A call that changed a cell.
#[derive(Clone)]
pub(super) struct Writer {
    pub call: Arc<Call>,
    /// The testcase that ends in the call, while the corpus has one.
    pub input: Weak<Input>,
}

/// At most one writer for each function, by cell and by account.
#[derive(Default)]
pub(super) struct Writers {
    by_cell: HashMap<CellState, Vec<Writer>>,
    by_account: AddressMap<Vec<Writer>>,
}

impl Writers {
    pub fn of_cell(&self, cell: &CellState) -> &[Writer] {
        self.by_cell.get(cell).map_or(&[], Vec::as_slice)
    }

    pub fn of_account(&self, account: Address) -> &[Writer] {
        self.by_account.get(&account).map_or(&[], Vec::as_slice)
    }

    /// Notes that `writer` changed `cells` from those states.
    pub fn add(&mut self, writer: &Writer, cells: &[CellState], rng: &mut Random) {
        if self.by_cell.len() > MAX_CELLS {
            self.forget();
        }
        for cell in cells {
            insert(self.by_cell.entry(*cell).or_default(), writer, MAX_WRITERS_OF_CELL, rng);
            let of_account = self.by_account.entry(cell.location.address).or_default();
            insert(of_account, writer, MAX_WRITERS_OF_ACCOUNT, rng);
        }
    }

    /// Makes room for at least half of [`MAX_CELLS`].
    fn forget(&mut self) {
        let is_in_corpus =
            |writers: &mut Vec<Writer>| writers.iter().any(|it| it.length().is_some());
        self.by_cell.retain(|_, writers| is_in_corpus(writers));
        self.by_account.retain(|_, writers| is_in_corpus(writers));
        if self.by_cell.len() > MAX_CELLS / 2 {
            *self = Self::default();
        }
    }
}

impl Writer {
    /// The number of steps before the call in its testcase.
    fn length(&self) -> Option<usize> {
        self.input.upgrade().map(|input| input.prefix.len())
    }
}

/// Among the writers of one function, the one with the shortest testcase stays.
fn insert(writers: &mut Vec<Writer>, new: &Writer, most: usize, rng: &mut Random) {
    let place = match writers.iter().position(|it| it.call.function == new.call.function) {
        Some(place) => place,
        None if writers.len() < most => return writers.push(new.clone()),
        None => rng.random_range(..most),
    };
    let replaces = match (writers[place].length(), new.length()) {
        (Some(old), Some(new)) => new <= old,
        (Some(_), None) => false,
        (None, new) => new.is_some() || percent(rng, 25),
    };
    if replaces {
        writers[place] = new.clone();
    }
}
