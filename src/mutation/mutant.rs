//! Mutants, the places where switches choose among them, and what became of them.

use std::ops::Range;

pub(super) type Span = Range<usize>;

/// A source file that is mutated, or that a switch has to be written into.
pub struct MutatedFile {
    /// The path from the project's folder.
    pub path: String,
    /// The path from the working folder.
    pub report_path: String,
    pub text: String,
}

/// One change to one source.
#[derive(Clone, Debug)]
pub struct Mutant {
    /// An index in the list of files.
    pub file: usize,
    pub operator: Operator,
    /// The bytes that are replaced.
    pub span: Span,
    pub(super) replacement: Vec<Piece>,
}

/// A kind of change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display(rename_all = "kebab-case")]
pub enum Operator {
    Arithmetic,
    Comparison,
    Boolean,
    DeleteStatement,
    DeleteRequire,
    DeleteModifier,
    ForceCondition,
    SwapArguments,
    Constant,
    Rounding,
}

/// A part of a replacement. A part of the source stays a span, since switches may lie within it.
#[derive(Clone, Debug)]
pub(super) enum Piece {
    Text(String),
    Source(Span),
}

/// What became of a mutant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Killed(Killer),
    Survived,
    /// No sequence ran the mutated code.
    Unreached,
    /// The mutant could not be compiled or run, for this reason.
    Invalid(String),
}

/// What failed with a mutant, and not without it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Killer {
    /// The index of the campaign.
    pub(super) plan: usize,
    /// A test, or a set-up.
    pub name: String,
}

/// A place where one switch chooses among mutants. Position `n` selects `mutants[n - 1]`.
pub(super) struct Site {
    pub file: usize,
    /// The function or modifier that holds the site.
    pub function: Option<Span>,
    pub host: Host,
    pub mutants: Vec<usize>,
}

/// The code that a switch is written around.
pub(super) enum Host {
    /// With its semicolon.
    Statement(Span),
    /// With the type that each variant is converted to, since literals may have none in common.
    Expression(Span, Option<String>),
    YulStatement(Span),
    /// `let names := value`.
    YulDeclaration {
        span: Span,
        names: Span,
        value: Span,
    },
    /// From the `if` to the end of its condition.
    YulCondition {
        span: Span,
        condition: Span,
    },
    /// The name in a modifier's invocation. A copy of the modifier that can be skipped takes its place.
    Modifier {
        name: Span,
        file: usize,
        parameters: Span,
        body: Span,
    },
    Constant(ConstantUses),
    /// No switch fits, so each mutant needs a build of its own.
    None,
    /// No test imports the file.
    Unbuilt,
}

/// A constant, which is switched wherever it is used.
pub(super) struct ConstantUses {
    pub name: String,
    pub type_name: String,
    /// For each mutant: a Solidity operator, its Yul name, and its right operand.
    pub changes: Vec<(&'static str, &'static str, u8)>,
    /// Each use's file and span, and whether it is in Yul.
    pub uses: Vec<(usize, Span, bool)>,
    /// For a public constant: its declaration, its value, and its `override` specifier.
    pub getter: Option<(Span, Span, Option<Span>)>,
}

impl From<&str> for Piece {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Piece {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&Span> for Piece {
    fn from(span: &Span) -> Self {
        Self::Source(span.clone())
    }
}

/// A list of [`Piece`]s, from texts and spans.
macro_rules! pieces {
    ($($piece:expr),* $(,)?) => { vec![$($crate::mutation::mutant::Piece::from($piece)),*] };
}
pub(super) use pieces;

impl Mutant {
    /// The text that takes the place of [`Self::span`] in `source`.
    pub fn replacement(&self, source: &str) -> String {
        String::from_iter(self.replacement.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Source(span) => &source[span.clone()],
        }))
    }

    /// The code of `around`, with this change.
    pub(super) fn applied(&self, around: &Span) -> Vec<Piece> {
        let [before, after] = [around.start..self.span.start, self.span.end..around.end];
        [pieces![&before], self.replacement.clone(), pieces![&after]].concat()
    }
}
