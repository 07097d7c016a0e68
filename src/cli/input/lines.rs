//! A first pass over YAML that builds no values: it finds each field's line, and refuses what is past our limits.

use std::collections::BTreeMap;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::plain;

pub(super) const MOST_BYTES: usize = 8 << 20;
pub(super) const MOST_DEPTH: usize = 64;
/// With every alias written out.
pub(super) const MOST_VALUES: usize = 500_000;
/// Deeper or longer paths get the line of their parent.
const LONGEST_PATH: usize = 256;

/// By path, such as `spec.namespaces[0].name`. The object itself has the empty path.
#[derive(Default)]
pub(super) struct Lines(BTreeMap<String, usize>);

impl Lines {
    pub fn of(&self, mut field: &str) -> usize {
        loop {
            match self.0.get(field) {
                Some(line) => return *line,
                None if field.is_empty() => return 1,
                None => field = &field[..field.rfind(['.', '[']).unwrap_or(0)],
            }
        }
    }

    pub fn under(&self, prefix: &str) -> Self {
        let inside =
            self.0.range(prefix.to_owned()..).map_while(|(path, line)| Some((path.strip_prefix(prefix)?, line)));
        let mut lines: BTreeMap<_, _> =
            inside.map(|(path, line)| (path.trim_start_matches('.').into(), *line)).collect();
        lines.insert(String::new(), self.of(prefix));
        Self(lines)
    }
}

/// Of a value with its aliases written out.
#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
    depth: usize,
}

/// A map or a list that has not ended yet.
#[derive(Default)]
struct Open {
    path: String,
    is_map: bool,
    anchor: usize,
    children: usize,
    keys: BTreeMap<String, usize>,
    key: String,
    /// The totals when it began, and the depth of its deepest child.
    before: Size,
}

/// One entry for each document that is not empty, or the line and the problem.
pub(super) fn scan(text: &str) -> Result<Vec<Lines>, (usize, String)> {
    let (mut documents, mut stack) = (Vec::<Lines>::new(), Vec::<Open>::new());
    let (mut anchors, mut total) = (BTreeMap::<usize, Size>::new(), Size::default());
    let mut remembered = 0;
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| (error.marker().line(), error.to_string()))?;
        let line = span.start.line();
        let one = |bytes| Size { values: 1, bytes, depth: 0 };
        let (size, scalar) = match &event {
            Event::Scalar { value, anchor_id, .. } => {
                anchors.insert(*anchor_id, one(value.len()));
                (one(value.len()), Some(value.as_ref()))
            }
            Event::Alias { anchor_id, .. } => {
                (*anchors.get(anchor_id).ok_or((line, "this alias refers to a value that contains it".into()))?, None)
            }
            Event::MappingStart { .. } | Event::SequenceStart { .. } => (one(0), None),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let Some(Open { anchor, before, .. }) = stack.pop() else { continue };
                let (values, bytes) = (total.values - before.values + 1, total.bytes - before.bytes);
                anchors.insert(anchor, Size { values, bytes, depth: before.depth + 1 });
                stack.last_mut().into_iter().for_each(|it| it.before.depth = it.before.depth.max(before.depth + 1));
                continue;
            }
            _ => continue,
        };
        (total.values, total.bytes) = (total.values + size.values, total.bytes + size.bytes);
        if total.values > MOST_VALUES || total.bytes > MOST_BYTES {
            let limit = format!("{MOST_VALUES} values or {} MiB", MOST_BYTES >> 20);
            return Err((line, format!("with its aliases written out, the file is past the limit of {limit}")));
        }
        // The parser keeps a copy of a value for each anchor round it.
        remembered += size.values * stack.iter().filter(|it| it.anchor != 0).count();
        if remembered > MOST_VALUES {
            return Err((
                line,
                format!("with a copy for each anchor, the file is past the limit of {MOST_VALUES} values"),
            ));
        }
        if let Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag: None, .. } = &event {
            let is_key = stack.last().is_some_and(|it| it.is_map && it.children.is_multiple_of(2));
            plain::doubt(value, is_key).map_or(Ok(()), |problem| Err((line, problem)))?;
        }
        if stack.len() + size.depth > MOST_DEPTH {
            return Err((line, format!("this is nested past the limit of {MOST_DEPTH} levels")));
        }
        let path = match (stack.last_mut(), scalar) {
            (Some(parent), _) => {
                parent.before.depth = parent.before.depth.max(size.depth);
                parent.add(scalar, line)?
            }
            (None, Some("" | "~" | "null")) => continue,
            (None, Some(text)) if text.contains('\u{a0}') => {
                return Err((line, "this has a no-break space; use a plain one".into()));
            }
            (None, Some(_)) => return Err((line, "this is text, and not a Kubernetes object".into())),
            (None, None) => {
                documents.push(Lines::default());
                String::new()
            }
        };
        if let Some(lines) = documents.last_mut().filter(|_| path.len() < LONGEST_PATH) {
            lines.0.entry(path.clone()).or_insert(line);
        }
        if let Event::MappingStart { anchor_id, .. } | Event::SequenceStart { anchor_id, .. } = &event {
            let is_map = matches!(event, Event::MappingStart { .. });
            stack.push(Open { path, is_map, anchor: *anchor_id, before: total, ..Default::default() });
        }
    }
    Ok(documents)
}

impl Open {
    /// Returns the path of the new child.
    fn add(&mut self, scalar: Option<&str>, line: usize) -> Result<String, (usize, String)> {
        let index = self.children;
        self.children += 1;
        if !self.is_map {
            return Ok(format!("{}[{index}]", self.path));
        }
        if index.is_multiple_of(2) {
            self.key = scalar.unwrap_or_default().chars().take(LONGEST_PATH).collect();
            let first = scalar.filter(|key| *key != "<<").and_then(|key| self.keys.insert(key.into(), line));
            if let Some(first) = first {
                return Err((line, format!("{} is given twice, first on line {first}; keep one", self.field())));
            }
        }
        Ok(self.field())
    }

    fn field(&self) -> String {
        match self.path.len() {
            0 => self.key.clone(),
            1..LONGEST_PATH => format!("{}.{}", self.path, self.key),
            _ => self.path.clone(),
        }
    }
}
