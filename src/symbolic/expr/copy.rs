//! Copies part of a graph, with some inputs made constant or replaced. The copy is simplified again.

use alloy_primitives::map::HashMap;
use itertools::Itertools;

use super::{Expr, ExprId, Exprs, Field, Packed};

pub struct Copier<'a> {
    from: &'a Exprs,
    /// The inputs that stay inputs, as a set like [`Node::inputs`](super::Node::inputs).
    free: u128,
    pub exprs: Exprs,
    /// By original.
    pub copies: HashMap<ExprId, ExprId>,
}

impl<'a> Copier<'a> {
    pub fn new(from: &'a Exprs, free: u128) -> Self {
        Self { from, free, exprs: Exprs::default(), copies: HashMap::default() }
    }

    /// The copy of a node that has been copied or has no free input.
    pub fn get(&mut self, id: ExprId) -> ExprId {
        self.copies.get(&id).copied().unwrap_or_else(|| self.exprs.constant(self.from[id]))
    }

    /// Copies `roots` and the nodes below them that have no copy yet.
    pub fn copy(&mut self, roots: impl IntoIterator<Item = ExprId>) {
        for id in self.from.cone(roots, self.free) {
            if self.copies.contains_key(&id) {
                continue;
            }
            let expr = &self.from.node(id).expr;
            let operands = expr.operands().into_iter().map(|it| self.get(it)).collect_vec();
            let exprs = &mut self.exprs;
            let copy = match *expr {
                Expr::Const(value) => exprs.constant(value),
                Expr::Input(index) => exprs.input(self.from.inputs[index].1.clone(), self.from[id]),
                Expr::Binary(op, ..) => exprs.binary(op, operands[0], operands[1]),
                Expr::Modular(op, ..) => exprs.modular(op, operands[0], operands[1], operands[2]),
                Expr::SignExtend(_, bits) => exprs.sign_extend(operands[0], bits),
                Expr::Packed(Packed { constant, ref fields }) => {
                    let fields =
                        fields.iter().zip(operands).map(|(&it, source)| Field { source, ..it });
                    exprs.pack(Packed { constant, fields: fields.collect() })
                }
            };
            self.copies.insert(id, copy);
        }
    }
}
