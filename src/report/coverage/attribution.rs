//! Decides which executed instructions ran for the source that the source map gives them.
//!
//! The optimizer merges equal blocks and keeps the source of only one. So a block that several
//! paths lead to, a *junction*, may run on behalf of another line. This module walks the executed
//! code. After a junction, it ignores the source map until the map names a place that can follow
//! the last trusted place.

use std::collections::{HashMap, HashSet};

use super::outline::SpanIndex;
use crate::bytecode::{Instruction, instructions, op};
use crate::chain::{BasicBlock, Hits};
use crate::compile::{Jump, SourceLocation};
use crate::locate::source_maps::{SourceMaps, ends_block, mentions, program, pushed_pc};

/// One instruction that has a source.
pub(super) struct MappedInstruction {
    pub location: SourceLocation,
    /// Whether the instruction does real work. Compilers place stack moves and jumps freely.
    pub substantial: bool,
    /// How often the instruction ran, or zero if it only ran on behalf of other source.
    pub hits: Hits,
    /// For a `JUMPI`: how often it fell through, and how often it jumped.
    pub sides: Option<[u64; 2]>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct WalkState {
    /// The last trusted instruction that has a source, as an index.
    origin: Option<usize>,
    /// Whether the walk has passed a junction, and the source map has not agreed with `origin`
    /// since.
    untrusted: bool,
    /// Whether the last junction was in a function that `origin` leads to. Control may then have
    /// passed to another function without a jump: into a modifier, or out of an inlined call.
    expected_junction: bool,
}

struct Walker<'a> {
    source_maps: &'a SourceMaps,
    map_id: usize,
    outlines: &'a [SpanIndex<'a>],
    code: Vec<Instruction<'a>>,
    /// By instruction.
    locations: Vec<Option<SourceLocation>>,
    /// By pc.
    hits: Vec<Hits>,
    sides: HashMap<usize, [u64; 2]>,
}

pub(super) fn map_instructions(
    source_maps: &SourceMaps,
    outlines: &[SpanIndex<'_>],
    map_id: usize,
    blocks: &[(BasicBlock, Hits)],
) -> Vec<MappedInstruction> {
    let (artifact, kind) = program(map_id);
    let bytes = &source_maps.code(map_id).bytes;
    let code: Vec<_> = instructions(bytes).collect();
    let mut located = source_maps.project().locations(artifact, kind).peekable();
    let locations =
        code.iter().map(|it| Some(located.next_if(|(pc, _)| *pc == it.pc)?.1)).collect();
    let (mut hits, mut sides) = (vec![Hits::default(); bytes.len()], HashMap::<_, [u64; 2]>::new());
    for &(BasicBlock { start, end, jumped }, count) in blocks {
        let ran = hits.iter_mut().take(end as usize + 1).skip(start as usize);
        ran.for_each(|hits| *hits += count);
        if let Some(jumped) = jumped {
            sides.entry(end as usize).or_default()[usize::from(jumped)] += count.total();
        }
    }
    let walker = Walker { source_maps, map_id, outlines, code, locations, hits, sides };
    let trusted = walker.walk();
    let all = walker.code.iter().zip(&walker.locations).zip(trusted);
    Vec::from_iter(all.filter_map(|((instruction, location), trusted)| {
        let Instruction { pc, opcode, .. } = *instruction;
        let location = location.clone().filter(|_| opcode != op::JUMPDEST)?;
        let sides = walker.sides.get(&pc).copied().filter(|_| trusted).unwrap_or_default();
        Some(MappedInstruction {
            substantial: is_substantial(opcode, &location),
            hits: if trusted { walker.hits[pc] } else { Hits::default() },
            sides: (opcode == op::JUMPI).then_some(sides),
            location,
        })
    }))
}

fn is_substantial(opcode: u8, location: &SourceLocation) -> bool {
    match opcode {
        op::JUMP => location.jump == Jump::In,
        op::POP | op::JUMPDEST | op::PUSH0..=op::SWAP16 => false,
        _ => true,
    }
}

impl Walker<'_> {
    /// For each instruction, whether it ran for its own source.
    fn walk(&self) -> Vec<bool> {
        let entries = self.source_maps.entries(self.map_id);
        // Also start at entries that no `PUSH` refers to: the constructor stored their pointers.
        let unnamed = entries.iter().filter(|(_, references)| **references == 0).map(|(pc, _)| *pc);
        let mut queue: Vec<_> = unnamed.chain([0]).map(|pc| (pc, WalkState::default())).collect();
        let (mut seen, mut trusted) = (HashSet::new(), vec![false; self.code.len()]);
        let mut cleared = HashSet::new();
        while let Some((start, mut state)) = queue.pop() {
            let Ok(first) = self.code.binary_search_by_key(&start, |it| it.pc) else { continue };
            for (index, &Instruction { pc, opcode, immediate }) in
                self.code.iter().enumerate().skip(first)
            {
                if self.hits[pc].total() == 0 {
                    break;
                }
                if opcode == op::JUMPDEST {
                    if self.source_maps.is_junction(self.map_id, pc) && state.origin.is_some() {
                        (state.untrusted, state.expected_junction) =
                            (true, self.is_expected(state, index));
                    }
                    if !seen.insert((pc, state)) {
                        break;
                    }
                } else if let Some(location) = &self.locations[index] {
                    state.untrusted = state.untrusted && !self.agrees(state, location);
                    if !state.untrusted {
                        // What follows a trusted instruction does not depend on the path to it.
                        if !cleared.insert(index) {
                            break;
                        }
                        trusted[index] = true;
                        state.expected_junction = false;
                        if self.outlines[location.source].function(&location.span).is_some() {
                            state.origin = Some(index);
                        }
                    }
                }
                let next = self.code.get(index + 1).filter(|next| next.opcode == op::JUMPI);
                if let Some(target) = pushed_pc(immediate).filter(|pc| entries.contains_key(pc))
                    && next.is_none_or(|jump| self.sides.get(&jump.pc).is_some_and(|it| it[1] > 0))
                {
                    queue.push((target, state));
                }
                let never_fell_through = || self.sides.get(&pc).is_none_or(|sides| sides[0] == 0);
                if ends_block(opcode) || (opcode == op::JUMPI && never_fell_through()) {
                    break;
                }
            }
        }
        trusted
    }

    fn origin(&self, state: WalkState) -> Option<&SourceLocation> {
        self.locations[state.origin?].as_ref()
    }

    fn function(&self, location: &SourceLocation) -> Option<(usize, usize)> {
        Some((location.source, self.outlines[location.source].function(&location.span)?))
    }

    /// Whether the junction at `index` is in the function of `origin`, or starts a function that
    /// `origin` calls.
    fn is_expected(&self, state: WalkState, index: usize) -> bool {
        let (Some(origin), Some(here)) = (self.origin(state), &self.locations[index]) else {
            return false;
        };
        let Some(function @ (source, number)) = self.function(here) else { return false };
        let begins = self.outlines[source].source.functions[number].span == here.span;
        self.function(origin) == Some(function) || (begins && self.calls(origin, function))
    }

    fn calls(&self, origin: &SourceLocation, (source, function): (usize, usize)) -> bool {
        let outline = &self.outlines[origin.source];
        let statement = outline.statement(&origin.span).map(|it| &outline.source.statements[it]);
        let site = &outline.source.text[statement.unwrap_or(&origin.span).clone()];
        let callee = &self.outlines[source];
        mentions(site, callee.bare_name(function)) || callee.is_called_implicitly(function)
    }

    /// Whether, in the source, control can pass from the last trusted instruction to `location`.
    fn agrees(&self, state: WalkState, location: &SourceLocation) -> bool {
        let Some(origin) = self.origin(state) else { return true };
        let (Some(from), Some(to)) = (self.function(origin), self.function(location)) else {
            return false;
        };
        let (left, entered) = (&self.outlines[from.0], &self.outlines[to.0]);
        if from == to {
            let span = &location.span;
            let is_specific = entered.statement(span).or(entered.branch(span)).is_some();
            return is_specific && entered.may_lead(&origin.span, span);
        }
        if state.expected_junction {
            return true;
        }
        // Returns need no rule: the walk queued the return address where the call pushed it.
        let scope = entered.guard(&location.span).unwrap_or(&entered.source.functions[to.1].span);
        let resumes_modifier = entered.text(to.1).starts_with("modifier")
            && mentions(&entered.source.text[scope.clone()], "_")
            && mentions(left.text(from.1), entered.bare_name(to.1));
        let is_modified = left.text(from.1).starts_with("modifier")
            && mentions(entered.text(to.1), left.bare_name(from.1));
        let enters =
            entered.is_at_start(to.1, &location.span) && (is_modified || self.calls(origin, to));
        resumes_modifier || enters
    }
}
