//! The analysed form of each piece of runtime code that a chain has met.

use std::rc::Rc;

use alloy_primitives::map::{HashMap, U256Map};
use alloy_primitives::{Bytes, U256, keccak256};
use revm::bytecode::Bytecode;

use super::jit::Tier;
use super::sites::{Sites, shape_of};

/// Code generated from inputs could otherwise pass for new coverage without end.
const MAX_SHAPES: usize = 2048;
/// The most branches, and the most comparisons, that one chain tells apart.
const MAX_SITES: usize = 1 << 20;
const MAX_CONSTRUCTORS: usize = 64;

/// A code's place in the table. The default stands for no code, and for init code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct CodeId(pub u32);

/// Where the probes of one shape of code count.
#[derive(Debug, Default)]
pub(super) struct Shape {
    pub hash: u64,
    pub sites: Sites,
    pub first_branch: u32,
    pub first_comparison: u32,
}

pub(super) struct Code {
    /// The value of the `Code` cell of the accounts that have it.
    pub hash: U256,
    pub bytecode: Bytecode,
    pub shape: Rc<Shape>,
    pub tier: Tier,
}

pub(super) struct Codes {
    codes: Vec<Code>,
    ids: U256Map<CodeId>,
    /// The same by content, which is far quicker to hash this way.
    hashes: HashMap<Bytes, U256>,
    /// Init code that ran lately, analysed.
    constructors: HashMap<Bytes, Bytecode>,
    shapes: HashMap<u64, Rc<Shape>>,
    /// By account: the code that it had last.
    last_seen: Vec<CodeId>,
    branches: u32,
    comparisons: u32,
    base: usize,
}

impl Codes {
    pub fn new() -> Self {
        let none = Code {
            hash: U256::ZERO,
            bytecode: Bytecode::new(),
            shape: Rc::default(),
            tier: Tier::default(),
        };
        Self {
            codes: vec![none],
            ids: U256Map::from_iter([(U256::ZERO, CodeId(0))]),
            hashes: HashMap::from_iter([(Bytes::new(), U256::ZERO)]),
            constructors: HashMap::default(),
            shapes: HashMap::default(),
            last_seen: Vec::new(),
            branches: 0,
            comparisons: 0,
            base: 1,
        }
    }

    /// Adds `bytes` and returns the value for a `Code` cell.
    pub fn add(&mut self, bytes: &[u8]) -> U256 {
        self.hashes.get(bytes).copied().unwrap_or_else(|| {
            let hash = keccak256(bytes).into();
            self.add_hashed(hash, bytes);
            hash
        })
    }

    pub fn constructor(&mut self, bytes: &Bytes) -> Bytecode {
        if self.constructors.len() == MAX_CONSTRUCTORS {
            self.constructors.clear();
        }
        let known = self.constructors.entry(bytes.clone());
        known.or_insert_with(|| Bytecode::new_legacy(bytes.clone())).clone()
    }

    pub fn add_hashed(&mut self, hash: U256, bytes: &[u8]) {
        if self.ids.contains_key(&hash) {
            return;
        }
        // A private copy keeps workers off each other's reference counts.
        let bytes = Bytes::copy_from_slice(bytes);
        let shape = self.shape(&bytes);
        self.hashes.insert(bytes.clone(), hash);
        let bytecode = Bytecode::new_raw_checked(bytes.clone())
            .unwrap_or_else(|_| Bytecode::new_legacy(bytes));
        self.ids.insert(hash, CodeId(self.codes.len() as u32));
        self.codes.push(Code { hash, bytecode, shape, tier: Tier::default() });
    }

    fn shape(&mut self, bytes: &[u8]) -> Rc<Shape> {
        let hash = shape_of(bytes);
        if let Some(shape) = self.shapes.get(&hash) {
            return shape.clone();
        }
        let sites = Sites::find(bytes);
        let (first_branch, first_comparison) = (self.branches, self.comparisons);
        let needed = (first_branch + sites.branches).max(first_comparison + sites.comparisons);
        if self.shapes.len() == MAX_SHAPES || needed as usize > MAX_SITES {
            return Rc::new(Shape { hash, ..Shape::default() });
        }
        self.branches += sites.branches;
        self.comparisons += sites.comparisons;
        let shape = Rc::new(Shape { hash, sites, first_branch, first_comparison });
        self.shapes.insert(hash, shape.clone());
        shape
    }

    /// The number of branches or of comparisons in all code, whichever is greater.
    #[inline]
    pub fn sites(&self) -> u32 {
        self.branches.max(self.comparisons)
    }

    /// The code that a `Code` cell names.
    pub fn find(&self, hash: &U256) -> CodeId {
        self.ids[hash]
    }

    /// [`Self::find`], without hashing when an account's code has not changed. Code from a fork
    /// is added when it is first needed, from `remote`.
    #[inline]
    pub fn find_for(
        &mut self,
        account: usize,
        hash: &U256,
        remote: impl FnOnce() -> Bytes,
    ) -> CodeId {
        if account >= self.last_seen.len() {
            self.last_seen.resize(account + 1, CodeId(0));
        }
        if self[self.last_seen[account]].hash != *hash {
            if !self.ids.contains_key(hash) {
                self.add_hashed(*hash, &remote());
            }
            self.last_seen[account] = self.find(hash);
        }
        self.last_seen[account]
    }

    pub fn freeze(&mut self) {
        self.base = self.codes.len();
    }

    /// The bytes of code added since `freeze`.
    pub fn growth(&self) -> usize {
        self.codes[self.base..].iter().map(|code| code.bytecode.len()).sum()
    }

    /// Drops the code added since `freeze`. Shapes stay, so that edges keep their numbers.
    pub fn compact(&mut self) {
        for code in self.codes.drain(self.base..) {
            self.ids.remove(&code.hash);
            self.hashes.remove(code.bytecode.original_byte_slice());
        }
        self.last_seen.clear();
    }
}

impl std::ops::Index<CodeId> for Codes {
    type Output = Code;

    #[inline]
    fn index(&self, id: CodeId) -> &Code {
        &self.codes[id.0 as usize]
    }
}

impl std::ops::IndexMut<CodeId> for Codes {
    #[inline]
    fn index_mut(&mut self, id: CodeId) -> &mut Code {
        &mut self.codes[id.0 as usize]
    }
}
