use super::*;
use crate::git::tests::git;

const AMPLE: Duration = Duration::from_secs(90);

struct Pair {
    remote: PathBuf,
    sender: GitMirror,
    reader: GitMirror,
    _root: tempfile::TempDir,
}

impl Pair {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        git(root.path(), &["init", "--bare", "remote.git"]);
        let remote = root.path().join("remote.git");
        let open = |own| GitMirror::open(&root.path().join(own), remote.to_str().unwrap(), own).unwrap();
        Self { sender: open("aa"), reader: open("bb"), remote, _root: root }
    }

    fn post(&self, name: &str, bytes: &[u8]) {
        fs::write(self.sender.dir().join("aa").join(name), bytes).unwrap();
        self.sender.publish(AMPLE).unwrap();
    }

    fn withdraw(&self, name: &str) {
        fs::remove_file(self.sender.dir().join("aa").join(name)).unwrap();
        self.sender.publish(AMPLE).unwrap();
    }

    fn collect(&self) -> BTreeMap<String, Vec<u8>> {
        self.reader.fetch(AMPLE).unwrap();
        let files = fs::read_dir(self.reader.dir().join("aa")).into_iter().flatten().flatten();
        files.map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())).collect()
    }

    fn commits(&self) -> usize {
        git(&self.remote, &["--git-dir=.", "rev-list", "--all"]).lines().count()
    }
}

fn only(name: &str, bytes: &[u8]) -> BTreeMap<String, Vec<u8>> {
    [(name.to_owned(), bytes.to_vec())].into()
}

#[test]
fn the_reader_sees_what_the_sender_holds_and_no_history_stays() {
    let pair = Pair::new();
    assert!(pair.collect().is_empty());
    pair.post("one", b"a\r\nb\n");
    assert_eq!(pair.collect(), only("one", b"a\r\nb\n"));
    pair.post("one", b"c\r\nd\n");
    assert_eq!(pair.collect(), only("one", b"c\r\nd\n"));
    pair.withdraw("one");
    assert!(pair.collect().is_empty());
    assert_eq!(pair.commits(), 1);
}

#[test]
fn an_unchanged_folder_is_pushed_only_if_the_remote_lost_it() {
    let pair = Pair::new();
    pair.post("one", b"1");
    git(&pair.remote, &["--git-dir=.", "update-ref", "-d", "refs/brain/mail/aa"]);
    pair.sender.publish(AMPLE).unwrap();
    assert_eq!(pair.commits(), 0);
    pair.sender.fetch(AMPLE).unwrap();
    pair.sender.publish(AMPLE).unwrap();
    assert_eq!(pair.collect(), only("one", b"1"));
}

#[test]
fn a_large_backlog_is_sent_once_and_goes_when_it_is_withdrawn() {
    let pair = Pair::new();
    pair.post("large", &vec![7; 2 << 20]);
    let batches = || git(&pair.remote, &["--git-dir=.", "for-each-ref", "refs/brain/mail/aa.*"]);
    let sent = batches();
    assert_eq!(sent.lines().count(), 1);
    pair.post("small", b"1");
    assert_eq!((batches(), pair.collect().len()), (sent, 2));
    pair.withdraw("large");
    assert_eq!((pair.commits(), pair.collect()), (1, only("small", b"1")));
}

#[test]
fn a_transfer_that_is_cut_short_keeps_its_progress_and_small_files_go_first() {
    let pair = Pair::new();
    let limit = |bytes: &str| git(&pair.remote, &["--git-dir=.", "config", "receive.maxInputSize", bytes]);
    for number in 0..4 {
        fs::write(pair.sender.dir().join(format!("aa/large{number}")), vec![number; 3 << 20]).unwrap();
    }
    fs::write(pair.sender.dir().join("aa/small"), "1").unwrap();
    limit("4m");
    // Each round gets one batch through, and fails on the two that follow it.
    for arrived in [2, 3] {
        assert!(pair.sender.publish(AMPLE).is_err());
        let files = pair.collect();
        assert!(files.len() == arrived && files.contains_key("small"), "{:?}", files.keys());
    }
    pair.sender.publish(AMPLE).unwrap();
    assert_eq!(pair.collect().len(), 5);
}

#[test]
fn what_a_crash_leaves_behind_is_repaired() {
    let pair = Pair::new();
    pair.post("one", b"1");
    pair.collect();
    fs::write(pair.sender.repository.join("index.lock"), "").unwrap();
    pair.post("one", b"22");
    fs::write(pair.sender.repository.join("index"), "torn").unwrap();
    fs::write(pair.reader.repository.join("HEAD"), "").unwrap();
    pair.post("one", b"333");
    assert_eq!(pair.collect(), only("one", b"333"));
    fs::write(pair.reader.dir().join("aa/one"), "").unwrap();
    assert_eq!(pair.collect(), only("one", b"333"));
}

#[test]
fn only_flat_plain_files_are_taken() {
    let pair = Pair::new();
    fs::create_dir(pair.sender.dir().join("aa/deep")).unwrap();
    pair.post("deep/file", b"no");
    pair.post("odd name", b"no");
    pair.post("one", b"1");
    assert_eq!(pair.collect(), only("one", b"1"));
}
