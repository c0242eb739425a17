//! `.pgpass`: lines of `host:port:database:user:password`.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use super::settings::read_text_file;

/// Returns the password on the first matching line of the file at `path`. `hosts` are the names of
/// one host, and `rest` is the port, the database and the user. An error is a note that says why
/// the file was ignored.
pub fn look_up(path: &Path, hosts: &[&str], rest: [&str; 3]) -> Result<Option<String>, String> {
    let Ok(metadata) = fs::metadata(path) else { return Ok(None) };
    let place = path.display();
    if !metadata.is_file() {
        return Err(format!("{place} is ignored, because it is not a regular file."));
    }
    if metadata.permissions().mode() & 0o077 != 0 {
        return Err(format!(
            "{place} is ignored, because other users have access to it. Run chmod 600 on it."
        ));
    }
    let text = read_text_file(path)
        .map_err(|cause| format!("{place} is ignored, because it cannot be read: {cause}."))?;
    Ok(first_match(&text, hosts, rest))
}

fn first_match(text: &str, hosts: &[&str], rest: [&str; 3]) -> Option<String> {
    text.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let fields = fields(line);
        let [host, others @ .., password] = fields.first_chunk::<5>()?;
        let fits = |field: &PassfileField, value: &str| field.is_wildcard() || field.text == value;
        let is_match = hosts.iter().any(|name| fits(host, name))
            && others.iter().zip(rest).all(|(field, value)| fits(field, value));
        is_match.then(|| password.text.clone())
    })
}

/// One field of a line, with its escapes removed.
#[derive(Default)]
struct PassfileField {
    text: String,
    has_escape: bool,
}

impl PassfileField {
    fn is_wildcard(&self) -> bool {
        self.text == "*" && !self.has_escape
    }
}

fn fields(line: &str) -> Vec<PassfileField> {
    let (mut fields, mut field, mut chars) = (Vec::new(), PassfileField::default(), line.chars());
    while let Some(c) = chars.next() {
        match c {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => {
                field.text.push(chars.next().unwrap_or(c));
                field.has_escape = true;
            }
            _ => field.text.push(c),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_fits_gives_the_password() {
        let text = "#*:*:*:*:comment\r\nshort:line\r\n\\*:*:*:*:star\r\n\\:\\:1:5432:*:me:a\\:b\\\\\r\n*:*:*:*:any";
        let found = |host| first_match(text, &[host], ["5432", "shop", "me"]).unwrap();
        assert_eq!(["::1", "*", "db"].map(found), ["a:b\\", "star", "any"]);
    }
}
