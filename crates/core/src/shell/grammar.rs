//! Makes a tree of a line's outline with brush-parser's grammar.
//!
//! The grammar sees operators, reserved words, and a number in the place of each simple command.
//! Brush's own tokenizer and word parser are kept from the text, because they recurse without
//! bound, panic on some lines (`ls 99999999999>a`) and lose commands in others (`cat <<A; ls $(rm a)`).

use std::rc::Rc;

use brush_parser::ast::{self, CompoundCommand};
use brush_parser::{ParserOptions, SourceSpan, Token};

use super::lexer::NOT_BASH;
use super::syntax::{Link, Node, Simple, Word};

#[derive(Default)]
pub(super) struct Outline {
    tokens: Vec<Token>,
    leaves: Vec<Option<Node>>,
    last: Last,
    span: SourceSpan,
    is_malformed: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Last {
    #[default]
    Other,
    Leaf,
    OpenParenthesis,
    CompoundEnd,
}

impl Outline {
    pub fn operator(&mut self, operator: &str) {
        // The grammar would take `( (` for arithmetic.
        if operator == "(" && self.last == Last::OpenParenthesis {
            self.operator("\n");
        }
        self.tokens.push(Token::Operator(operator.to_owned(), self.span.clone()));
        self.last = match operator {
            "(" => Last::OpenParenthesis,
            ")" => Last::CompoundEnd,
            _ => Last::Other,
        };
    }

    pub fn end_patterns(&mut self) {
        self.operator(")");
        self.last = Last::Other;
    }

    pub fn reserved(&mut self, word: &str) {
        // After `]]` or `))` a reserved word needs no separator, but after a number it does.
        if self.last == Last::Leaf
            && matches!(word, "then" | "do" | "}" | "fi" | "done" | "else" | "elif" | "esac")
        {
            self.operator(";");
        }
        self.is_malformed |= self.last == Last::Leaf && !matches!(word, "in" | "{");
        self.tokens.push(Token::Word(word.to_owned(), self.span.clone()));
        self.last =
            if matches!(word, "}" | "fi" | "done" | "esac") { Last::CompoundEnd } else { Last::Other };
    }

    pub fn leaf(&mut self, simple: Simple) {
        if self.last == Last::CompoundEnd && simple.words.is_empty() && simple.variables.is_empty() {
            self.operator(">");
        }
        self.number(Node::Simple(simple));
    }

    pub fn data(&mut self, words: Vec<Word>) {
        self.number(Node::Data(words));
    }

    fn number(&mut self, leaf: Node) {
        self.tokens.push(Token::Word(self.leaves.len().to_string(), self.span.clone()));
        self.leaves.push(Some(leaf));
        self.last = Last::Leaf;
    }

    /// After a fault, which this may find, the tree is the simple commands in a row.
    pub fn into_tree(mut self, fault: &mut Option<&'static str>) -> Node {
        let mut nodes = Vec::new();
        if fault.is_none() {
            match brush_parser::parse_tokens(&self.tokens, &ParserOptions::default()) {
                Ok(program) => nodes.extend(program.complete_commands.iter().map(|list| self.list(list))),
                Err(_) => self.is_malformed = true,
            }
        }
        if self.is_malformed || self.leaves.iter().any(Option::is_some) {
            fault.get_or_insert(NOT_BASH);
            nodes.extend(self.leaves.into_iter().flatten());
        }
        in_a_row(nodes)
    }

    fn take(&mut self, number: &str) -> Node {
        let leaf = number.parse().ok().and_then(|number: usize| self.leaves.get_mut(number)?.take());
        leaf.unwrap_or_else(|| self.malformed())
    }

    fn malformed(&mut self) -> Node {
        self.is_malformed = true;
        Node::NOTHING
    }

    fn list(&mut self, list: &ast::CompoundList) -> Node {
        let item = |ast::CompoundListItem(chain, separator): &_| match separator {
            ast::SeparatorOperator::Sequence => self.chain(chain),
            ast::SeparatorOperator::Async => Node::Subshell(self.chain(chain).into()),
        };
        in_a_row(list.0.iter().map(item).collect())
    }

    fn chain(&mut self, chain: &ast::AndOrList) -> Node {
        let first = self.pipeline(&chain.first);
        let link = |next: &ast::AndOr| match next {
            ast::AndOr::And(pipeline) => (Link::And, self.pipeline(pipeline)),
            ast::AndOr::Or(pipeline) => (Link::Or, self.pipeline(pipeline)),
        };
        let rest: Vec<_> = chain.additional.iter().map(link).collect();
        if rest.is_empty() { first } else { Node::Chain(first.into(), rest) }
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) -> Node {
        let node = match pipeline.seq.as_slice() {
            [command] => self.command(command),
            commands => Node::Pipe(commands.iter().map(|command| self.command(command)).collect()),
        };
        if pipeline.bang { perhaps(node) } else { node }
    }

    fn command(&mut self, command: &ast::Command) -> Node {
        match command {
            ast::Command::Simple(ast::SimpleCommand { word_or_name: Some(number), .. }) => {
                self.take(&number.value)
            }
            ast::Command::Compound(compound, redirects) => self.redirected(compound, redirects.as_ref()),
            ast::Command::Function(ast::FunctionDefinition { fname, body }) => {
                let (name, body) = (self.take(&fname.value), self.redirected(&body.0, body.1.as_ref()));
                match &name {
                    Node::Data(words) | Node::Simple(Simple { words, .. }) if words.len() == 1 => {
                        Node::Function(words[0].text(), Rc::new(body))
                    }
                    _ => Node::List(vec![self.malformed(), name, body]),
                }
            }
            _ => self.malformed(),
        }
    }

    fn redirected(&mut self, compound: &CompoundCommand, redirects: Option<&ast::RedirectList>) -> Node {
        let node = self.compound(compound);
        let Some(ast::IoRedirect::File(_, _, ast::IoFileRedirectTarget::Filename(number))) =
            redirects.and_then(|redirects| redirects.0.first())
        else {
            return node;
        };
        match self.take(&number.value) {
            Node::Simple(simple) => Node::Redirected(node.into(), simple.redirects),
            other => Node::List(vec![node, other]),
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) -> Node {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => Node::Subshell(self.list(&subshell.list).into()),
            CompoundCommand::ForClause(clause) => {
                let header = self.take(&clause.variable_name);
                Node::List(vec![header, Node::Loop(self.list(&clause.body.list).into())])
            }
            CompoundCommand::WhileClause(clause) => {
                Node::Loop(branch(self.list(&clause.0), self.list(&clause.1.list)).into())
            }
            CompoundCommand::UntilClause(clause) => {
                Node::Loop(branch(perhaps(self.list(&clause.0)), self.list(&clause.1.list)).into())
            }
            CompoundCommand::IfClause(clause) => {
                let mut branches = vec![branch(self.list(&clause.condition), self.list(&clause.then))];
                for other in clause.elses.iter().flatten() {
                    let condition = other.condition.as_ref().map_or(Node::NOTHING, |list| self.list(list));
                    branches.push(branch(condition, self.list(&other.body)));
                }
                in_a_row(branches)
            }
            CompoundCommand::CaseClause(clause) => {
                let mut nodes = vec![self.take(&clause.value.value)];
                for case in &clause.cases {
                    nodes.extend(case.patterns.iter().map(|number| self.take(&number.value)));
                    nodes.extend(case.cmd.as_ref().map(|list| perhaps(self.list(list))));
                }
                Node::List(nodes)
            }
            _ => self.malformed(),
        }
    }
}

fn in_a_row(nodes: Vec<Node>) -> Node {
    <[Node; 1]>::try_from(nodes).map_or_else(Node::List, |[only]| only)
}

/// `body` runs if `condition` succeeds, and what follows runs either way.
fn branch(condition: Node, body: Node) -> Node {
    Node::Chain(condition.into(), vec![(Link::And, body), (Link::Or, Node::NOTHING)])
}

fn perhaps(node: Node) -> Node {
    branch(Node::NOTHING, node)
}
