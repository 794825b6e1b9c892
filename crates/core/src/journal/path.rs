//! The syntax of journal paths.

use std::borrow::Cow;

/// Keeps a name from being read as part of a path's structure.
pub(crate) fn escape_name(name: &str) -> Cow<'_, str> {
    if name.contains(['%', '/', '#']) {
        name.replace('%', "%25").replace('/', "%2F").replace('#', "%23").into()
    } else {
        name.into()
    }
}

pub(crate) fn format_task_path(graph_path: &str, step: u64, index: u32, node: &str) -> String {
    format!("{graph_path}/{step}.{index}:{}", escape_name(node))
}

/// The escaped name of the node, if `segment` is a task's.
pub(crate) fn parse_task_segment(segment: &str) -> Option<&str> {
    let (numbers, node) = segment.split_once(':')?;
    let (step, index) = numbers.split_once('.')?;
    (step.parse::<u64>().is_ok() && index.parse::<u32>().is_ok()).then_some(node)
}

/// Each segment of `path` with the path before it, from the outermost inwards.
pub(crate) fn split_segments(path: &str) -> impl Iterator<Item = (&str, &str)> {
    path.match_indices('/')
        .map(|(start, _)| (&path[..start], path[start + 1..].split('/').next().unwrap_or_default()))
}

/// Every path that starts with `path` and a slash: `0` is the character after `/`.
pub(crate) fn get_subpath_range(path: &str) -> std::ops::Range<String> {
    format!("{path}/")..format!("{path}0")
}
