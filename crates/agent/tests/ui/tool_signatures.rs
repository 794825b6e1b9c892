use consort_agent::*;

#[tool]
fn undocumented() -> Result<()> {
    Ok(())
}

/// Borrows its argument.
#[tool]
fn borrowed(order: &str) -> Result<()> {
    Ok(())
}

/// Returns nothing.
#[tool]
fn no_return_type() {}

/// Returns no `Result`.
#[tool]
fn plain_return_type() -> String {
    String::new()
}

fn main() {}
