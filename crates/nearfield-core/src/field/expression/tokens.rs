//! Cuts the text of an expression into numbers, names and signs.

use super::{Fault, MAX_CHARACTERS};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Number(f64),
    Name(String),
    Sign(char),
    End,
}

impl std::fmt::Display for Token {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => write!(formatter, "the number {number}"),
            Self::Name(name) => write!(formatter, "'{name}'"),
            Self::Sign(sign) => write!(formatter, "'{sign}'"),
            Self::End => formatter.write_str("the end"),
        }
    }
}

/// Each token with its column. The last is the end.
pub fn tokens(text: &str) -> Result<Vec<(usize, Token)>, Fault> {
    let text: Vec<char> = text.chars().take(MAX_CHARACTERS + 1).collect();
    if text.len() > MAX_CHARACTERS {
        let cause = format!("an expression has at most {MAX_CHARACTERS} characters");
        return Err(Fault { column: text.len(), cause });
    }
    let mut tokens = Vec::new();
    let mut at = 0;
    while let Some(&first) = text.get(at) {
        let rest = &text[at..];
        let column = at + 1;
        let (token, length) = match first {
            _ if first.is_whitespace() => (None, 1),
            '*' if rest.get(1) == Some(&'*') => (Some(Token::Sign('^')), 2),
            '+' | '-' | '*' | '/' | '%' | '^' | '(' | ')' | ',' => (Some(Token::Sign(first)), 1),
            '0'..='9' | '.' => {
                let word: String = rest[..number_length(rest)].iter().collect();
                let number = word.parse().ok().filter(|number: &f64| number.is_finite());
                let cause = || Fault { column, cause: format!("'{word}' is not a finite number") };
                (Some(Token::Number(number.ok_or_else(cause)?)), word.len())
            }
            _ if first.is_alphabetic() || first == '_' => {
                let length = rest.iter().take_while(|c| c.is_alphanumeric() || **c == '_').count();
                (Some(Token::Name(rest[..length].iter().collect())), length)
            }
            _ => return Err(Fault { column, cause: format!("{first:?} has no meaning here") }),
        };
        tokens.extend(token.map(|token| (column, token)));
        at += length;
    }
    tokens.push((text.len() + 1, Token::End));
    Ok(tokens)
}

fn number_length(text: &[char]) -> usize {
    let digits = |from: usize| {
        from + text[from..].iter().take_while(|c| c.is_ascii_digit() || **c == '.').count()
    };
    let end = digits(0);
    match text[end..] {
        ['e' | 'E', '0'..='9', ..] => digits(end + 1),
        ['e' | 'E', '+' | '-', '0'..='9', ..] => digits(end + 2),
        _ => end,
    }
}
