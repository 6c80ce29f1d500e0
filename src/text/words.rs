//! Phrases, and how the weave merges two edits of one line.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use super::diff::{self, Hunk};
use super::likeness::Bag;
use super::line_end::split_end;
use super::markdown::split_marker;

/// Words that belong to a figure, date or time though they hold no digit. A `*` stands for any ending.
const FIGURE_WORDS: &str = "\
    jan january feb february mar march apr april may jun june jul july aug august sep sept september oct october nov \
    november dec december mon monday tue tuesday wed wednesday thu thursday fri friday sat saturday sun sunday am pm \
    a.m p.m o'clock utc gmt hours minutes one two three four five six seven eight nine ten eleven twelve thirteen \
    fourteen fifteen sixteen seventeen eighteen nineteen twenty* thirty* forty* fifty* sixty* seventy* eighty* ninety* \
    hundred* thousand* million* billion* \
    январ* феврал* март* апрел* май мая июн* июл* август* сентябр* октябр* ноябр* декабр* янв фев мар апр авг сен окт \
    ноя дек понедельник* вторник* среда среду четверг* пятниц* суббот* воскресень* час часа часов минут* утра вечера ночи \
    один одна два две три четыре пять шесть семь восемь девять десять сто одиннадцат* двенадцат* тринадцат* \
    четырнадцат* пятнадцат* шестнадцат* семнадцат* восемнадцат* девятнадцат* двадцат* тридцат* сорок пятьдесят \
    шестьдесят семьдесят восемьдесят девяносто двести триста четыреста пятьсот шестьсот семьсот восемьсот девятьсот \
    тыс тысяч* млн миллион* млрд миллиард* \
    百 千 万 亿 百万 千万 年 月 日 号 点 时 分 上午 下午 晚上";

/// By their first three bytes, since every word of a merged line is looked up.
static FIGURES: LazyLock<HashMap<&[u8], Vec<&str>>> = LazyLock::new(|| {
    let mut figures: HashMap<_, Vec<_>> = HashMap::new();
    FIGURE_WORDS.split(' ').for_each(|word| figures.entry(first_bytes(word)).or_default().push(word));
    figures
});

fn first_bytes(word: &str) -> &[u8] {
    &word.as_bytes()[..word.len().min(3)]
}

fn is_word(token: &str) -> bool {
    token.contains(char::is_alphanumeric)
}

fn is_space(token: &str) -> bool {
    token.trim().is_empty()
}

fn is_figure(token: &str) -> bool {
    let word = token.trim_matches(|c: char| !c.is_alphanumeric());
    if word.is_empty() || word.contains(char::is_numeric) {
        // A star is a field of a cron schedule.
        return !word.is_empty() || token == "*";
    }
    let word = word.to_lowercase();
    let is_word = |figure: &&str| figure.strip_suffix('*').map_or(*figure == word, |stem| word.starts_with(stem));
    FIGURES.get(first_bytes(&word)).is_some_and(|figures| figures.iter().any(is_word))
}

/// The length of the link, code span or quoted path that starts `text`.
fn enclosed(text: &str) -> Option<usize> {
    // Bounded, so that a line of nothing but openers is not quadratic.
    let text = &text[..text.floor_char_boundary(2000)];
    let through = |close: &str, from: usize| text[from..].find(close).map(|at| from + at + close.len());
    match text.as_bytes() {
        [b'[', b'[', ..] => through("]]", 2),
        [b'[', ..] => through("]", 1).filter(|&end| text[end..].starts_with('(')).and_then(|end| through(")", end)),
        [b'`', ..] => through("`", 1),
        [b'$', next, ..] if !next.is_ascii_digit() && *next != b' ' => through("$", 1),
        [b'"', ..] => through("\"", 1).filter(|&end| text[..end].contains(['/', '\\'])),
        _ => None,
    }
}

/// Runs of spaces, single punctuation marks, and everything between them.
fn atoms(text: &str) -> Vec<&str> {
    let divides =
        |c: char| c.is_whitespace() || matches!(c, '|' | '，' | '。' | '；' | '！' | '？' | '、' | '：' | '（' | '）');
    let (mut atoms, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let mut end = if first.is_whitespace() { rest.len() - rest.trim_start().len() } else { 0 };
        while !divides(first)
            && let Some(next) = rest[end..].chars().next().filter(|&next| !divides(next))
        {
            let may_open = matches!(next, '[' | '`' | '$' | '"');
            end += may_open.then(|| enclosed(&rest[end..])).flatten().unwrap_or(next.len_utf8());
        }
        let (chunk, after) = rest.split_at(end.max(first.len_utf8()));
        let word = chunk.trim_end_matches([',', '.', ';', ':', '!', '?']);
        atoms.extend([word, &chunk[word.len()..]].into_iter().filter(|atom| !atom.is_empty()));
        rest = after;
    }
    atoms
}

/// How many of the atoms that follow `last` continue the figure or path that it ends.
fn continuation(last: &str, following: &[&str]) -> usize {
    let has_slash = |atom: &str| atom.contains(['/', '\\']) && !atom.contains("[[");
    let starts_path =
        |atom: &str| atom.starts_with(['/', '~', '.', '\\']) || atom.contains(":/") || atom.contains(":\\");
    if is_space(last) {
        return 0;
    }
    // Chinese prose puts no space after a URL, so a comma ends it unless more of a path follows.
    if let ["，" | "、" | "：", next, ..] = following
        && last.contains("://")
        && has_slash(next)
        && !next.contains("://")
    {
        return 2;
    }
    let (in_figure, in_path) = (is_figure(last), has_slash(last) && !last.contains("://"));
    let (mut words, mut marks) = (0, 0);
    for (at, &atom) in following.iter().enumerate().take(if in_figure || in_path { 8 } else { 0 }) {
        if in_figure && words + marks <= 1 && is_figure(atom) {
            return at + 1;
        }
        let ends_in_extension =
            || atom.rsplit_once('.').is_some_and(|(_, extension)| (1..=6).contains(&extension.len()));
        if in_path && marks == 0 && !starts_path(atom) && (has_slash(atom) || ends_in_extension()) {
            return at + 1;
        }
        match atom {
            "，" if last.ends_with(char::is_numeric)
                && following.get(at + 1).is_some_and(|next| next.starts_with(char::is_numeric)) =>
            {
                marks += 1
            }
            "|" | ";" | "；" | "。" | "，" => break,
            _ if is_word(atom) => words += 1,
            _ if !is_space(atom) => marks += 1,
            _ => {}
        }
    }
    0
}

/// Splits a line into the units that a merge never takes apart. Together they are the line.
pub fn tokens(line: &str) -> Vec<&str> {
    let atoms = atoms(line);
    let (mut tokens, mut next, mut offset) = (Vec::new(), 0, 0);
    while next < atoms.len() {
        let mut last = next;
        while let more @ 1.. = continuation(atoms[last], &atoms[last + 1..]) {
            last += more;
        }
        let length: usize = atoms[next..=last].iter().map(|atom| atom.len()).sum();
        tokens.push(&line[offset..offset + length]);
        (next, offset) = (last + 1, offset + length);
    }
    tokens
}

/// The side that changed, if only one did or both did alike.
pub fn one_sided<T: PartialEq>(base: T, one: T, other: T) -> Option<T> {
    if one == base || one == other { Some(other) } else { (other == base).then_some(one) }
}

/// Both edits in one line, or `None` where that could lose a word or state something that neither side said.
pub fn merge(base: &str, one: &str, other: &str) -> Option<String> {
    if let Some(line) = one_sided(base, one, other) {
        return Some(line.to_owned());
    }
    let [base, one, other] = [base, one, other].map(split_end);
    let end = one_sided(base.1, one.1, other.1).unwrap_or(one.1);
    if let Some(line) = one_sided(base.0, one.0, other.0) {
        return Some([line, end].concat());
    }
    let bag = Bag::of(base.0);
    if !bag.survives_in(&Bag::of(one.0)) || !bag.survives_in(&Bag::of(other.0)) {
        return None;
    }
    let [base, one, other] = [base.0, one.0, other.0].map(split_marker);
    let marker =
        one_sided(base.0, one.0, other.0).map(str::to_owned).or_else(|| merge_markers(base.0, one.0, other.0))?;
    let [base, one, other] = [base.1, one.1, other.1].map(tokens);
    let mut changes: Vec<(usize, Hunk)> = Vec::new();
    for (side, tokens) in [&one, &other].into_iter().enumerate() {
        changes.extend(diff::fixed_hunks(&base, tokens).into_iter().map(|hunk| (side, hunk)));
    }
    changes.sort_by_key(|(_, hunk)| hunk.old.start);
    let merged = merge_tokens(&base, [&one, &other], &changes)?;
    keeps_words(&base, [&one, &other], &changes, &merged).then(|| [&marker, &merged.concat(), end].concat())
}

/// An indent on one side and a tick on the other.
pub fn merge_markers(base: &str, one: &str, other: &str) -> Option<String> {
    let [base, one, other] = [base, one, other].map(|marker| marker.split_at(marker.find('[').unwrap_or(marker.len())));
    Some([one_sided(base.0, one.0, other.0)?, one_sided(base.1, one.1, other.1)?].concat())
}

fn merge_tokens<'a>(base: &[&'a str], sides: [&[&'a str]; 2], changes: &[(usize, Hunk)]) -> Option<Vec<&'a str>> {
    let (mut merged, mut done, mut rest) = (Vec::new(), 0, changes);
    while let [(_, first), ..] = rest {
        // Changes with only spaces between them touch: two halves of one name, or a figure and its unit.
        let (start, mut end, mut count) = (first.old.start, first.old.end, 1);
        while let Some((_, next)) = rest.get(count)
            && (next.old.start <= end || base[end..next.old.start].iter().all(|token| is_space(token)))
        {
            (end, count) = (end.max(next.old.end), count + 1);
        }
        let (cluster, later) = rest.split_at(count);
        let version = |side: usize| {
            let mut own = cluster.iter().filter(|(by, _)| *by == side).map(|(_, hunk)| hunk);
            let Some(first) = own.next() else { return &base[start..end] };
            let last = own.next_back().unwrap_or(first);
            &sides[side][first.new.start - (first.old.start - start)..last.new.end + (end - last.old.end)]
        };
        merged.extend(&base[done..start]);
        merged.extend(further(&base[start..end], version(0), version(1))?);
        (done, rest) = (end, later);
    }
    merged.extend(&base[done..]);
    Some(merged)
}

/// Of two versions of one place, the one that holds all that the other did there.
fn further<'s, 'a>(base: &'s [&'a str], one: &'s [&'a str], other: &'s [&'a str]) -> Option<&'s [&'a str]> {
    // Both typed the same words there and one went on, or one only changed the spacing, as a table formatter does.
    let is_within = |less: &[&str], more: &[&str]| {
        let is_ink = |token: &&&str| !is_space(token);
        let only_respaced = !base.is_empty() && less.iter().filter(is_ink).eq(base.iter().filter(is_ink));
        only_respaced || (base.is_empty() && more.starts_with(less))
    };
    one_sided(base, one, other).or(is_within(one, other).then_some(other)).or(is_within(other, one).then_some(one))
}

/// Every word that a side added or both kept is there, no other word is, and no shared addition is there twice.
fn keeps_words(base: &[&str], sides: [&[&str]; 2], changes: &[(usize, Hunk)], merged: &[&str]) -> bool {
    // For each word that a change touches: whether the base, each side and the merge have it.
    let touched =
        changes.iter().flat_map(|(side, hunk)| base[hunk.old.clone()].iter().chain(&sides[*side][hunk.new.clone()]));
    let mut holders: BTreeMap<&str, [bool; 4]> =
        touched.filter(|token| is_word(token)).map(|token| (*token, [false; 4])).collect();
    for (at, tokens) in [base, sides[0], sides[1], merged].into_iter().enumerate() {
        for token in tokens {
            holders.entry(token).and_modify(|held| held[at] = true);
        }
    }
    let is_kept = |&[before, one, other, after]: &[bool; 4]| after || !((one && other) || (!before && (one || other)));
    // Two words that the merge left with nothing between them would read as a third.
    let is_sound_seam = |pair: &[&str]| {
        !(is_word(pair[0]) && is_word(pair[1])) || sides.iter().any(|side| side.windows(2).any(|own| own == pair))
    };
    let additions = |side: usize| -> HashSet<String> {
        let added =
            changes.iter().filter(|(by, _)| *by == side).map(|(_, hunk)| sides[side][hunk.new.clone()].concat());
        added.filter(|text| is_word(text)).map(|text| text.trim().to_owned()).collect()
    };
    let count = |tokens: &[&str], text: &str| tokens.concat().matches(text).count();
    let stands_once = |text: &String| count(merged, text) <= count(sides[0], text).max(count(sides[1], text));
    holders.values().all(is_kept)
        && merged.windows(2).all(is_sound_seam)
        && additions(0).intersection(&additions(1)).all(stands_once)
}
