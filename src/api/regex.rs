//! Regular expressions that come in a request.

use regex_lite::{Regex, RegexBuilder};
use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{Ast, Flags, GroupKind};

const MAX_LENGTH: usize = 20_000;
const MAX_COMPILED_BYTES: usize = 512 * 1024;

/// For `is_match` alone: its groups capture nothing, because a search with captures takes memory
/// for every group in every state.
pub fn compile(pattern: &str) -> Result<Regex, String> {
    if pattern.len() > MAX_LENGTH {
        return Err(format!("it is longer than {MAX_LENGTH} bytes"));
    }
    let mut syntax = Parser::new().parse(pattern).map_err(|error| error.kind().to_string())?;
    stop_capturing(&mut syntax);
    let compiled = RegexBuilder::new(&syntax.to_string()).size_limit(MAX_COMPILED_BYTES).build();
    compiled.map_err(|error| error.to_string())
}

fn stop_capturing(syntax: &mut Ast) {
    match syntax {
        Ast::Group(group) => {
            if group.is_capturing() {
                group.kind = GroupKind::NonCapturing(Flags { span: group.span, items: Vec::new() });
            }
            stop_capturing(&mut group.ast);
        }
        Ast::Repetition(repetition) => stop_capturing(&mut repetition.ast),
        Ast::Alternation(choices) => choices.asts.iter_mut().for_each(stop_capturing),
        Ast::Concat(sequence) => sequence.asts.iter_mut().for_each(stop_capturing),
        _ => {}
    }
}
