//! Builds a JSON value from parser events. It uses an explicit stack, so deep input cannot overflow
//! the call stack.

use std::collections::HashMap;

use granit_parser::{Event, ScalarStyle};
use serde_json::{Map, Value};

use super::Fill;
use super::scalar::Scalar;
use crate::limits::{MAPPING_BYTES, NODE_BYTES, Usage};
use crate::{Limits, Problem};

/// A finished node.
#[derive(Clone)]
struct Node {
    content: NodeValue,
    bytes: usize,
    depth: usize,
}

#[derive(Clone)]
enum NodeValue {
    Scalar(Scalar),
    /// A plain `<<`.
    Merge,
    Collection(Value),
}

enum Key {
    Name(String),
    Merge,
}

enum Partial {
    Sequence(Vec<Value>),
    Mapping(Map<String, Value>, Option<Key>),
}

/// A collection that has begun and not ended.
struct Open {
    partial: Partial,
    anchor: usize,
    bytes: usize,
    depth: usize,
}

pub struct Builder<'a> {
    limits: &'a Limits,
    stack: Vec<Open>,
    anchors: HashMap<usize, Node>,
    usage: &'a mut Usage,
    fill: Fill<'a>,
    root: Value,
    item_lines: Vec<usize>,
}

impl<'a> Builder<'a> {
    pub fn new(limits: &'a Limits, usage: &'a mut Usage, fill: Fill<'a>) -> Self {
        Self {
            limits,
            stack: Vec::new(),
            anchors: HashMap::new(),
            usage,
            fill,
            root: Value::Null,
            item_lines: Vec::new(),
        }
    }

    /// The document, and the line of each element of its `items`.
    pub fn finish(&mut self) -> (Value, Vec<usize>) {
        self.anchors.clear();
        (self.root.take(), std::mem::take(&mut self.item_lines))
    }

    pub fn push(&mut self, event: Event<'_>, line: usize) -> Result<(), Problem> {
        if event.is_node() && self.is_in_top_level_items() {
            self.item_lines.push(line);
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let mut bytes = NODE_BYTES + value.len();
                let plain = matches!(style, ScalarStyle::Plain { .. });
                let tag = tag.as_ref().map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
                let tag = tag.as_ref().map(|suffix| suffix.as_deref().unwrap_or("str"));
                let content = if value == "<<" && tag.map_or(plain, |tag| tag == "merge") {
                    NodeValue::Merge
                } else {
                    let mut scalar = Scalar::resolve(value, plain, tag)?;
                    if let Scalar::Text(text) = &mut scalar {
                        (self.fill)(text);
                        bytes = NODE_BYTES + text.len();
                    }
                    NodeValue::Scalar(scalar)
                };
                self.usage.parse(bytes, self.limits)?;
                self.add(Node { content, bytes, depth: 0 }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => self.expand(anchor_id),
            Event::SequenceStart { anchor_id, .. } => {
                self.open(Partial::Sequence(Vec::new()), anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.open(Partial::Mapping(Map::new(), None), anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close(),
            _ => Ok(()),
        }
    }

    fn is_in_top_level_items(&self) -> bool {
        matches!(
            &self.stack[..],
            [
                Open { partial: Partial::Mapping(_, Some(Key::Name(key))), .. },
                Open { partial: Partial::Sequence(_), .. },
            ] if key == "items"
        )
    }

    fn open(&mut self, partial: Partial, anchor: usize) -> Result<(), Problem> {
        self.check_depth(1)?;
        let more = if matches!(partial, Partial::Mapping(..)) { MAPPING_BYTES } else { NODE_BYTES };
        self.usage.parse(NODE_BYTES + more, self.limits)?;
        self.stack.push(Open { partial, anchor, bytes: NODE_BYTES, depth: 1 });
        Ok(())
    }

    fn close(&mut self) -> Result<(), Problem> {
        let Open { partial, anchor, bytes, depth } =
            self.stack.pop().ok_or_else(|| invalid("a list or a mapping ends without a start"))?;
        let value = match partial {
            Partial::Sequence(items) => Value::Array(items),
            Partial::Mapping(fields, _) => Value::Object(fields),
        };
        self.add(Node { content: NodeValue::Collection(value), bytes, depth }, anchor)
    }

    fn expand(&mut self, anchor: usize) -> Result<(), Problem> {
        let node = self.anchors.get(&anchor).ok_or_else(|| invalid("an anchor contains itself"))?;
        self.check_depth(node.depth)?;
        let node = copy(node, self.usage, self.limits)?;
        self.add(node, 0)
    }

    fn check_depth(&self, more: usize) -> Result<(), Problem> {
        if self.stack.len() + more > self.limits.depth {
            return Err(Problem::TooDeep(self.limits.depth));
        }
        Ok(())
    }

    /// Adds a finished node to its parent. The parser uses anchor 0 for "no anchor".
    fn add(&mut self, node: Node, anchor: usize) -> Result<(), Problem> {
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&node, self.usage, self.limits)?);
        }
        let Some(parent) = self.stack.last_mut() else {
            self.root = node.content.into_value()?;
            return Ok(());
        };
        parent.bytes += node.bytes;
        parent.depth = parent.depth.max(node.depth + 1);
        match &mut parent.partial {
            Partial::Sequence(items) => items.push(node.content.into_value()?),
            Partial::Mapping(fields, pending) => match pending.take() {
                None => *pending = Some(node.content.into_key()?),
                Some(Key::Name(name)) => drop(fields.insert(name, node.content.into_value()?)),
                Some(Key::Merge) => merge(fields, node.content.into_value()?)?,
            },
        }
        Ok(())
    }
}

impl NodeValue {
    fn into_value(self) -> Result<Value, Problem> {
        match self {
            Self::Scalar(scalar) => scalar.into_value(),
            Self::Merge => Ok("<<".into()),
            Self::Collection(value) => Ok(value),
        }
    }

    fn into_key(self) -> Result<Key, Problem> {
        match self {
            Self::Scalar(scalar) => scalar.into_key().map(Key::Name),
            Self::Merge => Ok(Key::Merge),
            Self::Collection(_) => {
                Err(invalid("a key must be a scalar; is this an unrendered {{ template }}?"))
            }
        }
    }
}

fn copy(node: &Node, usage: &mut Usage, limits: &Limits) -> Result<Node, Problem> {
    usage.copy(node.bytes, limits).map(|()| node.clone())
}

/// As in kubectl, and against the YAML specification, a merge overrides the keys before it.
/// Among the mappings of one merge, the first wins.
fn merge(into: &mut Map<String, Value>, value: Value) -> Result<(), Problem> {
    let sources = match value {
        Value::Array(sources) => sources,
        single => vec![single],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(fields) = source else {
            return Err(invalid("<< takes a mapping, or a sequence of mappings"));
        };
        into.extend(fields);
    }
    Ok(())
}

fn invalid(what: &str) -> Problem {
    Problem::Yaml(what.into())
}
