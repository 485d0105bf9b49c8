//! What the printers share.

use std::fmt::{Debug, Display};

/// The `Debug` text of a value, with `CamelCase` as `camel_case`.
pub fn snake_case(value: impl Debug) -> String {
    let (mut text, mut previous) = (String::new(), ' ');
    for letter in format!("{value:?}").chars() {
        if letter.is_uppercase() && !previous.is_uppercase() && previous.is_alphanumeric() {
            text.push('_');
        }
        text.push(letter.to_ascii_lowercase());
        previous = letter;
    }
    text
}

pub fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
