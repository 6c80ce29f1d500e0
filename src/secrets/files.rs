//! Files that hold a credential by their very name, in whatever form.

const NAMES: [&str; 12] = [
    ".env",
    ".git-credentials",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".pypirc",
    "credentials",
    "credentials.json",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
];
const ENDINGS: [&str; 9] = [".env", ".jks", ".kdbx", ".key", ".keystore", ".p12", ".pem", ".pfx", ".ppk"];
/// `.env.example` shows which names to set.
const SAMPLES: [&str; 4] = ["example", "sample", "template", "dist"];

pub fn is_credential_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let is_environment = name.starts_with(".env.") && !SAMPLES.iter().any(|sample| name.ends_with(sample));
    is_environment
        || NAMES.contains(&name.trim_start_matches('.'))
        || NAMES.contains(&name.as_str())
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_known_by_its_name_and_a_sample_is_none() {
        assert!(
            ["a/.env", ".ENV.local", "ssh/id_rsa", "Server.PEM", ".credentials.json"]
                .into_iter()
                .all(is_credential_file)
        );
        assert!(
            ![".env.example", "id_rsa.pub", "env", "credentials.rs", "key/notes.md"]
                .into_iter()
                .any(is_credential_file)
        );
    }
}
