//! The runtime code that a chain has seen, analysed and addressed by hash.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use alloy_primitives::map::{Entry, HashMap, U256Map};
use alloy_primitives::{Address, Bytes, Selector, U256, keccak256};
use itertools::Itertools;
use revm::bytecode::Bytecode;

use super::store::{AccountId, CellKind, CellStore};
use super::tx::TxState;
use crate::bytecode::{instructions, op};
use crate::chain::observers::IdRegistry;
use crate::chain::observers::probes::{ProbeMap, shape_of};
use crate::chain::outcome::Site;
use crate::compile::{CodeKind, Project, StorageLayout};

/// An account with this code answers as its transaction's script says. The code itself never runs.
pub const ATTACKER_CODE: &[u8] = b"\0medusa attacker";

/// The most pieces of init code that stay analysed, and the size of each.
const MAX_CONSTRUCTORS: usize = 64;
const MAX_CONSTRUCTOR_BYTES: usize = 256 << 10;

/// A chain copies code that it has run this often, to keep off the other chains' reference count.
const FRAMES_BEFORE_COPY: u32 = 1000;

/// The address of each library that `Chain::link_library` was given, by the library's number.
pub type Libraries = BTreeMap<usize, Address>;

/// Supplies the code for `getCode`, `getDeployedCode` and `deployCode`, and tells the project's own
/// contracts from generated code.
pub trait CodeSource: std::fmt::Debug + Send + Sync {
    /// The linked code of `Name`, `File.sol` or `File.sol:Name`, which a `:version` may follow.
    fn code(&self, name: &str, kind: CodeKind, libraries: &Libraries) -> anyhow::Result<Bytes>;

    /// The artifacts and sources, if the code was compiled.
    fn project(&self) -> Option<&Project> {
        None
    }

    /// The unlinked runtime code of the compiled contract of which `deployed` seems an instance.
    fn runtime_code_like<'a>(&'a self, deployed: &'a [u8]) -> Option<&'a [u8]>;

    /// The `path:Name` of that contract, and its storage layout if the build has one.
    fn contract_like(&self, _deployed: &[u8]) -> Option<(String, Option<Arc<StorageLayout>>)> {
        None
    }

    /// The signature with this selector in the project's own interface for the cheatcodes.
    fn declared_cheatcode(&self, _selector: Selector) -> Option<&str> {
        None
    }
}

/// An index in the [`CodeTable`]. The default stands for no code, and for init code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CodeId(pub u32);

impl CodeId {
    /// [`ATTACKER_CODE`].
    pub const ATTACKER: Self = Self(1);

    /// Whether a call to this code runs any instruction.
    #[inline]
    pub fn is_executed(self) -> bool {
        self.0 > Self::ATTACKER.0
    }
}

/// Where the edges and comparisons of some code are counted. Codes that differ only in immutables,
/// linked addresses or trailing data share one shape.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shape {
    pub hash: u64,
    pub probes: ProbeMap,
    pub first_branch: u32,
    pub first_comparison: u32,
}

/// A piece of code with what is known of it, which images and snapshots pass from chain to chain.
#[derive(Debug, Default)]
pub(crate) struct AnalysedCode {
    hash: U256,
    pub bytecode: Bytecode,
    shape: OnceLock<u64>,
    probes: OnceLock<FoundProbes>,
}

#[derive(Debug)]
struct FoundProbes {
    /// The shape whose ids the code takes.
    owner: u64,
    /// The code is not of the project's build.
    is_foreign: bool,
    map: ProbeMap,
}

impl AnalysedCode {
    fn probes(&self, shape: u64, build: Option<&dyn CodeSource>) -> &FoundProbes {
        let bytes = self.bytecode.original_byte_slice();
        // Vyper appends immutables, which must not give each instance probes of its own.
        let compiled = || {
            let compiled = build?.runtime_code_like(bytes)?;
            let (own, start) = (shape_of(compiled), bytes.get(..compiled.len())?);
            let of_start = if start.len() == bytes.len() { shape } else { shape_of(start) };
            (of_start == own).then_some((own, compiled, false))
        };
        self.probes.get_or_init(|| {
            let (owner, code, is_foreign) = compiled().unwrap_or((shape, bytes, true));
            FoundProbes { owner, is_foreign, map: ProbeMap::find(code) }
        })
    }
}

fn analyse(bytes: &[u8]) -> Bytecode {
    let bytes = Bytes::copy_from_slice(bytes);
    Bytecode::new_raw_checked(bytes.clone()).unwrap_or_else(|_| Bytecode::new_legacy(bytes))
}

#[derive(Default)]
pub(crate) struct Code {
    /// The code's hash, as the `Code` cells hold it.
    pub hash: U256,
    pub bytecode: Bytecode,
    /// Empty until the code first runs, so that code that only holds data is never analysed.
    pub shape: Rc<Shape>,
    /// The frames that have run the code, counted until it is copied.
    frames: u32,
    pub analysed: Arc<AnalysedCode>,
}

#[derive(Default)]
pub(crate) struct CodeTable {
    codes: Vec<Code>,
    ids: U256Map<CodeId>,
    /// Each code's Keccak hash, since a map lookup is far quicker than hashing the code again.
    hashes: HashMap<Bytes, U256>,
    /// Init code that ran lately, analysed.
    constructors: HashMap<Bytes, Bytecode>,
    /// The shapes that have probes.
    shapes: HashMap<u64, Rc<Shape>>,
    registry: Arc<IdRegistry>,
    /// By account id: the code that the account had when it was last looked up.
    last_seen: Vec<CodeId>,
    /// A bound on the ids of the branches and comparisons in the code that has run.
    pub id_bound: u32,
    base: usize,
}

impl CodeTable {
    pub fn new() -> Self {
        let mut table = Self {
            codes: vec![Code { frames: u32::MAX, ..Code::default() }],
            ids: U256Map::from_iter([(U256::ZERO, CodeId(0))]),
            hashes: HashMap::from_iter([(Bytes::new(), U256::ZERO)]),
            ..Self::default()
        };
        table.add(ATTACKER_CODE);
        table.freeze();
        table
    }

    /// Adds `bytes`, and returns their hash.
    pub fn add(&mut self, bytes: &[u8]) -> U256 {
        self.hashes.get(bytes).copied().unwrap_or_else(|| {
            let hash = keccak256(bytes).into();
            self.add_hashed(hash, bytes);
            hash
        })
    }

    pub fn constructor(&mut self, bytes: &Bytes) -> Bytecode {
        if bytes.len() > MAX_CONSTRUCTOR_BYTES {
            return Bytecode::new_legacy(bytes.clone());
        }
        if self.constructors.len() == MAX_CONSTRUCTORS {
            self.constructors.clear();
        }
        let known = self.constructors.entry(bytes.clone());
        known.or_insert_with(|| Bytecode::new_legacy(bytes.clone())).clone()
    }

    fn add_hashed(&mut self, hash: U256, bytes: &[u8]) {
        if !self.ids.contains_key(&hash) {
            let code = AnalysedCode { hash, bytecode: analyse(bytes), ..AnalysedCode::default() };
            self.add_analysed(&code.into());
        }
    }

    pub fn add_analysed(&mut self, code: &Arc<AnalysedCode>) {
        let Entry::Vacant(id) = self.ids.entry(code.hash) else { return };
        id.insert(CodeId(self.codes.len() as u32));
        self.hashes.insert(code.bytecode.original_bytes(), code.hash);
        let (bytecode, shape) = (code.bytecode.clone(), self.codes[0].shape.clone());
        self.codes.push(Code {
            hash: code.hash,
            bytecode,
            shape,
            frames: 0,
            analysed: code.clone(),
        });
    }

    /// The bytecode for a frame that is about to run, which gets its shape the first time.
    #[inline]
    pub fn prepare(&mut self, id: CodeId, build: Option<&dyn CodeSource>) -> Bytecode {
        if self[id].frames <= FRAMES_BEFORE_COPY {
            self.count_frame(id, build);
        }
        self[id].bytecode.clone()
    }

    #[cold]
    fn count_frame(&mut self, id: CodeId, build: Option<&dyn CodeSource>) {
        let shape = (self[id].frames == 0).then(|| self.shape(&self[id].analysed.clone(), build));
        let code = &mut self.codes[id.0 as usize];
        if let Some(shape) = shape {
            code.shape = shape;
        } else if code.frames == FRAMES_BEFORE_COPY {
            code.bytecode = analyse(code.bytecode.original_byte_slice());
        }
        code.frames += 1;
    }

    fn shape(&mut self, code: &AnalysedCode, build: Option<&dyn CodeSource>) -> Rc<Shape> {
        let hash = *code.shape.get_or_init(|| shape_of(code.bytecode.original_byte_slice()));
        if let Some(shape) = self.shapes.get(&hash) {
            return shape.clone();
        }
        Rc::new(Shape { hash, ..self.add_shape(code.probes(hash, build)).unwrap_or_default() })
    }

    /// The shape that has `found` probes, unless that is foreign and gets none.
    fn add_shape(&mut self, found: &FoundProbes) -> Option<Shape> {
        let &FoundProbes { owner: hash, is_foreign, map: ref probes } = found;
        if let Some(shape) = self.shapes.get(&hash) {
            return Some(Shape::clone(shape));
        }
        if is_foreign && probes.branches.max(probes.comparisons) == 0 {
            return None;
        }
        let (first_branch, first_comparison) = self.registry.assign(hash, probes, is_foreign)?;
        self.id_bound = self.id_bound.max(first_branch + probes.branches);
        self.id_bound = self.id_bound.max(first_comparison + probes.comparisons);
        let shape = Shape { hash, probes: probes.clone(), first_branch, first_comparison };
        self.shapes.insert(hash, Rc::new(shape.clone()));
        Some(shape)
    }

    /// Takes ids from `registry`. No code may have run yet.
    pub fn share_ids(&mut self, registry: Arc<IdRegistry>) {
        assert!(self.shapes.is_empty(), "some code already has ids");
        self.registry = registry;
    }

    /// The hash of the shape that has this edge, and the edge's number within that shape.
    pub fn edge_name(&self, edge: u32) -> (u64, u32) {
        let mut names = self.shapes.values().filter_map(|shape| {
            let number = edge.checked_sub(2 * shape.first_branch)?;
            (number < 2 * shape.probes.branches).then_some((shape.hash, number))
        });
        names.next().expect("only shapes have edges")
    }

    pub fn comparison_sites(&self) -> Vec<(u32, Site)> {
        let probed = self.codes.iter().filter(|it| it.shape.probes.is_probed());
        let sites =
            probed.unique_by(|it| it.shape.hash).flat_map(|Code { bytecode, shape, .. }| {
                let others = instructions(bytecode.original_byte_slice())
                    .filter(|it| it.opcode != op::JUMPI);
                others.filter_map(|it| {
                    let id = shape.first_comparison + shape.probes.at(it.pc)?;
                    Some((id, Site { code: shape.hash, pc: it.pc as u32 }))
                })
            });
        sites.collect()
    }

    /// The code that a `Code` cell names.
    pub fn find(&self, hash: &U256) -> CodeId {
        self.ids[hash]
    }

    /// [`Self::find`] for an account's code hash, with no map lookup if the code is unchanged. Code
    /// from a fork is added here, when it is first needed.
    #[inline]
    pub fn find_for(&mut self, store: &CellStore, account: AccountId, hash: &U256) -> CodeId {
        let index = account.0 as usize;
        if index >= self.last_seen.len() {
            self.last_seen.resize(index + 1, CodeId(0));
        }
        if self[self.last_seen[index]].hash != *hash {
            if !self.ids.contains_key(hash) {
                self.add_hashed(*hash, &store.remote_code(account));
            }
            self.last_seen[index] = self.find(hash);
        }
        self.last_seen[index]
    }

    /// Reads an account's code, which makes the account warm.
    #[inline]
    pub fn code_of(&mut self, store: &mut CellStore, account: AccountId) -> CodeId {
        let hash = store.read_field(account, CellKind::Code);
        self.find_for(store, account, &hash)
    }

    pub fn set_code(
        &mut self,
        store: &mut CellStore,
        tx: &mut TxState,
        of: AccountId,
        code: &[u8],
    ) {
        tx.add_effects(code.len() / 32);
        store.write_field(of, CellKind::Code, self.add(code));
    }

    pub fn freeze(&mut self) {
        self.base = self.codes.len();
    }

    /// The bytes of code added since `freeze`.
    pub fn growth(&self) -> usize {
        self.codes[self.base..].iter().map(|code| code.bytecode.len()).sum()
    }

    pub fn count(&self) -> usize {
        self.codes.len()
    }

    /// Drops the code added since `freeze`.
    pub fn compact(&mut self) {
        self.truncate(self.base);
    }

    /// Keeps the first `count` codes. Shapes stay, so that edges keep their numbers.
    pub fn truncate(&mut self, count: usize) {
        for code in self.codes.drain(count..) {
            self.ids.remove(&code.hash);
            self.hashes.remove(code.bytecode.original_byte_slice());
        }
        self.last_seen.clear();
    }
}

impl std::ops::Index<CodeId> for CodeTable {
    type Output = Code;

    #[inline]
    fn index(&self, id: CodeId) -> &Code {
        &self.codes[id.0 as usize]
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::hex;

    use super::*;
    use crate::chain::observers::ids::MAX_FOREIGN_SHAPES;

    /// ERC-1167's proxy, which has one branch.
    const CLONE: &[u8] = &hex!(
        "363d3d373d3d3d363d73 bebebebebebebebebebebebebebebebebebebebe 5af43d82803e903d91602b57fd5bf3"
    );
    /// A branch to a computed target, after which any byte could be code.
    const COMPILED: &[u8] = &hex!("36 5f35 57 00");

    #[derive(Debug)]
    struct FixedCode;

    impl CodeSource for FixedCode {
        fn code(&self, _: &str, _: CodeKind, _: &Libraries) -> anyhow::Result<Bytes> {
            anyhow::bail!("no cheatcode runs here")
        }

        fn runtime_code_like<'a>(&'a self, deployed: &'a [u8]) -> Option<&'a [u8]> {
            (deployed[0] == COMPILED[0]).then_some(COMPILED)
        }
    }

    fn run(codes: &mut CodeTable, parts: &[&[u8]]) -> Rc<Shape> {
        let hash = codes.add(&parts.concat());
        let id = codes.find(&hash);
        codes.prepare(id, Some(&FixedCode));
        codes[id].shape.clone()
    }

    /// Bytes that would be a branch and a comparison if they ran.
    fn data(number: u16) -> Vec<u8> {
        [&hex!("5b 61")[..], &number.to_be_bytes(), &hex!("36 14 5f 57")].concat()
    }

    #[test]
    fn data_takes_no_probes() {
        let mut codes = CodeTable::new();
        for data in (0..3000).map(data) {
            codes.add(&data);
            assert!(!run(&mut codes, &[&[0], &data]).probes.is_probed());
            let returns_data = [&hex!("67")[..], &data, &hex!("5f52 6020 5f f3")];
            assert!(!run(&mut codes, &returns_data).probes.is_probed());
            assert_eq!(run(&mut codes, &[CLONE, &data]).hash, shape_of(CLONE));
        }
        assert_eq!((codes.shapes.len(), codes.id_bound), (1, 1));
    }

    #[test]
    fn generated_code_cannot_take_the_probes_of_the_build() {
        let mut codes = CodeTable::new();
        let probed = (0..3000).filter(|&it| run(&mut codes, &[&data(it)]).probes.is_probed());
        assert_eq!(probed.count(), MAX_FOREIGN_SHAPES);
        // `runtime_code_like` matches this code, but its instructions are not the compiled ones.
        assert!(!run(&mut codes, &[&hex!("36 5f 57 00 00")]).probes.is_probed());
        for immutables in (0..10).map(data) {
            let shape = run(&mut codes, &[COMPILED, &immutables]);
            assert_eq!(shape.first_branch as usize, MAX_FOREIGN_SHAPES);
            assert_eq!(shape.probes.at(3), Some(0));
        }
    }
}
