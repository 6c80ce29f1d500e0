//! Nominates a prompt that may hold a lasting wish, or take one back. The model, which is reading it anyway, decides.
//!
//! About one in five of these is a wish. That is enough for a line of hint, and not for a rule.

use super::in_prompt;
use crate::memory::language::phrases::{BREAK, has, plain, starts};
use crate::memory::language::typed::{own_lines, unopened};
use crate::text::sentences;

/// It states a fact, since a model follows an order in a hook's text even where the order does not fit.
pub const HINT: &str = "[brain] hint: this prompt may state a preference or rule that is meant to hold in later sessions too, \
    or withdraw one. If so, `remember` (or `forget`) keeps that; what concerns only the task at hand needs neither.";

/// Of a longer prompt only the two ends are read, in bytes.
const EDGE: usize = 2_000;

const LASTING: &str = "always|never|ever|from now on|from here on|going forward|in the future|in future|next time|each time|\
    every time|whenever|by default|in general|generally|as a rule|convention*|keep in mind|bear in mind|remember|forget|\
    anymore|any more|no longer|henceforth|before every|after every|rule|rules|any time|anything you|whatever else|keep that in mind|\
    not allowed|everything you|for this project|\
    in this project|in this repo*|for this repo*|all my projects|all projects|every project|\
    всегда|никогда|впредь|отныне|в дальнейшем|на будущее|в будущем|каждый раз|в следующий раз|по умолчанию|запомни|имей в виду|\
    учти|не забывай|забудь|больше не|старайся|принято|договоримся|насовсем|отменя*|и вообще|по любой|ко всем|перед каждым|перед каждой|ни в коем случае|в этом проекте|\
    в этом репо*|во всех проектах|\
    以后|今后|往后|从现在|下次|每次|永远|始终|一律|统一|默认|记住|记得|忘掉|不再|尽量|习惯|规范|原则|所有项目|之后的|凡是|平时|只要是|作废";
const LIKING: &str = "prefer*|rather|i don't want|we don't want|i dont want|we dont want|i do not want|we do not want|\
    i don't like|i dont like|i hate|can't stand|cant stand|i like to|avoid|no need to|myself|i'll manage|i'll handle|i'll do|we use|we only|call me|\
    i am a|i'm a|as much as possible|off limits|off-limits|without asking|should not be|shouldn't be|must not|\
    предпочита*|не люблю|не хочу|не хотим|не нравится|терпеть не могу|избегай|не надо|не нужно|нельзя|я сам|я сама|у нас не|\
    без спроса|называй меня|зови меня|обращайся|пиши мне|отвечай|\
    不要|不许|不准|禁止|避免|不喜欢|喜欢|不想|不希望|我自己|叫我|用中文|用英文|别改|别用|别动|别再|别加|别写";
/// A clause that starts so forbids something, or chooses how to be spoken to.
const FORBIDDING: &str =
    "don't|dont|do not|stop|no more|only use|answer in|reply in|respond in|talk to me|speak|хватит|перестань";
const HARMLESS: &str = "don't know|dont know|don't think|dont think|don't see|don't worry|don't understand|stop the";
/// These say that an earlier wish is over.
const REPLACING: &str = "instead|not|no longer|anymore|actually|вместо|а не|больше не|改用|改成|不再|不用";

pub fn may_hold_wish(prompt: &str) -> bool {
    let own = own_lines(prompt);
    let (head, tail) = (own.floor_char_boundary(EDGE), own.ceil_char_boundary(own.len().saturating_sub(EDGE)));
    let own = if head < tail { format!("{}\n{}", &own[..head], &own[tail..]) } else { own };
    let standing = in_prompt(prompt);
    sentences::split(&own).any(|(_, sentence)| {
        let (said, stands) = (plain(sentence), standing.iter().any(|it| sentence.contains(&it.sentence)));
        if stands { has(&said, REPLACING) } else { is_nominated(&said) }
    })
}

fn is_nominated(sentence: &str) -> bool {
    let forbids = |clause: &str| {
        let is_russian = clause.strip_prefix("не ").and_then(|rest| rest.split(' ').next());
        starts(clause, FORBIDDING) && !starts(clause, HARMLESS)
            || is_russian
                .is_some_and(|verb| ["ай", "яй", "уй", "иши", "авь", "ить"].iter().any(|end| verb.ends_with(end)))
    };
    let chooses = starts(unopened(sentence), "use|используй|用") && has(sentence, REPLACING);
    has(sentence, LASTING) || has(sentence, LIKING) || chooses || sentence.split(BREAK).map(unopened).any(forbids)
}
