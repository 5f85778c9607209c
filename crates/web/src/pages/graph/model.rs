//! Which nodes and edges the graph has.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use freshet_ops::ComponentName;
use freshet_ops::overview::{Relation, Scope, State, Summary, set_name};

/// A set with more members is one node. Its own page has the members.
const MAX_SEPARATE_MEMBERS: usize = 8;

/// A name, and the kind of something that is no Component.
type Key<'a> = (&'a ComponentName, Option<&'a str>);

/// Nodes that are all connected.
pub struct Graph<'a> {
    pub nodes: Vec<Node<'a>>,
    /// Each from the node that goes first, as indexes of `nodes`.
    pub edges: Vec<(usize, usize, Relation)>,
}

pub struct Node<'a> {
    pub name: &'a ComponentName,
    /// The kind of a dependency that is no Component.
    pub kind: Option<&'a str>,
    /// `None` for such a dependency, and for a Component that is absent or that the user may not see.
    pub summary: Option<&'a Summary>,
    /// Whether the user may not list the Components of its namespace.
    pub is_hidden: bool,
    /// How many members a set stands for.
    pub members: usize,
}

impl Node<'_> {
    pub fn own_name(&self) -> &str {
        self.summary.map_or(&self.name.name, Summary::own_name)
    }

    pub fn title(&self) -> String {
        let kind = self.kind.or((self.members > 0).then_some("ComponentSet"));
        let kind = kind.map(|kind| format!("{kind} ")).unwrap_or_default();
        format!("{kind}{}/{}", self.name.namespace, self.own_name())
    }
}

impl<'a> Graph<'a> {
    /// The graphs of the edges that have a matching end. Those that need attention come first.
    pub fn connected(
        all: &'a [Arc<Summary>],
        scope: &Scope,
        matches: impl Fn(&Summary) -> bool,
    ) -> Vec<Self> {
        let known: HashMap<_, &Summary> = all.iter().map(|it| (&it.name, &**it)).collect();
        let set_of = |member: &Summary| {
            let set = member.component()?.report.set.as_ref()?;
            Some(&known.get(&set_name(&member.name.namespace, set))?.name)
        };
        let mut sizes = HashMap::<_, usize>::new();
        for set in all.iter().filter_map(|it| set_of(it)) {
            *sizes.entry(set).or_default() += 1;
        }
        let find = |(name, kind): Key<'a>| known.get(name).copied().filter(|_| kind.is_none());
        let drawn_as = |key: Key<'a>| {
            let set = find(key).and_then(set_of).filter(|set| sizes[set] > MAX_SEPARATE_MEMBERS);
            set.map_or(key, |set| (set, None))
        };

        let mut edges = BTreeSet::new();
        for summary in all {
            for upstream in summary.component().iter().flat_map(|it| &it.upstream) {
                let (from, to) =
                    ((&upstream.name, upstream.kind.as_deref()), (&summary.name, None));
                if matches(summary) || find(from).is_some_and(&matches) {
                    edges.insert((drawn_as(from), drawn_as(to), upstream.relation));
                }
            }
        }
        let node = |key @ (name, kind): Key<'a>| Node {
            name,
            kind,
            summary: find(key),
            is_hidden: !scope.has(&name.namespace),
            members: sizes.get(name).copied().unwrap_or(0),
        };
        let mut graphs = split(&edges, node);
        graphs.sort_by_cached_key(|graph| {
            graph
                .nodes
                .iter()
                .filter_map(|it| Some(it.summary?.state))
                .min()
                .unwrap_or(State::Ready)
        });
        graphs
    }
}

fn split<'a>(
    edges: &BTreeSet<(Key<'a>, Key<'a>, Relation)>,
    node: impl Fn(Key<'a>) -> Node<'a>,
) -> Vec<Graph<'a>> {
    let mut neighbours = BTreeMap::<_, Vec<_>>::new();
    for (from, to, _) in edges {
        neighbours.entry(*from).or_default().push(*to);
        neighbours.entry(*to).or_default().push(*from);
    }
    // The number of each node's graph, and the node's index there.
    let (mut places, mut graphs) = (HashMap::new(), Vec::new());
    while let Some((first, mut queue)) = neighbours.pop_first() {
        let mut keys = BTreeSet::from([first]);
        while let Some(key) = queue.pop() {
            keys.insert(key);
            queue.extend(neighbours.remove(&key).unwrap_or_default());
        }
        places.extend(keys.iter().enumerate().map(|(at, key)| (*key, (graphs.len(), at))));
        graphs.push(Graph { nodes: keys.into_iter().map(&node).collect(), edges: Vec::new() });
    }
    for (from, to, relation) in edges {
        let ((graph, from), (_, to)) = (places[from], places[to]);
        graphs[graph].edges.push((from, to, *relation));
    }
    graphs
}
