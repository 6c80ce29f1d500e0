//! What search cannot know of a captured session: whether it is of the project at hand.

use crate::memory::repositories::Project;
use crate::memory::searching::Hit;

/// This many more hits are asked for, so that other projects' sessions do not crowd out those of the one at hand.
pub const SPARE_HITS: usize = 4;

/// Gives the sessions of these projects the best of the places and scores that sessions have.
pub fn arrange(hits: &mut [Hit], at_hand: &[Project]) {
    let places: Vec<usize> = (0..hits.len()).filter(|&place| hits[place].note.kind.is_conversation()).collect();
    let is_own = |hit: &Hit| {
        hit.passages.iter().any(|passage| passage.relevance.enough) && other_project(hit, at_hand).is_none()
    };
    if places.iter().all(|&place| other_project(&hits[place], at_hand).is_none()) {
        return;
    }
    let mut own: Vec<bool> = places.iter().map(|&place| is_own(&hits[place])).collect();
    // An insertion sort, since it must leave the curated notes where they are.
    for next in 1..places.len() {
        let mut at = next;
        while at > 0 && own[at] && !own[at - 1] {
            let (above, below) = (places[at - 1], places[at]);
            hits.swap(above, below);
            own.swap(at - 1, at);
            (hits[above].score, hits[below].score) = (hits[below].score, hits[above].score);
            at -= 1;
        }
    }
}

/// The project that a conversation is of, if that is none of those at hand.
pub fn other_project<'a>(hit: &'a Hit, at_hand: &[Project]) -> Option<&'a Project> {
    hit.project.as_ref().filter(|project| !at_hand.is_empty() && !at_hand.iter().any(|own| own.is_same(project)))
}
