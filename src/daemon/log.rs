//! The background daemon's log: two files of bounded size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

const MAX_BYTES: u64 = 512 << 10;

pub struct BoundedLog(pub PathBuf);

impl Write for BoundedLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if fs::metadata(&self.0).is_ok_and(|file| file.len() > MAX_BYTES) {
            fs::rename(&self.0, self.0.with_extension("old.log"))?;
        }
        File::options().create(true).append(true).open(&self.0)?.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_stays_bounded_and_keeps_the_latest_lines() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = BoundedLog(folder.path().join("daemon.log"));
        (0..3000).for_each(|number| log.write_all(format!("{number:01000}\n").as_bytes()).unwrap());
        let total: u64 = fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
        assert!(total <= 2 * MAX_BYTES + 2002);
        assert!(fs::read_to_string(&log.0).unwrap().ends_with("2999\n"));
    }
}
