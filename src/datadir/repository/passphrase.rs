//! The passphrase of a pgBackRest repository, from the places where pgBackRest itself looks.

use std::{env, fs, path::PathBuf};

use crate::base::sort::Sort;

/// Where to put a passphrase, for a message.
pub const PLACES: &str = "Set PGBACKREST_REPO1_CIPHER_PASS, or name a configuration file that has repo1-cipher-pass with PGBACKREST_CONFIG.";

/// Whether the option is `repo-cipher-pass`, with or without the number of a repository.
fn is_passphrase(option: &str) -> bool {
    let number = option.strip_prefix("repo").and_then(|rest| rest.strip_suffix("-cipher-pass"));
    number.is_some_and(|number| number.bytes().all(|digit| digit.is_ascii_digit()))
}

/// The passphrases of all the repositories that are configured for `stanza`. A folder does not know its own number.
pub fn candidates(stanza: &str) -> Vec<String> {
    let variables = env::vars_os().filter_map(|(name, value)| {
        let option =
            name.to_str()?.strip_prefix("PGBACKREST_")?.to_ascii_lowercase().replace('_', "-");
        is_passphrase(&option).then(|| value.into_string().ok())?
    });
    let files = configuration_files().into_iter().filter_map(|path| fs::read_to_string(path).ok());
    variables.chain(files.flat_map(|text| in_configuration(&text, stanza))).collect()
}

fn configuration_files() -> Vec<PathBuf> {
    let named = |variable| env::var_os(variable).map(PathBuf::from);
    let folder = named("PGBACKREST_CONFIG_PATH").unwrap_or("/etc/pgbackrest".into());
    let main = named("PGBACKREST_CONFIG")
        .map_or(vec![folder.join("pgbackrest.conf"), "/etc/pgbackrest.conf".into()], |path| {
            vec![path]
        });
    let included =
        fs::read_dir(named("PGBACKREST_CONFIG_INCLUDE_PATH").unwrap_or(folder.join("conf.d")));
    let mut included: Vec<_> =
        included.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    included.retain(|path| path.extension().is_some_and(|ending| ending == "conf"));
    included.order();
    main.into_iter().chain(included).filter(|path| path.is_file()).collect()
}

fn in_configuration(text: &str, stanza: &str) -> Vec<String> {
    let (mut applies, mut found) = (false, Vec::new());
    for line in text.lines().map(str::trim) {
        if let Some(section) = line.strip_prefix('[') {
            applies = section
                .split([':', ']'])
                .next()
                .is_some_and(|name| name == "global" || name == stanza);
        } else if let Some((_, value)) =
            line.split_once('=').filter(|(option, _)| applies && is_passphrase(option.trim()))
        {
            found.push(value.trim().to_owned());
        }
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_stanza_and_the_global_sections_count() {
        let text = "[global]\r\n repo2-cipher-pass = a=b # c\r\n#repo1-cipher-pass=no\n[other]\nrepo1-cipher-pass=no\n[main:restore]\nrepo-cipher-pass=d";
        assert_eq!(super::in_configuration(text, "main"), ["a=b # c", "d"]);
    }
}
