//! Recall by meaning, with a model that the test makes.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::recall::{Chat, found, vault_of};
use crate::rig::{Device, read_tree, succeeded, utf8, wait_until};
use crate::tiny_model;

const NOTES: [(&str, &str); 3] =
    [("1.md", "Кошка ест рыбу.\n"), ("2.md", "The automobile is in the garage.\n"), ("3.md", "Quinces ripen late.\n")];
const QUESTION: &str = "What food does the kitten eats, salmon?";

fn with_model(notes: &[(&str, &str)]) -> Device {
    let device = vault_of(notes);
    tiny_model::thesaurus(&device.home.join("model"), 256, 64);
    device.run(&["embedder", "install", "--from", "~/model"]);
    device
}

fn embedded(notes: &[(&str, &str)]) -> Device {
    let device = with_model(notes);
    assert_eq!(device.json(&["reindex"])["embedded"], notes.len());
    device
}

fn vector_file(device: &Device) -> PathBuf {
    let id = device.json(&["embedder", "status"])["id"].take();
    device.state.join(format!("cache/meaning/chunks-{}.vectors", id.as_str().unwrap()))
}

fn notes_with_vectors(device: &Device) -> Value {
    device.json(&["embedder", "status"])["embedded"].take()
}

#[test]
fn a_question_finds_its_note_in_another_language_and_an_unrelated_prompt_finds_none() {
    let device = with_model(&NOTES);
    assert_eq!(found(&device, QUESTION), [""; 0]);
    assert_eq!(found(&device, "quinces"), ["3.md"]);
    device.run(&["reindex"]);
    assert_eq!(found(&device, QUESTION)[0], "1.md");
    assert_eq!(found(&device, "车停")[0], "2.md");
    let given = Chat::new(&device, "one").ask(QUESTION);
    assert!(given.contains("> Кошка ест рыбу.") && !given.contains("garage"), "{given}");
    assert_eq!(Chat::new(&device, "two").ask("Vectorize the hot loop under benchmarks"), "");

    device.run(&["embedder", "remove"]);
    assert_eq!(device.json(&["embedder", "status"]), json!({"state": "absent"}));
    assert!(found(&device, QUESTION).is_empty() && !device.state.join("cache/meaning").exists());
}

#[test]
fn a_long_note_gives_the_nearest_passage_and_a_session_the_whole_turn() {
    let filler = "## Other\n\nNothing of note happened today.\n\n".repeat(40);
    let device = with_model(&[("1.md", &format!("{filler}## Корм\n\nКошка ест рыбу.\n\n{filler}"))]);
    let past = Chat::new(&device, "past");
    past.turn("Машина стоит? Гараж?", "Да, под номером семь, у дальней стены, рядом с воротами.");
    past.turn("Почини логгер", "Логгер теперь пишет в файл, и ротация включена.");
    device.run(&["reindex"]);
    let given = Chat::new(&device, "one").ask(QUESTION);
    assert!(given.contains("> ## Корм\n>\n> Кошка ест рыбу.") && !given.contains("happened"), "{given}");
    let given = Chat::new(&device, "two").ask("Where is the car parked? In the garage?");
    assert!(given.contains("номером семь") && !given.contains("ротация"), "{given}");
}

#[test]
fn keywords_answer_for_what_has_no_vector_yet_and_old_vectors_only_for_text_that_stands() {
    let device = embedded(&NOTES);
    device.write("4.md", "The kiln fires at 1240 degrees.\n");
    device.write("1.md", "Кошка ест рыбу.\n\n## Ещё\n\nНовый абзац.\n");
    device.write("2.md", "Sold.\n");
    assert_eq!(found(&device, "kiln degrees")[0], "4.md");
    assert!(Chat::new(&device, "one").ask("At how many degrees does the kiln fire?").contains("1240"));
    assert!(Chat::new(&device, "two").ask(QUESTION).contains("рыбу"));
    assert_eq!(Chat::new(&device, "three").ask("Where is the car parked?"), "");
}

#[test]
fn an_edit_a_kill_or_damage_costs_only_the_vectors_that_it_touches() {
    let device = embedded(&NOTES);
    let path = vector_file(&device);
    let sound = fs::read(&path).unwrap();
    let record = sound.len() / NOTES.len();
    let mut scribbled = sound.clone();
    scribbled[record + 50] ^= 1;
    for (damaged, left) in [(scribbled, 2), (sound[..record + 99].to_vec(), 1), (b"junk".repeat(500), 0)] {
        fs::write(&path, damaged).unwrap();
        assert_eq!(notes_with_vectors(&device), left);
        assert_eq!(found(&device, "quinces")[0], "3.md");
        assert_eq!(device.json(&["reindex"])["embedded"], 3);
        assert_eq!(fs::read(&path).unwrap().len(), sound.len());
    }
    // A note that moves keeps its vectors, so the model, whose vocabulary is gone, is not even opened.
    let vocabulary = path.with_file_name("vocabulary");
    fs::remove_file(&vocabulary).unwrap();
    device.rename("1.md", "Pets/1.md");
    assert!(device.json(&["reindex"])["embedded"] == 3 && !vocabulary.exists());
    device.write("3.md", "Medlars ripen later.\n");
    assert_eq!(device.json(&["reindex"])["embedded"], 3);
    assert_eq!(found(&device, QUESTION)[0], "Pets/1.md");
}

#[test]
fn a_search_starts_the_embedding_in_the_background_and_a_purge_removes_the_vectors() {
    let device = with_model(&NOTES);
    let caught_up = device.state.join("cache/meaning/caught-up.json");
    for _ in 0..2 {
        succeeded(device.command(&["recall", "quinces"]).env("BRAIN_AUTOSTART", "1").output().unwrap());
        wait_until("the vectors are made", || caught_up.exists());
        assert_eq!(found(&device, QUESTION)[0], "1.md");
        device.run(&["purge", "3.md"]);
        assert!(read_tree(&device.state).keys().all(|path| !path.contains(".vectors")));
    }
}

#[test]
fn a_damaged_or_missing_model_leaves_keywords_working_and_doctor_says_why() {
    let device = embedded(&NOTES);
    let weights = device.state.join("embedder/model.safetensors");
    let mut bytes = fs::read(&weights).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    for damaged in [&bytes[..], &bytes[..999], &[]] {
        fs::write(&weights, damaged).unwrap();
        assert!(Chat::new(&device, &damaged.len().to_string()).ask("When do quinces ripen?").contains("late"));
        assert!(device.run(&["doctor"]).contains("model.safetensors is damaged"));
        assert_eq!(device.json(&["reindex"])["embedded"], Value::Null);
    }
    let elsewhere = |args: &[&str]| succeeded(device.command(args).env("BRAIN_EMBEDDER", "nowhere").output().unwrap());
    assert!(
        elsewhere(&["doctor"]).contains("nowhere is not there") && elsewhere(&["recall", "quinces"]).contains("late")
    );

    device.run(&["embedder", "install", "--from", "~/model"]);
    assert_eq!(notes_with_vectors(&device), 3);
    fs::write(device.home.join("model/model.safetensors"), &bytes[..bytes.len() - 1]).unwrap();
    assert!(device.fail(&["embedder", "install", "--from", "~/model"]).contains("cut short"));
    assert_eq!(found(&device, QUESTION)[0], "1.md");
}

/// Answers every request with these bytes. Returns its address, and each request's first line.
fn server(body: Vec<u8>) -> (String, mpsc::Receiver<String>) {
    let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            sender.send(lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().remove(0)).unwrap();
            write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    (address, requests)
}

#[test]
fn a_download_asks_the_mirror_or_its_proxy_for_the_pinned_revision_and_refuses_other_bytes() {
    let device = vault_of(&NOTES);
    let ((mirror, requests), (proxy, proxied)) = (server(vec![b' '; 697]), server(Vec::new()));
    let install = |proxy: &str| {
        let mut command = device.command(&["embedder", "install"]);
        command.env("HF_ENDPOINT", format!("http://ann:tulip@{mirror}")).env("HTTP_PROXY", proxy);
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    };
    let error = install("");
    assert!(error.contains("SHA-256") && !error.contains("tulip"), "{error}");
    let pinned = "/ibm-granite/granite-embedding-107m-multilingual/resolve/d6cffd338414d6a1c1f5decfad5fec62eebc90d5/";
    assert_eq!(Vec::from_iter(requests.try_iter()), [format!("GET {pinned}config.json HTTP/1.1")]);
    install(&format!("http://{proxy}"));
    assert!(proxied.try_recv().unwrap().contains(&mirror) && requests.try_recv().is_err());
    assert_eq!(device.json(&["embedder", "status"])["state"], "absent");
}

#[test]
#[ignore = "needs the published model in BRAIN_EMBEDDER"]
fn the_published_model_recalls_across_three_languages() {
    let device = vault_of(&[
        ("Почта.md", "Письма о заказах попадали в спам, потому что у домена не было записи DKIM.\n"),
        ("备份.md", "生产数据库每天凌晨三点备份到对象存储。\n"),
        ("Kiln.md", "The pottery kiln is fired at 1240 degrees and cools overnight.\n"),
    ]);
    device.run(&["embedder", "install", "--from", utf8(std::env::var("BRAIN_EMBEDDER").unwrap().as_ref())]);
    device.run(&["reindex"]);
    for (question, answer) in [
        ("Why did order emails go to the junk folder?", "DKIM"),
        ("Когда делается резервная копия базы данных?", "三点"),
        ("陶窑烧到多少度？", "1240"),
    ] {
        assert!(Chat::new(&device, answer).ask(question).contains(answer), "{question}");
    }
    assert_eq!(Chat::new(&device, "quiet").ask("Rewrite this recursive function as a loop"), "");
}
