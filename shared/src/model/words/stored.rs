//! Stores one value under two JSON keys: as text, and as data.
//!
//! For example, a status has `"reason": "idle for 2h"` and `"because": {"idle": [7200, 0]}`. Scripts and earlier
//! releases read the text. This release reads the data, and falls back to the text where there is no data that it knows.

/// Defines a module for `#[serde(flatten, with = "…")]` that uses these two keys.
macro_rules! text_and_data {
    ($module:ident, $text:literal, $data:literal) => {
        pub(crate) mod $module {
            use serde::de::DeserializeOwned;
            use serde::{Deserialize, Deserializer, Serialize, Serializer};

            #[derive(Serialize, Deserialize)]
            struct Both<Data> {
                #[serde(rename = $text, default)]
                text: String,
                #[serde(rename = $data, skip_serializing_if = "Option::is_none")]
                data: Option<Data>,
            }

            pub(crate) fn serialize<T, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error>
            where
                T: Serialize + ToString + From<String> + PartialEq,
            {
                let text = value.to_string();
                let data = (T::from(text.clone()) != *value).then_some(value);
                Both { text, data }.serialize(serializer)
            }

            pub(crate) fn deserialize<'de, T, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error>
            where
                T: DeserializeOwned + From<String>,
            {
                let Both { text, data } = Both::<serde_json::Value>::deserialize(deserializer)?;
                Ok(data
                    .and_then(|data| T::deserialize(data).ok())
                    .unwrap_or_else(|| text.into()))
            }
        }
    };
}

text_and_data!(reason, "reason", "because");
text_and_data!(why, "why", "because");
text_and_data!(by, "by", "actor");
text_and_data!(did, "did", "deed");
