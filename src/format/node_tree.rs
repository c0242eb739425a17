//! The text of a `pg_node_tree`, in which the catalogs keep expressions: `{TAG :field value …}`.

use std::iter::Peekable;

/// A tree that is deeper is not one of the simple expressions that pgstrata looks for.
const MAX_DEPTH: usize = 64;

/// A value in a node tree.
#[derive(Debug, PartialEq, Eq)]
pub enum TreeValue<'a> {
    /// A number, a name, or `<>` for nothing.
    Word(&'a str),
    /// A node's tag, and its fields with their names.
    Node(&'a str, Vec<(&'a str, TreeValue<'a>)>),
    List(Vec<TreeValue<'a>>),
    /// The bytes of a constant.
    Datum(Vec<u8>),
}

impl<'a> TreeValue<'a> {
    /// `None` if the text is malformed, or holds a kind of node whose fields have several words.
    pub fn parse(text: &'a str) -> Option<Self> {
        let tokens = &mut tokens(text).peekable();
        read_value(tokens, 0).filter(|_| tokens.next().is_none())
    }

    /// A node's tag. It is empty for any other value.
    pub fn tag(&self) -> &'a str {
        if let Self::Node(tag, _) = self { tag } else { "" }
    }

    /// The value of a node's field.
    pub fn field(&self, name: &str) -> Option<&Self> {
        let Self::Node(_, fields) = self else { return None };
        fields.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// The value of a node's field, if that is a word of type `T`.
    pub fn word<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        if let Self::Word(word) = self.field(name)? { word.parse().ok() } else { None }
    }

    /// The members of a list. There are none in any other value, because an empty list is `<>`.
    pub fn members(&self) -> &[Self] {
        if let Self::List(members) = self { members } else { &[] }
    }
}

/// A bracket is a token of its own, unless a backslash comes before it.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(' ');
        let mut is_escaped = false;
        let ends_word = |c: char| {
            let was_escaped = std::mem::replace(&mut is_escaped, false);
            is_escaped = c == '\\' && !was_escaped;
            !was_escaped && " (){}".contains(c)
        };
        let token;
        (token, rest) = rest.split_at_checked(rest.find(ends_word).unwrap_or(rest.len()).max(1))?;
        Some(token)
    })
}

fn read_value<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    depth: usize,
) -> Option<TreeValue<'a>> {
    Some(match tokens.next().filter(|_| depth < MAX_DEPTH)? {
        "{" => {
            let (tag, mut fields) = (tokens.next()?, Vec::new());
            while tokens.next_if_eq(&"}").is_none() {
                fields.push((tokens.next()?.strip_prefix(':')?, read_value(tokens, depth + 1)?));
            }
            TreeValue::Node(tag, fields)
        }
        "(" => {
            let mut members = Vec::new();
            while tokens.next_if_eq(&")").is_none() {
                members.push(read_value(tokens, depth + 1)?);
            }
            TreeValue::List(members)
        }
        // A datum's length comes before its bytes, which are signed on most platforms.
        _ if tokens.next_if_eq(&"[").is_some() => {
            let bytes = tokens.by_ref().take_while(|&token| token != "]");
            TreeValue::Datum(
                bytes.map(|byte| Some(byte.parse::<i16>().ok()? as u8)).collect::<Option<_>>()?,
            )
        }
        word => TreeValue::Word(word),
    })
}

#[test]
fn nodes_lists_and_datums_are_told_apart() {
    let tree =
        TreeValue::parse(r"{F :name a\ \(b :args ({C :v 2 [ 1 -2 ]} {C :v <>}) :n -1}").unwrap();
    assert_eq!(
        (tree.tag(), tree.word("n"), tree.word("name")),
        ("F", Some(-1), Some(r"a\ \(b".to_owned()))
    );
    let values: Vec<_> =
        tree.field("args").unwrap().members().iter().flat_map(|one| one.field("v")).collect();
    assert_eq!(values, [&TreeValue::Datum(vec![1, 254]), &TreeValue::Word("<>")]);
    for malformed in ["", "{F :a", "{F a}", "(1", "1 2", &"(".repeat(100_000)] {
        assert_eq!(TreeValue::parse(malformed), None);
    }
}
