//! Brace expansion: `a{b,c}` and `{1..3}`.

use std::ops::Range;

use super::lexer::NESTING_MAX;
use super::syntax::{Part, Word};

const WORDS_MAX: usize = 10_000;
/// What a word costs beyond its text, in bytes of work.
const WORD_WORK: usize = 64;

#[derive(Clone, Copy)]
enum Atom<'a> {
    Bare(char),
    Whole(&'a Part),
}

type Atoms<'a> = Vec<Atom<'a>>;

struct Expander<'a, 'w> {
    atoms: &'a [Atom<'a>],
    /// For a `{` or a `,`: the next `,` or `}` of the same braces.
    next: Vec<Option<usize>>,
    work: &'w mut usize,
}

pub(super) fn has_braces(word: &Word) -> bool {
    word.0.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{')))
}

/// The words that `word` stands for, unless they are too many or only the shell can tell.
pub(super) fn expand(word: &Word, work: &mut usize) -> Option<Vec<Word>> {
    let mut atoms = Vec::new();
    for part in &word.0 {
        match part {
            Part::Bare(text) => atoms.extend(text.chars().map(Atom::Bare)),
            _ => atoms.push(Atom::Whole(part)),
        }
    }
    let words = Expander { atoms: &atoms, next: links(&atoms), work }.words(0..atoms.len(), 0)?;
    // `{$,}HOME` makes a variable of two harmless halves.
    let splices = words.len() > 1 && atoms.iter().any(|atom| matches!(atom, Atom::Bare('$')));
    (!splices).then(|| words.iter().filter(|atoms| !atoms.is_empty()).map(|atoms| to_word(atoms)).collect())
}

fn links(atoms: &[Atom]) -> Vec<Option<usize>> {
    let (mut next, mut open) = (vec![None; atoms.len()], Vec::<Vec<usize>>::new());
    for (at, atom) in atoms.iter().enumerate() {
        match atom {
            Atom::Bare('{') => open.push(vec![at]),
            Atom::Bare(',') => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            Atom::Bare('}') => {
                let marks = open.pop().unwrap_or_default();
                marks.into_iter().rev().fold(at, |after, mark| {
                    next[mark] = Some(after);
                    mark
                });
            }
            _ => {}
        }
    }
    next
}

impl<'a> Expander<'a, '_> {
    fn words(&mut self, range: Range<usize>, depth: usize) -> Option<Vec<Atoms<'a>>> {
        let mut words = vec![Vec::new()];
        let mut at = range.start;
        while at < range.end {
            let (choices, end) = self.choices(at, depth)?;
            let size: usize = choices.iter().flatten().map(Atom::len).sum();
            self.spend(size.saturating_mul(words.len()))?;
            if let [only] = choices.as_slice() {
                words.iter_mut().for_each(|word| word.extend(only));
            } else {
                let copied: usize =
                    words.iter().map(|word| word.iter().map(Atom::len).sum::<usize>() + WORD_WORK).sum();
                (words.len() * choices.len() <= WORDS_MAX).then_some(())?;
                self.spend(copied.saturating_mul(choices.len()))?;
                words = words
                    .iter()
                    .flat_map(|word| choices.iter().map(move |end| [&word[..], end].concat()))
                    .collect();
            }
            at = end + 1;
        }
        Some(words)
    }

    /// What the atom at `start` stands for, and the last atom that this takes in.
    fn choices(&mut self, start: usize, depth: usize) -> Option<(Vec<Atoms<'a>>, usize)> {
        let itself = Some((vec![vec![self.atoms[start]]], start));
        let (Atom::Bare('{'), Some(first)) = (self.atoms[start], self.next[start]) else { return itself };
        if matches!(self.atoms[first], Atom::Bare('}')) {
            let Some((from, to, step)) = bounds(&self.atoms[start + 1..first]) else { return itself };
            let items = sequence(&from, &to, step)?;
            self.spend(items.len() * WORD_WORK)?;
            return Some((items.iter().map(|item| item.chars().map(Atom::Bare).collect()).collect(), first));
        }
        let (mut choices, mut mark) = (Vec::new(), start);
        while let Some(next) = self.next[mark] {
            (depth < NESTING_MAX && choices.len() <= WORDS_MAX).then_some(())?;
            choices.extend(self.words(mark + 1..next, depth + 1)?);
            mark = next;
        }
        Some((choices, mark))
    }

    fn spend(&mut self, work: usize) -> Option<()> {
        *self.work = self.work.saturating_sub(work);
        (*self.work > 0).then_some(())
    }
}

impl Atom<'_> {
    fn len(&self) -> usize {
        match self {
            Atom::Bare(_) => 1,
            Atom::Whole(part) => part.text().len() + 1,
        }
    }
}

/// The ends and the step of `1..9`, `1..9..2` or `a..z`.
fn bounds(atoms: &[Atom]) -> Option<(String, String, usize)> {
    let bare = |atom: &Atom| if let Atom::Bare(c) = atom { Some(*c).filter(|c| *c != '{') } else { None };
    let text: String = atoms.iter().map(bare).collect::<Option<_>>()?;
    let mut fields = text.splitn(3, "..");
    let (from, to) = (fields.next()?, fields.next()?);
    let step = fields.next().map_or(Some(1), |step| step.parse::<isize>().ok())?.unsigned_abs().max(1);
    let is_number = |end: &str| end.parse::<i64>().is_ok();
    let is_letter = |end: &str| matches!(end.as_bytes(), [letter] if letter.is_ascii_alphabetic());
    let is_range = is_number(from) && is_number(to) || is_letter(from) && is_letter(to);
    is_range.then(|| (from.to_owned(), to.to_owned(), step))
}

fn sequence(from: &str, to: &str, step: usize) -> Option<Vec<String>> {
    let value = |end: &str| end.parse::<i128>().ok().or(end.bytes().next().map(i128::from));
    let (first, last) = (value(from)?, value(to)?);
    let is_padded =
        |end: &str| end.trim_start_matches('-').strip_prefix('0').is_some_and(|rest| !rest.is_empty());
    let width = if is_padded(from) || is_padded(to) { from.len().max(to.len()) } else { 0 };
    let step = i128::try_from(step).ok()?;
    let steps = (last - first).abs() / step;
    (steps < WORDS_MAX as i128 && width <= 20).then_some(())?;
    let item = |n: i128| {
        let value = first + n * step * (last - first).signum();
        if from.parse::<i64>().is_ok() {
            Some(format!("{value:0width$}"))
        } else {
            u8::try_from(value).ok().filter(u8::is_ascii_alphabetic).map(|letter| char::from(letter).into())
        }
    };
    (0..=steps).map(item).collect()
}

fn to_word(atoms: &[Atom]) -> Word {
    let mut word = Word::default();
    for atom in atoms {
        match atom {
            Atom::Bare(c) => word.push_bare(*c),
            Atom::Whole(part) => word.0.push(Part::clone(part)),
        }
    }
    word
}
