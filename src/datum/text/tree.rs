//! Prints an expression that is stored as a tree. A tree can be as deep as the server's stack
//! allowed, so this code uses an explicit stack instead of recursion.

use crate::base::finding::{Defect, defect};

enum TreePart<N> {
    Text(Vec<u8>),
    Node(N),
}

/// What one node prints as: texts and other nodes, in reading order.
pub struct NodeParts<N>(Vec<TreePart<N>>);

impl<N> NodeParts<N> {
    /// Adds a text that is printed as it is.
    pub fn text(&mut self, text: impl Into<Vec<u8>>) -> &mut Self {
        self.0.push(TreePart::Text(text.into()));
        self
    }

    /// Like [`Self::text`], but only if `is_needed`.
    pub fn text_if(&mut self, is_needed: bool, text: &str) -> &mut Self {
        if is_needed { self.text(text) } else { self }
    }

    /// Adds a node that is printed in its turn.
    pub fn node(&mut self, node: N) -> &mut Self {
        self.0.push(TreePart::Node(node));
        self
    }
}

/// Appends the text of the tree under `root`. `expand` gives the parts of one node. `stored_len` is the
/// length of the value: only damaged links can lead to more nodes or much more text than that.
pub fn print_tree<N>(
    root: N,
    stored_len: usize,
    out: &mut Vec<u8>,
    expand: impl Fn(N, &mut NodeParts<N>) -> Result<(), Defect>,
) -> Result<(), Defect> {
    // A numeric of a few bytes can print as 150 kB.
    let (mut nodes_left, mut bytes_left) = (stored_len, 8 * stored_len + (16 << 20));
    let mut stack = NodeParts(vec![TreePart::Node(root)]);
    while let Some(part) = stack.0.pop() {
        let node = match part {
            TreePart::Node(node) => node,
            TreePart::Text(text) => {
                out.extend(text);
                continue;
            }
        };
        let first = stack.0.len();
        expand(node, &mut stack)?;
        stack.0[first..].reverse();
        for part in &stack.0[first..] {
            match part {
                TreePart::Node(_) => nodes_left = nodes_left.saturating_sub(1),
                TreePart::Text(text) => bytes_left = bytes_left.saturating_sub(text.len()),
            }
        }
        if nodes_left == 0 || bytes_left == 0 {
            return Err(defect!(ValueInvalid, "the links between the value's parts form a loop"));
        }
    }
    Ok(())
}
