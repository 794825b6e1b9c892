use regex::Regex;

use super::Team;

/// Regular expressions that each name a member. The first that matches wins.
#[derive(Clone, Debug, Default)]
pub struct Rules(Vec<(Regex, String)>);

impl Rules {
    /// Adds a rule. A bad expression or an unknown member is an error of the team.
    pub fn add(&mut self, expression: &str, to: &str, team: &mut Team) {
        team.member(to, "a rule");
        match Regex::new(expression) {
            Ok(regex) => self.0.push((regex, to.to_owned())),
            Err(error) => {
                let cause = error.to_string();
                let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
                team.require(false, format_args!("`{expression}` is not a regular expression: {cause}"));
            }
        }
    }

    /// The member that the first matching rule names.
    pub fn pick(&self, text: &str) -> Option<&str> {
        self.0.iter().find(|(regex, _)| regex.is_match(text)).map(|(_, to)| &**to)
    }

    /// Whether there are no rules.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
