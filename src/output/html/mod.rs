//! Reports as one page each, which has no script and fetches nothing.

pub mod bloat;
pub mod live;
mod picture;

use maud::{DOCTYPE, Markup, PreEscaped, html};

fn document(title: &str, own_style: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) (PreEscaped(own_style)) }
            }
            body { (body) }
        }
    };
    page.into_string()
}
