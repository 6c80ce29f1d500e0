//! Whether a passage says enough of a prompt to be worth its space.
//!
//! Most prompts are orders about code that no note bears on, and a large vault has their words somewhere by chance. So the
//! bar rises with the vault's size, and most for an order. The figures were chosen on the sets in docs/performance.md.

/// From this closeness on, meaning is enough by itself: in a small vault, and in a large one.
const NEAR_TO_QUESTION: [f32; 2] = [0.42, 0.47];
const NEAR_TO_ORDER: [f32; 2] = [0.50, 0.56];

/// What a small vault asks for, and any vault if the passage has a rare name from the sentence.
const LENIENT: Bar = Bar { strength: 0.5, share: 0.4 };
/// What a large vault asks of a question.
const QUESTION: Bar = Bar { strength: 0.9, share: 0.4 };
/// What it asks of an order: nearly all of its words, or else several rare ones.
const ORDER: [Bar; 2] = [Bar { strength: 1.0, share: 0.85 }, Bar { strength: 1.8, share: 0.4 }];

/// When a past turn would be given. On real sessions more than half of those that a first prompt was given helped, and one
/// in six of the later ones: by then the model has what it needs in its context.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// A search that was asked for.
    Search,
    FirstPrompt,
    LaterPrompt,
}

impl Occasion {
    /// How much the rest of its session counts for a turn. A search lists sessions, and a prompt is given turns.
    pub fn weight_of_session(self) -> f32 {
        if self == Self::Search { 1.0 } else { 0.3 }
    }

    /// The strength that a sentence needs in a large vault. `None` if no strength will do.
    fn bar(self, sentence: &Evidence) -> Option<f32> {
        match (self, sentence.asks) {
            (Self::Search | Self::FirstPrompt, true) => Some(0.25),
            (Self::Search | Self::FirstPrompt, false) => Some(0.5),
            (Self::LaterPrompt, true) => Some(1.3),
            (Self::LaterPrompt, false) => sentence.has_rare_name.then_some(1.3),
        }
    }
}

/// A turn must have this share of the whole prompt, or one aside in a long order would bring it.
const SHARE_OF_PROMPT: f32 = 0.25;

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
        let chance = chance_in(vault_words);
        let is_worded = sentences.iter().any(|evidence| evidence.is_enough(sentences.len() == 1, chance));
        let near = if sentences.iter().any(|evidence| evidence.asks) { NEAR_TO_QUESTION } else { NEAR_TO_ORDER };
        let enough = is_worded || closeness.is_some_and(|closeness| closeness >= raised(near, chance));
        Self { share: sentences.iter().map(Evidence::share).fold(0.0, f32::max), closeness, enough }
    }

    pub fn judge_turn(sentences: &[Evidence], closeness: Option<f32>, vault_words: f32, occasion: Occasion) -> Self {
        let chance = chance_in(vault_words);
        let is_cleared = |sentence: &Evidence| {
            let bar = occasion.bar(sentence).map(|bar| raised([LENIENT.strength.min(bar), bar], chance));
            bar.zip(sentence.least_strength(sentences.len() == 1))
                .is_some_and(|(bar, least)| sentence.strength() >= bar.max(least))
        };
        let (found, missing) = sentences.iter().fold((0.0, 0.0), |sums, it| (sums.0 + it.found, sums.1 + it.missing));
        let is_worded = sentences.iter().any(is_cleared) && found >= SHARE_OF_PROMPT * (found + missing);
        let near = match (sentences.iter().any(|sentence| sentence.asks), occasion) {
            (true, Occasion::LaterPrompt) => Some(NEAR_TO_ORDER),
            (true, _) => Some(NEAR_TO_QUESTION),
            (false, Occasion::LaterPrompt) => None,
            (false, _) => Some(NEAR_TO_ORDER),
        };
        let enough =
            is_worded || closeness.zip(near).is_some_and(|(closeness, near)| closeness >= raised(near, chance));
        Self { share: sentences.iter().map(Evidence::share).fold(0.0, f32::max), closeness, enough }
    }
}

/// How likely a vault is to have some words by chance: not up to three thousand words, and surely from a hundred thousand.
fn chance_in(vault_words: f32) -> f32 {
    ((vault_words.log10() - 3.5) / 1.5).clamp(0.0, 1.0)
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

    /// How much it has found, less for what it has not.
    fn strength(&self) -> f32 {
        (self.found + self.named / 2.0) * self.share()
    }

    /// What it needs under any bar. One word is easily a coincidence, and more so in a prompt that is about other things too.
    fn least_strength(&self, only_sentence: bool) -> Option<f32> {
        match self.words {
            ..1.0 => None,
            ..2.0 => Some(if only_sentence { 0.7 } else { 0.875 }),
            _ => Some(0.0),
        }
    }

    fn is_enough(&self, only_sentence: bool, chance: f32) -> bool {
        let Some(least_strength) = self.least_strength(only_sentence) else { return false };
        let strength = self.strength();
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
