//! A parsed payload as a flat list of nodes, each followed by its descendants.

use std::cell::Cell;

use super::batch::{Batch, Span, Value};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeKind {
    Leaf(Value),
    Object,
    List,
}

/// What a mapping has made of a leaf.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    Unread,
    /// The value of the reading with this index, and nothing else.
    Value(u32),
    /// A time that can be used, and nothing else.
    Time,
    /// With another leaf here, the readings may be others.
    Deciding,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub key: Span,
    pub kind: NodeKind,
    /// The index after its last descendant.
    end: u32,
    /// Where a JSON leaf is written, in the batch's text.
    pub text: Span,
    pub used_as: Cell<Use>,
}

#[derive(Debug, Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    /// A bit for each length that a key has. Most searches for an absent key end here.
    key_lengths: u64,
}

#[cold]
pub fn too_many() -> String {
    format!("it has more than {} values", limits::MESSAGE_VALUES)
}

pub fn length_bit(length: usize) -> u64 {
    1 << (length % 64)
}

impl Tree {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.key_lengths = 0;
    }

    #[inline(always)]
    pub fn push(&mut self, key: Span, kind: NodeKind) -> Result<usize, String> {
        let index = self.nodes.len();
        if index >= limits::MESSAGE_VALUES {
            return Err(too_many());
        }
        self.key_lengths |= length_bit(key.len());
        self.nodes.push(Node {
            key,
            kind,
            end: index as u32 + 1,
            text: Span::default(),
            used_as: Use::Unread.into(),
        });
        Ok(index)
    }

    /// Makes everything pushed since `parent` its descendants.
    pub fn close(&mut self, parent: usize) {
        self.nodes[parent].end = self.nodes.len() as u32;
    }

    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> + '_ {
        let (mut next, end) = (parent + 1, self.nodes[parent].end as usize);
        std::iter::from_fn(move || {
            let child = (next < end).then_some(next)?;
            next = self.nodes[child].end as usize;
            Some(child)
        })
    }

    pub fn is_named(&self, batch: &Batch, node: usize, name: &str) -> bool {
        let key = self.nodes[node].key;
        key.len() == name.len() && batch.bytes(key).eq_ignore_ascii_case(name.as_bytes())
    }

    pub fn member(&self, batch: &Batch, parent: usize, name: &str) -> Option<usize> {
        if self.key_lengths & length_bit(name.len()) == 0 {
            return None;
        }
        self.children(parent).find(|&child| self.is_named(batch, child, name))
    }

    /// A leaf that anything may depend on.
    pub fn leaf(&self, node: usize) -> Option<Value> {
        self.note(node, Use::Deciding);
        self.peek(node)
    }

    #[inline(always)]
    pub fn note(&self, node: usize, used_as: Use) {
        let joined = |before| {
            if before == Use::Unread || before == used_as { used_as } else { Use::Deciding }
        };
        self.nodes[node].used_as.update(joined);
    }

    /// The caller must [`Self::note`] what it makes of a leaf.
    pub fn peek(&self, node: usize) -> Option<Value> {
        match self.nodes[node].kind {
            NodeKind::Leaf(value) => Some(value),
            NodeKind::Object | NodeKind::List => None,
        }
    }
}
