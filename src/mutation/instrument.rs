//! Writes mutants into the sources: many behind switches, or one alone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::listing::Listing;
use super::mutant::{ConstantUses, Host, Piece, Site, Span, pieces};
use crate::chain::Switches;

/// Whose fault an error of the compiler is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Blame {
    Mutant(usize),
    Site(usize),
    /// The sites of the function that holds this site.
    Function(usize),
}

/// An instrumented source.
#[derive(Default)]
pub(super) struct Instrumented {
    pub text: String,
    /// The spans of `text` that switches put there, each after those that it holds.
    blames: Vec<(Span, Blame)>,
}

/// What takes the place of a span of a source.
struct Edit {
    span: Span,
    /// Runs of pieces, some of them the code of one mutant.
    parts: Vec<(Option<usize>, Vec<Piece>)>,
    blame: Blame,
}

impl Instrumented {
    pub fn blame(&self, offset: usize) -> Option<Blame> {
        self.blames.iter().find(|it| it.0.contains(&offset)).map(|it| it.1)
    }

    /// Appends `range` of `source` with its `edits`, but for the `open` ones, which hold the range.
    fn append(&mut self, source: &str, range: &Span, edits: &[Edit], open: &mut Vec<usize>) {
        let mut at = range.start;
        let first = edits.partition_point(|it| it.span.start < range.start);
        for (index, edit) in
            edits.iter().enumerate().skip(first).take_while(|it| it.1.span.start < range.end)
        {
            if edit.span.start < at || edit.span.end > range.end || open.contains(&index) {
                continue;
            }
            self.text.push_str(&source[at..edit.span.start]);
            open.push(index);
            let start = self.text.len();
            for (mutant, pieces) in &edit.parts {
                let start = self.text.len();
                for piece in pieces {
                    match piece {
                        Piece::Text(text) => self.text.push_str(text),
                        Piece::Source(span) => self.append(source, span, edits, open),
                    }
                }
                self.blames.extend(mutant.map(|it| (start..self.text.len(), Blame::Mutant(it))));
            }
            self.blames.push((start..self.text.len(), edit.blame));
            open.pop();
            at = edit.span.end;
        }
        self.text.push_str(&source[at..range.end]);
    }
}

/// The source of a mutant's file, with that mutant and no switch.
pub(super) fn alone(listing: &Listing, mutant: usize) -> String {
    let mutant = &listing.mutants[mutant];
    let source = &listing.files[mutant.file].text;
    let mut replacement = mutant.replacement(source);
    // A deleted statement may be the whole body of an `if`.
    if replacement.is_empty() && source[mutant.span.clone()].ends_with(';') {
        replacement.push_str("{}");
    }
    [&source[..mutant.span.start], &replacement, &source[mutant.span.end..]].concat()
}

/// By file: the sources that hold the switches of the `chosen` mutants.
pub(super) fn switched(
    listing: &Listing,
    chosen: &BTreeSet<usize>,
) -> BTreeMap<usize, Instrumented> {
    let mut edits = BTreeMap::<_, Vec<_>>::new();
    for (number, site) in listing.sites.iter().enumerate() {
        let variants = (1..).zip(site.mutants.iter().copied()).filter(|it| chosen.contains(&it.1));
        let switch = Switch { listing, number, site, variants: variants.collect() };
        if !switch.variants.is_empty() {
            switch
                .edits()
                .into_iter()
                .for_each(|(file, edit)| edits.entry(file).or_default().push(edit));
        }
    }
    let files = edits.into_iter().map(|(file, mut edits)| {
        // A constant's switch lies within any other that has its span.
        let is_constant = |it: &Edit| matches!(it.blame, Blame::Site(site) if matches!(listing.sites[site].host, Host::Constant(_)));
        edits.sort_by_key(|it| (it.span.start, !it.span.is_empty(), Reverse(it.span.end), is_constant(it)));
        edits.dedup_by(|a, b| a.span == b.span && matches!((a.blame, b.blame), (Blame::Function(_), Blame::Function(_))));
        let (source, mut instrumented) = (&listing.files[file].text, Instrumented::default());
        instrumented.append(source, &(0..source.len()), &edits, &mut Vec::new());
        instrumented.text += &format!(
            "\nlibrary MedusaSwitch{file} {{ function at(uint256 medusa_offset) internal pure returns \
             (uint256 medusa_position) {{ assembly {{ medusa_position := calldataload(medusa_offset) }} }} }}\n"
        );
        (file, instrumented)
    });
    files.collect()
}

/// One site, and those of its mutants that are written, each with its position.
struct Switch<'a> {
    listing: &'a Listing,
    number: usize,
    site: &'a Site,
    variants: Vec<(usize, usize)>,
}

impl Switch<'_> {
    /// The Solidity expression for the switch's position, in `file`.
    fn read(&self, file: usize) -> String {
        format!("MedusaSwitch{file}.at({:#x})", Switches::offset(self.number))
    }

    fn read_in_yul(&self) -> String {
        format!("calldataload({:#x})", Switches::offset(self.number))
    }

    fn edit(&self, span: &Span, pieces: Vec<Piece>) -> Edit {
        Edit { span: span.clone(), parts: vec![(None, pieces)], blame: Blame::Site(self.number) }
    }

    /// Replaces `span` with the original `code` and each of its variants, between `start` and `end`.
    /// `arm` gives what goes before and after each, from its position, or from `None` for the last.
    fn choice(
        &self,
        span: &Span,
        code: &Span,
        [start, end]: [Vec<Piece>; 2],
        arm: impl Fn(Option<usize>) -> [Vec<Piece>; 2],
    ) -> Edit {
        let variants = self
            .variants
            .iter()
            .map(|&(at, it)| (at, Some(it), self.listing.mutants[it].applied(code)));
        let mut edit = self.edit(span, start);
        for (index, (position, mutant, code)) in
            [(0, None, pieces![code])].into_iter().chain(variants).enumerate()
        {
            let [before, after] = arm((index < self.variants.len()).then_some(position));
            edit.parts.extend([(None, before), (mutant, code), (None, after)]);
        }
        edit.parts.push((None, end));
        edit
    }

    /// A Yul `switch` after `start`, each of whose arms begins with `prefix`.
    fn yul_choice(
        &self,
        span: &Span,
        code: &Span,
        [mut start, prefix, end]: [Vec<Piece>; 3],
    ) -> Edit {
        start.push(format!(" switch {} ", self.read_in_yul()).into());
        self.choice(span, code, [start, end], |position| {
            let case = position.map_or("default { ".to_owned(), |it| format!("case {it} {{ "));
            [[pieces![case], prefix.clone()].concat(), pieces![" } "]]
        })
    }

    /// Each edit, with its file.
    fn edits(&self) -> Vec<(usize, Edit)> {
        let (number, site, read) = (self.number, self.site, self.read(self.site.file));
        let mut edits = Vec::new();
        let edit = match &site.host {
            Host::Statement(span) => {
                self.choice(span, span, [pieces!["{ "], pieces![" }"]], |position| match position {
                    Some(it) => [pieces![format!("if ({read} == {it}) {{ ")], pieces![" } else "]],
                    None => [pieces!["{ "], pieces![" }"]],
                })
            }
            Host::Expression(span, type_name) => {
                self.choice(span, span, [pieces!["("], pieces![")"]], |position| {
                    let open = format!("{}(", type_name.as_deref().unwrap_or_default());
                    match position {
                        Some(it) => [pieces![format!("{read} == {it} ? {open}")], pieces![") : "]],
                        None => [pieces![open], pieces![")"]],
                    }
                })
            }
            Host::YulStatement(span) => self.yul_choice(span, span, Default::default()),
            Host::YulDeclaration { span, names, value } => self.yul_choice(
                span,
                value,
                [pieces!["let ", names], pieces![names, " := "], Vec::new()],
            ),
            Host::YulCondition { span, condition } => {
                let name = &*format!("medusa_condition{number}");
                self.yul_choice(
                    span,
                    condition,
                    [pieces!["let ", name], pieces![name, " := "], pieces!["if ", name]],
                )
            }
            Host::Modifier { name, file, parameters, body } => {
                let (own, read) = (&*format!("medusa_modifier{number}"), self.read(*file));
                let copy = pieces![
                    " modifier ",
                    own,
                    parameters,
                    format!(" {{ if ({read} != 0) {{ _; }} else "),
                    body,
                    " }"
                ];
                edits.push((*file, self.edit(&(body.end..body.end), copy)));
                self.edit(name, pieces![own])
            }
            Host::Constant(constant) => return self.constant_edits(constant),
            Host::None | Host::Unbuilt => return edits,
        };
        let function = site
            .function
            .iter()
            .map(|it| Edit { blame: Blame::Function(number), ..self.edit(it, pieces![it]) });
        edits.extend(function.chain([edit]).map(|it| (site.file, it)));
        edits
    }

    /// A public constant gets another name, so that a function can take the place of its getter.
    fn constant_edits(&self, constant: &ConstantUses) -> Vec<(usize, Edit)> {
        let ConstantUses { name, type_name, changes, uses, getter } = constant;
        let suffix = if getter.is_some() { "_medusa" } else { "" };
        let changes =
            || self.variants.iter().map(|&(position, _)| (position, changes[position - 1]));
        let switched = |file: usize, value: &str| {
            let read = self.read(file);
            let arms = changes()
                .map(|(at, (sign, _, by))| format!("{read} == {at} ? {value} {sign} {by} : "));
            format!("({read} == 0 ? {value} : {}{value})", arms.format(""))
        };
        let switched_in_yul = |value: &str| {
            changes().fold(value.to_owned(), |sum, (at, (_, opcode, by))| {
                format!(
                    "add({sum}, mul(eq({}, {at}), sub({opcode}({value}, {by}), {value})))",
                    self.read_in_yul()
                )
            })
        };
        let mut edits = Vec::from_iter(uses.iter().map(|&(file, ref span, is_yul)| {
            let value = format!("{}{suffix}", &self.listing.files[file].text[span.clone()]);
            (
                file,
                self.edit(
                    span,
                    pieces![if is_yul { switched_in_yul(&value) } else { switched(file, &value) }],
                ),
            )
        }));
        if let Some((declaration, value, specifier)) = getter {
            let (file, renamed) = (self.site.file, format!("{name}{suffix}"));
            let specifier = specifier.clone().unwrap_or_default();
            let rest = format!(
                " returns ({type_name}) {{ return {}; }} {type_name} internal constant {renamed} = ",
                switched(file, &renamed)
            );
            let pieces =
                pieces![format!("function {name}() external pure "), &specifier, rest, value];
            edits.push((file, self.edit(declaration, pieces)));
        }
        edits
    }
}
