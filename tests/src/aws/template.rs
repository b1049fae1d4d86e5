//! Reads `infra/template.yaml`, so that the tests deploy what it says.

use anyhow::{Context, Result};
use clusternap_core::model::Labels;
use clusternap_core::model::manifest::{Fields, documents};
use serde_json::Value;

use crate::process::repository;

pub const ACCOUNT: &str = "123456789012";
pub const REGION: &str = "eu-west-1";
pub const FUNCTIONS: [&str; 5] = ["Scheduler", "Reconciler", "Webhook", "Slack", "Dashboard"];

pub struct Template {
    pub body: Value,
    pub stack: String,
}

/// One AWS call, as IAM sees it.
#[derive(Debug)]
pub struct Access {
    pub action: String,
    pub resource: String,
    pub leading_key: Option<String>,
}

fn glob(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == text,
        Some((head, tail)) => text
            .strip_prefix(head)
            .is_some_and(|rest| (0..=rest.len()).any(|skip| rest.get(skip..).is_some_and(|rest| glob(tail, rest)))),
    }
}

impl Template {
    pub fn read(stack: &str) -> Result<Self> {
        let text = std::fs::read_to_string(repository().join("infra/template.yaml"))?;
        Ok(Self {
            body: documents("template.yaml", &text)?
                .pop()
                .context("the template is empty")?,
            stack: stack.into(),
        })
    }

    pub fn properties(&self, resource: &str) -> &Value {
        &self.body["Resources"][resource]["Properties"]
    }

    /// What `Ref` gives. moto takes a secret's name wherever AWS takes its ARN.
    pub fn reference(&self, name: &str) -> String {
        match name {
            "AWS::StackName" => self.stack.clone(),
            "AWS::Partition" => "aws".into(),
            "AWS::Region" => REGION.into(),
            "AWS::AccountId" => ACCOUNT.into(),
            "SlackClientId" => crate::slack::CLIENT_ID.into(),
            _ => self.body["Parameters"][name]
                .optional("/Default")
                .unwrap_or_else(|| format!("{}-{name}", self.stack)),
        }
    }

    pub fn resolve(&self, value: &Value) -> Vec<String> {
        if let Some(list) = value.as_array() {
            return list.iter().flat_map(|item| self.resolve(item)).collect();
        }
        let substitute = |text: &str| {
            let mut parts = text.split("${");
            let head = parts.next().unwrap_or_default().to_string();
            parts
                .filter_map(|part| part.split_once('}'))
                .fold(head, |done, (name, rest)| done + &self.reference(name) + rest)
        };
        let named = value["Ref"]
            .as_str()
            .or(value["Fn::GetAtt"][0].as_str())
            .map(|name| self.reference(name));
        named
            .or(value["Fn::Sub"].as_str().map(substitute))
            .or(value.optional(""))
            .into_iter()
            .collect()
    }

    pub fn environment(&self, function: &str) -> Labels {
        let sources = [&self.body["Globals"]["Function"], self.properties(function)];
        let variables = sources
            .into_iter()
            .filter_map(|source| source["Environment"]["Variables"].as_object())
            .flatten();
        variables
            .map(|(name, value)| (name.clone(), self.resolve(value).concat()))
            .collect()
    }

    pub fn allows(&self, function: &str, access: &Access) -> bool {
        let role = self.properties(
            self.properties(function)["Role"]["Fn::GetAtt"][0]
                .as_str()
                .unwrap_or_default(),
        );
        let matches = |patterns: &Value, text: &str| self.resolve(patterns).iter().any(|pattern| glob(pattern, text));
        role.list("/Policies")
            .iter()
            .flat_map(|policy| policy.list("/PolicyDocument/Statement"))
            .any(|statement| {
                let keys = &statement["Condition"]["ForAllValues:StringLike"]["dynamodb:LeadingKeys"];
                let meets_condition = statement["Condition"].is_null()
                    || access.leading_key.as_ref().is_some_and(|key| matches(keys, key));
                statement["Effect"] == "Allow"
                    && matches(&statement["Action"], &access.action)
                    && matches(&statement["Resource"], &access.resource)
                    && meets_condition
            })
    }
}
