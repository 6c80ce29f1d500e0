//! Whether a passage says enough of a prompt to be worth its space.
//!
//! Most prompts are orders about code that no note bears on, and a large vault has their words somewhere by chance. So the
//! bar rises with the vault's size, and most for an order. The figures were chosen on the sets in docs/meaning.md.

/// From this closeness on, meaning is enough by itself: in a small vault, and in a large one.
const NEAR_TO_QUESTION: [f32; 2] = [0.42, 0.47];
const NEAR_TO_ORDER: [f32; 2] = [0.50, 0.56];

/// What a small vault asks for, and any vault if the passage has a rare name from the sentence.
const LENIENT: Bar = Bar { strength: 0.5, share: 0.4 };
/// What a large vault asks of a question.
const QUESTION: Bar = Bar { strength: 0.9, share: 0.4 };
/// What it asks of an order: nearly all of its words, or else several rare ones.
const ORDER: [Bar; 2] = [Bar { strength: 1.0, share: 0.85 }, Bar { strength: 1.8, share: 0.4 }];

#[derive(Clone, Copy)]
struct Bar {
    /// What was found, times its share.
    strength: f32,
    share: f32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Relevance {
    /// The share of the best sentence's subject that the passage has.
    pub share: f32,
    /// How near it is in meaning, if it has a vector: about 0 for an unrelated text, and 1 for an equal one.
    pub closeness: Option<f32>,
    pub enough: bool,
}

impl Relevance {
    /// `vault_words` is the length of all notes together.
    pub fn judge(sentences: &[Evidence], closeness: Option<f32>, vault_words: f32) -> Self {
        // None up to three thousand words, and all from a hundred thousand.
        let chance = ((vault_words.log10() - 3.5) / 1.5).clamp(0.0, 1.0);
        let is_worded = sentences.iter().any(|evidence| evidence.is_enough(sentences.len() == 1, chance));
        let near = if sentences.iter().any(|evidence| evidence.asks) { NEAR_TO_QUESTION } else { NEAR_TO_ORDER };
        let enough = is_worded || closeness.is_some_and(|closeness| closeness >= raised(near, chance));
        Self { share: sentences.iter().map(Evidence::share).fold(0.0, f32::max), closeness, enough }
    }
}

fn raised([lenient, strict]: [f32; 2], chance: f32) -> f32 {
    lenient + (strict - lenient) * chance
}

/// What a passage has of one sentence. Each sum is of rarities, so a word that few notes have is worth nearly 1.
#[derive(Default)]
pub struct Evidence {
    pub found: f32,
    pub missing: f32,
    /// The part of `found` that is in the note's name.
    pub named: f32,
    /// How many words were found.
    pub words: f32,
    /// One of them is written as a name or an identifier, and few notes have it.
    pub has_rare_name: bool,
    /// The sentence is a question, and no order.
    pub asks: bool,
}

impl Evidence {
    fn share(&self) -> f32 {
        self.found / (self.found + self.missing)
    }

    fn is_enough(&self, only_sentence: bool, chance: f32) -> bool {
        let least_strength = match self.words {
            ..1.0 => return false,
            // One word is easily a coincidence, and more so in a prompt that is about other things too.
            ..2.0 if only_sentence => 0.7,
            ..2.0 => 0.875,
            _ => 0.0,
        };
        let strength = (self.found + self.named / 2.0) * self.share();
        let is_cleared = |bar: &Bar| {
            strength >= raised([LENIENT.strength, bar.strength], chance)
                && self.share() >= raised([LENIENT.share, bar.share], chance)
        };
        let bars: &[Bar] = match self {
            Self { has_rare_name: true, .. } => &[LENIENT],
            Self { asks: true, .. } => &[QUESTION],
            _ => &ORDER,
        };
        strength >= least_strength && bars.iter().any(is_cleared)
    }
}
