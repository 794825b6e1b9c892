//! Figures as text. Rounding never turns "nearly all" into "all", or "a little" into "nothing".

/// A share from 0 to 1, such as `79.6%`, `>99.9%` or `100%`. `None` is `-`.
pub fn format_percent(share: Option<f64>) -> String {
    match share {
        None => "-".into(),
        Some(share) if share <= 0.0 || share >= 1.0 => format!("{:.0}%", share * 100.0),
        Some(share) if share < 0.0005 => "<0.1%".into(),
        Some(share) if share >= 0.9995 => ">99.9%".into(),
        Some(share) => format!("{:.1}%", share * 100.0),
    }
}

/// A difference of two shares in percentage points, with its sign.
pub fn format_points(difference: Option<f64>) -> String {
    let points = difference.unwrap_or(0.0) * 100.0;
    format!("{points:+.*}", count_decimals(points, 1, 1))
}

/// `value` with `min_decimals`, or with as many as two significant digits need. `None` is `-`.
pub fn format_number(value: Option<f64>, min_decimals: usize) -> String {
    value.map_or("-".into(), |value| format!("{value:.*}", count_decimals(value, min_decimals, 2)))
}

/// Such as `p = 0.032` or `p < 0.001`.
pub fn format_p_value(p_value: f64) -> String {
    if p_value < 0.001 { "p < 0.001".into() } else { format!("p = {p_value:.3}") }
}

fn count_decimals(value: f64, min_decimals: usize, significant_digits: usize) -> usize {
    // Anything smaller is the rounding error of a sum.
    const EPSILON: f64 = 1e-12;
    if !(EPSILON..1.0).contains(&value.abs()) {
        return min_decimals;
    }
    min_decimals.max(-value.abs().log10().floor() as usize + significant_digits - 1)
}

/// The start of `text`, in at most `max_bytes` and an ellipsis.
pub(crate) fn truncate_text(text: &str, max_bytes: usize) -> String {
    let start = &text[..text.floor_char_boundary(max_bytes)];
    if start.len() < text.len() { format!("{start}…") } else { text.to_owned() }
}

pub(crate) fn format_list(items: impl IntoIterator<Item = impl ToString>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}
