//! `[a, b]` and `{a: b}`, and with them JSON.

use super::{LONGEST_KEY, Reader};
use crate::doc::{Entry, Node};
use crate::yaml::resolve_plain;

impl Reader<'_> {
    pub(super) fn flow(&mut self, parent: isize) -> Option<Node> {
        let origin = self.source.at(self.at);
        match self.byte(self.at) {
            b'"' | b'\'' => Some(Node::string(self.quoted(Some(parent))?, origin)),
            b'[' => self.nested(|reader| {
                let first = reader.items.len();
                reader.flow_children(parent, b']', |reader| {
                    reader.flow(parent).map(|item| reader.items.push(item))
                })?;
                Some(Node::seq(reader.items.split_off(first), origin))
            }),
            b'{' => self.nested(|reader| {
                let first = reader.entries.len();
                reader.flow_children(parent, b'}', |reader| reader.flow_entry(parent))?;
                Some(Node::map(reader.take_entries(first)?, origin))
            }),
            _ => Some(Node::new(resolve_plain(self.plain_in_flow()?)?, origin)),
        }
    }

    fn flow_children(
        &mut self,
        parent: isize,
        close: u8,
        mut child: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        loop {
            self.at += 1;
            self.flow_gap(parent)?;
            if self.byte(self.at) != close {
                self.count_value()?;
                child(self)?;
                self.flow_gap(parent)?;
            }
            match self.byte(self.at) {
                b',' => {}
                other if other == close => break,
                _ => return None,
            }
        }
        self.at += 1;
        Some(())
    }

    fn flow_entry(&mut self, parent: isize) -> Option<()> {
        let key_origin = self.source.at(self.at);
        let key = match self.byte(self.at) {
            b'"' | b'\'' => self.quoted(None)?,
            _ => self.plain_in_flow()?.into(),
        };
        (self.byte(self.at) == b':' && self.at - (key_origin.offset as usize) < LONGEST_KEY)
            .then_some(())?;
        self.at += 1;
        self.flow_gap(parent)?;
        let node = self.flow(parent)?;
        self.entries.push(Entry {
            key,
            key_origin,
            node,
        });
        Some(())
    }

    fn flow_gap(&mut self, parent: isize) -> Option<()> {
        self.at = self.after_spaces(self.at);
        (self.finish_line().is_none() || self.column > parent).then_some(())
    }
}
