//! What search cannot know of a captured session: whose project it is, and whether its turn is forgotten.

use super::note::Conversation;
use crate::memory::projects::repository::Project;
use crate::memory::searching::Hit;
use crate::memory::searching::passages::Passage;
use crate::memory::settings::Kind;

/// This many more hits are asked for, so that other projects' sessions do not crowd out those of the one at hand.
pub const SPARE_HITS: usize = 4;

/// Drops forgotten turns, and gives the sessions of these projects the best of the places and scores that sessions have.
pub fn arrange(hits: &mut Vec<Hit>, at_hand: &[Project]) {
    let is_quotation = |passage: &Passage| {
        passage.parts.iter().any(|part| part.text.lines().any(|line| line.len() > 1 && line.starts_with('>')))
    };
    for hit in hits.iter_mut().filter(|hit| hit.note.kind == Kind::Captured && hit.text.contains("> ~~")) {
        hit.passages.retain(is_quotation);
    }
    hits.retain(|hit| !hit.passages.is_empty());
    let places: Vec<usize> = (0..hits.len()).filter(|&place| hits[place].note.kind.is_conversation()).collect();
    let is_own = |hit: &Hit| {
        hit.passages.iter().any(|passage| passage.relevance.enough) && other_project(hit, at_hand).is_none()
    };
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
pub fn other_project(hit: &Hit, at_hand: &[Project]) -> Option<Project> {
    let is_in_doubt = hit.note.kind.is_conversation() && !at_hand.is_empty();
    let project = is_in_doubt.then(|| Conversation::read(&hit.text).project)??;
    (!at_hand.iter().any(|own| own.is_same(&project))).then_some(project)
}
