//! Fills as many seats as possible, whatever the order of the votes.
//!
//! A voter sits for themselves or for somebody who delegated to them. Each voter sits once, and
//! each person is sat for once. That is a maximum flow: seat → person → voter, all of capacity one.

use std::collections::VecDeque;

use foldhash::HashMap;

/// For each of `seats`, whether it is filled. `stand_ins` pairs a voter with a person for whom
/// they may sit, and `fits` says whether a person fits a seat.
pub fn fill(seats: usize, stand_ins: &[(&str, &str)], fits: impl Fn(&str, usize) -> bool) -> Vec<bool> {
    let mut edges: Vec<Vec<usize>> = vec![Vec::new(); seats + 1];
    let sink = seats;
    let (mut voters, mut people) = (HashMap::default(), HashMap::default());
    for &(voter, person) in stand_ins {
        let voter = *voters.entry(voter).or_insert_with(|| {
            edges.push(vec![sink]);
            edges.len() - 1
        });
        // A person is two nodes, so that the one edge between them lets one seat through.
        let exit = *people.entry(person).or_insert_with(|| {
            let entry = edges.len();
            edges.extend([vec![entry + 1], Vec::new()]);
            (0..seats).filter(|&seat| fits(person, seat)).for_each(|seat| edges[seat].push(entry));
            entry + 1
        });
        edges[exit].push(voter);
    }
    (0..seats).map(|seat| augment(&mut edges, seat, sink)).collect()
}

/// Finds a path from `seat` to `sink`, and reverses it.
fn augment(edges: &mut [Vec<usize>], seat: usize, sink: usize) -> bool {
    let mut came_from = vec![None; edges.len()];
    let mut queue = VecDeque::from([seat]);
    while let Some(node) = queue.pop_front().filter(|_| came_from[sink].is_none()) {
        for &next in &edges[node] {
            if next != seat && came_from[next].is_none() {
                came_from[next] = Some(node);
                queue.push_back(next);
            }
        }
    }
    let mut node = sink;
    while let Some(previous) = came_from[node] {
        edges[previous].retain(|&next| next != node);
        edges[node].push(previous);
        node = previous;
    }
    node == seat
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_voter_and_each_person_takes_one_seat() {
        // Each seat lists the initials of those who fit it.
        type Case<'a> = (&'a str, &'a [&'a str], &'a [(&'a str, &'a str)], usize);
        let cases: [Case; 5] = [
            ("an early voter moves over", &["ab", "a"], &[("a", "a"), ("b", "b")], 2),
            ("one voter, two seats", &["a", "a"], &[("a", "a")], 1),
            ("a delegate and their principal", &["a", "a"], &[("a", "a"), ("d", "a")], 1),
            ("a delegate of two", &["a", "b"], &[("d", "a"), ("d", "b")], 1),
            (
                "a delegate moves to their other principal",
                &["a", "b"],
                &[("d", "a"), ("d", "b"), ("a", "a")],
                2,
            ),
        ];
        for (case, seats, stand_ins, want) in cases {
            let filled = fill(seats.len(), stand_ins, |person, seat| seats[seat].contains(person));
            assert_eq!(filled.iter().filter(|filled| **filled).count(), want, "{case}");
        }
    }
}
