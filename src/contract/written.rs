//! How a contract's values are written in TOML and in a store.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::model::{Counter, Next};
use super::path::Path;

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One string or a list of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Many<T>(pub Vec<T>);

impl<T> Many<T> {
    pub fn one(value: T) -> Self {
        Self(vec![value])
    }
}

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<T> for Many<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl<T> std::ops::Deref for Many<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Display> Serialize for Many<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &**self {
            [only] => serializer.collect_str(only),
            all => serializer.collect_seq(all.iter().map(T::to_string)),
        }
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ManyVisitor(PhantomData))
    }
}

struct ManyVisitor<T>(PhantomData<T>);

impl<'de, T: FromStr<Err: Display>> Visitor<'de> for ManyVisitor<T> {
    type Value = Many<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a list of strings")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Many<T>, E> {
        text.parse().map(Many::one).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Many<T>, A::Error> {
        std::iter::from_fn(|| list.next_element::<String>().transpose())
            .map(|text| text?.parse().map_err(de::Error::custom))
            .collect()
    }
}

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Path {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl Serialize for Next {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Token(selectors) => selectors.serialize(serializer),
            Self::Counter(counter) => counter.serialize(serializer),
            Self::Parts(parts) => {
                let mut table = serializer.serialize_map(Some(1))?;
                table.serialize_entry("parts", parts)?;
                table.end()
            }
        }
    }
}

impl<'de> Deserialize<'de> for Next {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NextVisitor)
    }
}

struct NextVisitor;

impl<'de> Visitor<'de> for NextVisitor {
    type Value = Next;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a selector, { page = FIRST }, { offset = FIRST } or { parts = [SELECTORS] }")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Next, E> {
        ManyVisitor(PhantomData).visit_str(text).map(Next::Token)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Next, A::Error> {
        ManyVisitor(PhantomData).visit_seq(list).map(Next::Token)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Next, A::Error> {
        let next = match table.next_key::<String>()?.as_deref() {
            Some("page") => Next::Counter(Counter::Page(table.next_value()?)),
            Some("offset") => Next::Counter(Counter::Offset(table.next_value()?)),
            Some("parts") => Next::Parts(table.next_value()?),
            other => return Err(de::Error::unknown_field(other.unwrap_or_default(), &["page", "offset", "parts"])),
        };
        match table.next_key::<String>()? {
            Some(extra) => Err(de::Error::custom(format!("`next` takes one key; remove `{extra}`"))),
            None => Ok(next),
        }
    }
}
