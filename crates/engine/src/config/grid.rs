//! Policies that differ from one of the config's in a few settings.

use super::Config;
use super::policy_table::PolicyTable;

const MOST_POLICIES: usize = 200;

impl Config {
    /// Adds a policy for each combination of a policy's values, and gives their names. An axis is `POLICY.SETTING=A,B,…`.
    pub fn add_grid(&mut self, axes: &[String]) -> Result<Vec<String>, String> {
        let mut points: Vec<(&str, Vec<(&str, &str)>)> = Vec::new();
        for axis in axes {
            let parts = axis.split_once('=').and_then(|(left, values)| Some((left.trim().rsplit_once('.')?, values)));
            let ((policy, setting), values) =
                parts.ok_or_else(|| format!("{axis} is not a grid, such as ucb.optimism=0.5,1,2"))?;
            let mut own: Vec<_> =
                points.extract_if(.., |(other, _)| *other == policy).map(|(_, point)| point).collect();
            own.extend(own.is_empty().then(Vec::new));
            for point in own {
                points
                    .extend(values.split(',').map(|value| (policy, [&point[..], &[(setting, value.trim())]].concat())));
            }
            if points.len() > MOST_POLICIES {
                return Err(format!("the limit is {MOST_POLICIES} policies in a grid"));
            }
        }
        points.into_iter().map(|(policy, point)| self.add_point(policy, &point)).collect()
    }

    fn add_point(&mut self, policy: &str, point: &[(&str, &str)]) -> Result<String, String> {
        let usual = *self.policy(policy)?.policy.learning().ok_or_else(|| format!("`{policy}` has no settings"))?;
        let name = point.iter().fold(policy.to_owned(), |name, (setting, value)| format!("{name} {setting}={value}"));
        let line = |&(setting, value): &(&str, &str)| {
            let is_bare = value.parse::<f64>().is_ok() || value.parse::<bool>().is_ok();
            format!("{setting} = {}\n", if is_bare { value.into() } else { toml::Value::from(value).to_string() })
        };
        let table = toml::from_str::<PolicyTable>(&point.iter().map(line).collect::<String>());
        let table = table.map_err(|error| format!("`{name}`: {}", error.message()))?;
        let resolved = table.resolve_over(usual, &self.models, &mut self.shapings);
        self.policies.insert(name.clone(), resolved.map_err(|fault| format!("`{name}`: {}", fault.reason))?);
        Ok(name)
    }
}

#[test]
fn a_grid_varies_a_setting_that_its_policy_already_allows() {
    let table = |least, first| {
        format!(
            "{{ engagement = 'history', least_clicks = {least}, position = 'dropped-views', first_dropped_slot = {first} }}"
        )
    };
    let mut config = Config::from_toml(&format!("policies = {{ a = {}, b = {} }}", table(1, 7), table(3, 5))).unwrap();
    let names = config.add_grid(&["a.least_clicks=2,3".into(), "a.first_dropped_slot=5".into()]).unwrap();
    assert_eq!(
        names.iter().map(|name| config.policies[name] == config.policies["b"]).collect::<Vec<_>>(),
        [false, true]
    );
}
