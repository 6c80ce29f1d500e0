//! The generated vault.

use super::PROJECTS;
use super::rig::Device;

/// Writes the same notes on every run: invented words in three scripts, a few common and most rare, about 8 kB a note.
pub struct Writer {
    state: u64,
    vocabularies: [Vec<String>; 3],
}

impl Writer {
    const WORDS: usize = 30_000;

    pub fn new() -> Self {
        let mut writer = Self { state: 1, vocabularies: Default::default() };
        let scripts = [('a', 26, 3..10), ('а', 32, 3..10), ('一', 2500, 1..4)];
        writer.vocabularies = scripts.map(|(first, letters, lengths)| {
            let word = |_| -> String {
                let length = lengths.start + writer.below(lengths.len());
                (0..length).filter_map(|_| char::from_u32(first as u32 + writer.below(letters) as u32)).collect()
            };
            (0..Self::WORDS).map(word).collect()
        });
        writer
    }

    /// A linear congruential generator, so that no library's update changes the vault.
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % limit
    }

    pub fn words(&mut self, script: usize, count: usize) -> String {
        // A rank that is uniform in its logarithm follows Zipf's law.
        let mut rank = || (Self::WORDS as f64).powf(self.below(10_000) as f64 / 1e4) as usize - 1;
        let ranks: Vec<_> = (0..count).map(|_| rank()).collect();
        let words: Vec<_> = ranks.into_iter().map(|rank| self.vocabularies[script][rank].as_str()).collect();
        words.join(if script == 2 { "" } else { " " })
    }

    /// Writes a session of four turns, and returns its first prompt. One in twenty has a standing instruction.
    pub fn session(&mut self, device: &Device, number: usize) -> String {
        let (project, script) = (format!("project{}", number % PROJECTS), number % 3);
        let date = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 + 4 * number as i64);
        let (date, first) = (date.strftime("%Y-%m-%d").to_string(), self.words(script, 12));
        let mut note = format!(
            "---\ntype: captured-session\ndate: {date}\ndevice: desktop\nproject: {project}\nfolder: ~/{project}\n\
             session: past-{number}\n---\n"
        );
        for turn in 0..4 {
            let asked = match turn {
                0 => first.clone(),
                1 if number.is_multiple_of(20) => format!("From now on, use {}", self.words(0, 5)),
                _ => self.words(script, 12),
            };
            let answered = self.words(script, 100);
            note +=
                &format!("\n## {date} 12:0{turn} {asked}\n\n**Asked**\n\n> {asked}\n\n**Answered**\n\n> {answered}\n");
        }
        device.write(&format!("Memory/Sessions/{project}/{date} Talk (desktop {number:08x}).md"), note);
        first
    }

    pub fn note(&mut self, number: usize, notes: usize) -> String {
        let script = number % 3;
        let size = 1000 + self.below(168) * self.below(168);
        let (tag, title, opening) = (self.words(0, 1), self.words(script, 3), self.words(script, 20));
        let mut note = format!("---\ntags: [{tag}]\n---\n\n# {title}\n\n{opening}.\n");
        while note.len() < size {
            note += &match self.below(8) {
                0 => format!("\n## {}\n", self.words(script, 3)),
                1 => format!("\n{} [[Note {}]]\n", self.words(script, 5), self.below(notes)),
                2 => format!("\n- [ ] {}\n- [x] {}\n", self.words(script, 6), self.words(script, 8)),
                _ => format!("\n{}. {}.\n", self.words(script, 14), self.words(script, 22)),
            };
        }
        note
    }
}
