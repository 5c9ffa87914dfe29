//! The tokenizer and the recursive-descent parser of expressions.

use super::functions::{self, Code, FUNCTIONS, Function};
use super::{Fault, MAX_CHARACTERS, MAX_DEPTH, Op, Program};

struct Parser<'a> {
    tokens: Vec<(usize, Token)>,
    at: usize,
    depth: usize,
    names: &'a [&'a str],
    /// For each leaf of the program, its place among the names.
    used: Vec<usize>,
}

/// The program, and for each of its leaves that leaf's place in `names`.
pub fn parse(text: &str, names: &[&str]) -> Result<(Program, Vec<usize>), Fault> {
    let mut parser = Parser { tokens: tokens(text)?, at: 0, depth: 0, names, used: Vec::new() };
    let code = parser.sum()?;
    match parser.peek() {
        Token::End => Ok((Program { height: height(&code), steps: code.0 }, parser.used)),
        Token::Sign(')') => Err(parser.fault("this ')' closes nothing".into())),
        _ => Err(parser.expected("an operator")),
    }
}

fn height(code: &Code) -> usize {
    let heights = code.0.iter().scan(0, |height, step| {
        *height = *height + 1 - step.op.operands();
        Some(*height)
    });
    heights.max().unwrap_or(1)
}

fn too_deep(column: usize) -> Fault {
    Fault { column, cause: format!("it is nested more than {MAX_DEPTH} deep") }
}

impl Parser<'_> {
    fn peek(&self) -> &Token {
        &self.tokens[self.at].1
    }

    fn column(&self) -> usize {
        self.tokens[self.at].0
    }

    fn fault(&self, cause: String) -> Fault {
        Fault { column: self.column(), cause }
    }

    fn expected(&self, what: &str) -> Fault {
        self.fault(format!("expected {what}, but found {}", self.peek()))
    }

    /// Takes the next token if it is one of these signs.
    fn take(&mut self, signs: &str) -> Option<char> {
        let &Token::Sign(sign) = self.peek() else { return None };
        self.at += usize::from(signs.contains(sign));
        signs.contains(sign).then_some(sign)
    }

    fn sum(&mut self) -> Result<Code, Fault> {
        let column = self.column();
        let mut code = self.product()?;
        while let Some(sign) = self.take("+-") {
            let term = self.product()?;
            code = code.with(Op::Add, if sign == '-' { term.then(Op::Negate) } else { term });
        }
        if height(&code) > MAX_DEPTH { Err(too_deep(column)) } else { Ok(code) }
    }

    fn product(&mut self) -> Result<Code, Fault> {
        let mut code = self.factor()?;
        while let Some(sign) = self.take("*/%") {
            let op = match sign {
                '*' => Op::Multiply,
                '/' => Op::Divide,
                _ => Op::Modulo,
            };
            code = code.with(op, self.factor()?);
        }
        Ok(code)
    }

    /// Every recursion passes through here. A power binds tighter than the signs before it.
    fn factor(&mut self) -> Result<Code, Fault> {
        if self.depth > MAX_DEPTH {
            return Err(too_deep(self.column()));
        }
        self.depth += 1;
        let minuses = std::iter::from_fn(|| self.take("+-")).filter(|&sign| sign == '-').count();
        let mut code = self.operand()?;
        if self.take("^").is_some() {
            code = code.power(self.factor()?);
        }
        self.depth -= 1;
        Ok(if minuses % 2 == 1 { code.then(Op::Negate) } else { code })
    }

    fn operand(&mut self) -> Result<Code, Fault> {
        let (column, token) = self.tokens[self.at].clone();
        if matches!(token, Token::End | Token::Sign(_)) && token != Token::Sign('(') {
            return Err(self.expected("a number, a name or '('"));
        }
        self.at += 1;
        let named = match token {
            Token::Number(number) => return Ok(Code::number(number)),
            Token::Name(name) => match (functions::function(&name), self.take("(")) {
                (Some(function), Some(_)) => return self.call(&name, function, column),
                (Some(_), None) => {
                    Err(format!("the function '{name}' needs arguments in brackets"))
                }
                (None, None) => self.value(&name),
                (None, Some(_)) if self.value(&name).is_ok() => {
                    Err(format!("'{name}' takes no arguments; a product needs '*'"))
                }
                (None, Some(_)) => {
                    let known = FUNCTIONS.map(|entry| entry.0).join(", ");
                    Err(format!("there is no function '{name}'; there are {known}"))
                }
            },
            _ => return self.sum().and_then(|code| self.close(column, "").map(|()| code)),
        };
        named.map_err(|cause| Fault { column, cause })
    }

    fn close(&mut self, opened: usize, also: &str) -> Result<(), Fault> {
        match self.take(")") {
            Some(_) => Ok(()),
            None if *self.peek() == Token::End => {
                Err(self.fault(format!("the '(' at column {opened} is not closed")))
            }
            None => Err(self.expected(&format!("an operator{also} or ')'"))),
        }
    }

    fn call(&mut self, name: &str, function: Function, column: usize) -> Result<Code, Fault> {
        let opened = self.tokens[self.at - 1].0;
        let mut arguments = Vec::new();
        if *self.peek() != Token::Sign(')') {
            arguments.push(self.sum()?);
            while self.take(",").is_some() {
                arguments.push(self.sum()?);
            }
        }
        self.close(opened, ", ','")?;
        let given = arguments.len();
        let (min, max) = function.takes().into_inner();
        function.call(arguments).ok_or_else(|| {
            let noun = if max == 1 { "argument" } else { "arguments" };
            let more = if max > min { " or more" } else { "" };
            Fault { column, cause: format!("'{name}' takes {min}{more} {noun}, not {given}") }
        })
    }

    fn value(&mut self, name: &str) -> Result<Code, String> {
        if let Some(code) = functions::value(name) {
            return Ok(code);
        }
        let Some(place) = self.names.iter().position(|&known| known == name) else {
            let known = [&["x", "y", "z", "pi", "e"], self.names].concat().join(", ");
            return Err(format!("there is no value '{name}'; there are {known}"));
        };
        let leaf = self.used.iter().position(|&used| used == place).unwrap_or_else(|| {
            self.used.push(place);
            self.used.len() - 1
        });
        Ok(Code::of(Op::Leaf, leaf as f64))
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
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
fn tokens(text: &str) -> Result<Vec<(usize, Token)>, Fault> {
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
