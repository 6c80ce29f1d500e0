//! The screens of `brain ui`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use super::rig::{Device, Running};
use super::{Row, note_path, repeated, timed};

pub fn measure(device: &Device, row: Row) {
    let mut server = Running(device.command(&["ui", "--no-open", "--json"]).stdout(Stdio::piped()).spawn().unwrap());
    let line = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let address: serde_json::Value = serde_json::from_str(&line).unwrap();
    let (host, secret) = address["url"].as_str().unwrap()["http://".len()..].split_once('/').unwrap();
    let get = |screen: &str| {
        let (mut stream, mut reply) = (TcpStream::connect(host).unwrap(), String::new());
        let request = format!("GET /{secret}{screen} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 200"), "{screen}: {reply}");
    };
    let words = device.text(&note_path(0)).lines().nth(6).unwrap().split(' ').take(8).collect::<Vec<_>>().join("+");
    let [note, search] = [format!("note?path={}", note_path(0).replace(' ', "+")), format!("memory?prompt={words}")];
    let screens = ["", "conflicts", "notes", &note, "sessions", "session?id=past-1", "memory", &search, "audit"];
    for screen in screens {
        let name = screen.split_once('=').map_or(screen, |(name, _)| name);
        row(&format!("Screen `/{name}`"), repeated(|_| timed(|| get(screen))));
    }
}
