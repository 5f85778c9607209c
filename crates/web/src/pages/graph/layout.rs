//! Places the nodes of a directed graph in columns, so that its edges point to the right.
//!
//! An edge that passes a column gets a thin slot there, so it crosses no node. Each column is sorted
//! by the mean height of its neighbours, which undoes most crossings. An edge that closes a cycle
//! points to the left.

pub const WIDTH: usize = 268;
pub const HEIGHT: usize = 54;
const COLUMN_GAP: usize = 64;
const ROW_GAP: usize = 14;
const MARGIN: usize = 4;
/// The most steps from column to column, of all edges together. The graph is laid out again at every change.
const MAX_STEPS: usize = 4000;
const SWEEPS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Point {
    pub x: usize,
    pub y: usize,
}

pub struct Layout {
    pub width: usize,
    pub height: usize,
    /// The upper left corner of each node.
    pub corners: Vec<Point>,
    /// The points that each edge passes, from its start. Empty for an edge from a node to itself.
    pub routes: Vec<Vec<Point>>,
}

/// The place of a node, or of an edge in a column that it passes.
#[derive(Default)]
struct Slot {
    column: usize,
    height: usize,
    y: usize,
    /// The neighbours in the column to the left, and those in the column to the right.
    neighbours: [Vec<usize>; 2],
}

impl Slot {
    fn x(&self) -> usize {
        MARGIN + self.column * (WIDTH + COLUMN_GAP)
    }

    fn middle(&self) -> usize {
        self.y + self.height / 2
    }
}

impl Layout {
    /// `edges` are pairs of numbers below `nodes`. `None` if there are too many to draw.
    pub fn of(nodes: usize, edges: &[(usize, usize)]) -> Option<Self> {
        let columns = columns_of(nodes, edges);
        if edges.iter().map(|(from, to)| columns[*from].abs_diff(columns[*to])).sum::<usize>()
            > MAX_STEPS
        {
            return None;
        }
        let slot = |column, height| Slot { column, height, ..Slot::default() };
        let mut slots: Vec<_> = columns.iter().map(|column| slot(*column, HEIGHT)).collect();
        let mut chains = Vec::new();
        for &(from, to) in edges {
            let (left, right) = if columns[from] < columns[to] { (from, to) } else { (to, from) };
            let mut chain = vec![left];
            for column in columns[left] + 1..columns[right] {
                chain.push(slots.len());
                slots.push(slot(column, 0));
            }
            chain.extend((from != to).then_some(right));
            for (&left, &right) in chain.iter().zip(&chain[1..]) {
                slots[left].neighbours[1].push(right);
                slots[right].neighbours[0].push(left);
            }
            chains.push(chain);
        }
        let height = arrange(&mut slots);

        let route = |(chain, (from, _)): (&Vec<usize>, &(usize, usize))| {
            let sides =
                |slot: &Slot| [slot.x(), slot.x() + WIDTH].map(|x| Point { x, y: slot.middle() });
            let all: Vec<_> = chain.iter().flat_map(|at| sides(&slots[*at])).collect();
            let mut route = all[1..all.len() - 1].to_vec();
            if chain[0] != *from {
                route.reverse();
            }
            route
        };
        Some(Self {
            width: slots.iter().map(Slot::x).max().unwrap_or(0) + WIDTH + MARGIN,
            height: height + 2 * MARGIN,
            corners: slots[..nodes].iter().map(|slot| Point { x: slot.x(), y: slot.y }).collect(),
            routes: chains.iter().zip(edges).map(route).collect(),
        })
    }
}

/// No two nodes with an edge between them share a column.
fn columns_of(nodes: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let (mut before, mut after) = (vec![Vec::new(); nodes], vec![Vec::new(); nodes]);
    for &(from, to) in edges.iter().filter(|(from, to)| from != to) {
        before[to].push(from);
        after[from].push(to);
    }
    let mut unplaced_before: Vec<_> = before.iter().map(Vec::len).collect();
    let mut columns = vec![None; nodes];
    // Only in a cycle does the next node still have an unplaced node before it.
    while let Some(next) =
        (0..nodes).filter(|it| columns[*it].is_none()).min_by_key(|it| unplaced_before[*it])
    {
        let placed = before[next].iter().chain(&after[next]).filter_map(|it| columns[*it]);
        columns[next] = Some(placed.max().map_or(0, |column: usize| column + 1));
        after[next].iter().for_each(|it| unplaced_before[*it] -= 1);
    }
    let mut columns: Vec<_> = columns.into_iter().flatten().collect();
    // A node with nothing before it stands next to the first that needs it.
    for node in (0..nodes).filter(|node| before[*node].is_empty()) {
        columns[node] =
            after[node].iter().map(|it| columns[*it].saturating_sub(1)).min().unwrap_or(0);
    }
    columns
}

/// Sets the `y` of each slot, and returns the height of the tallest column.
fn arrange(slots: &mut [Slot]) -> usize {
    let mut columns = vec![Vec::new(); slots.iter().map(|it| it.column + 1).max().unwrap_or(0)];
    for (at, slot) in slots.iter().enumerate() {
        columns[slot.column].push(at);
    }
    let height_of = |column: &[usize], slots: &[Slot]| {
        column.iter().map(|at| slots[*at].height + ROW_GAP).sum::<usize>().saturating_sub(ROW_GAP)
    };
    let height = columns.iter().map(|column| height_of(column, slots)).max().unwrap_or(0);
    // Even sweeps go to the right and look to the left. The last one is such a sweep.
    for side in (0..=SWEEPS).map(|sweep| sweep % 2) {
        for column in &mut columns {
            column.sort_by_cached_key(|at| {
                let neighbours = &slots[*at].neighbours[side];
                let sum: usize = neighbours.iter().map(|it| slots[*it].middle()).sum();
                sum.checked_div(neighbours.len()).unwrap_or(slots[*at].middle())
            });
            let mut y = MARGIN + (height - height_of(column, slots)) / 2;
            for at in &*column {
                slots[*at].y = y;
                y += slots[*at].height + ROW_GAP;
            }
        }
        columns.reverse();
    }
    height
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_point_to_the_right_and_pass_beside_the_nodes() {
        let edges = [(0, 1), (1, 2), (0, 2), (3, 2)];
        let Layout { corners, routes, .. } = Layout::of(4, &edges).unwrap();
        for ((from, to), route) in edges.iter().zip(&routes) {
            assert_eq!(
                route[0],
                Point { x: corners[*from].x + WIDTH, y: corners[*from].y + HEIGHT / 2 }
            );
            assert_eq!(
                route.last(),
                Some(&Point { x: corners[*to].x, y: corners[*to].y + HEIGHT / 2 })
            );
            assert!(route.is_sorted_by_key(|point| point.x));
        }
        assert_eq!(corners[3].x, corners[1].x);
        for corner in [corners[1], corners[3]] {
            assert!(!(corner.y..=corner.y + HEIGHT).contains(&routes[2][1].y));
        }
    }

    #[test]
    fn a_crossing_that_is_not_needed_is_undone() {
        let corners = Layout::of(4, &[(0, 3), (1, 2)]).unwrap().corners;
        assert_eq!([corners[0].y, corners[1].y], [corners[3].y, corners[2].y]);
    }

    #[test]
    fn a_cycle_is_drawn_with_one_edge_that_points_back() {
        let routes = Layout::of(3, &[(0, 1), (1, 2), (2, 0), (1, 1)]).unwrap().routes;
        let directions: Vec<_> =
            routes.iter().map(|it| Some(it.first()?.x < it.last()?.x)).collect();
        assert_eq!(directions, [Some(true), Some(true), Some(false), None]);
    }
}
