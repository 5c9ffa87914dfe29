//! Typed access to the JSON, with faults that say where in it they are.

use serde_json::{Map, Value};

use crate::{Fault, Result};

/// A JSON object, and the way to it from the root, such as `meshes[2].primitives[0]`.
pub(super) struct Object<'a> {
    pub(super) members: &'a Map<String, Value>,
    pub(super) path: String,
}

fn as_size(value: &Value) -> Option<usize> {
    // JSON does not tell 3 from 3.0.
    let number = value.as_f64().filter(|number| number.fract() == 0.0)?;
    usize::try_from(number as i64).ok()
}

impl<'a> Object<'a> {
    pub(super) fn root(members: &'a Map<String, Value>) -> Self {
        Self { members, path: String::new() }
    }

    pub(super) fn fault(&self, cause: impl AsRef<str>) -> Fault {
        let separator = if self.path.is_empty() { "" } else { ": " };
        Fault::content(format!("{}{separator}{}", self.path, cause.as_ref()))
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.members.get(key).is_some_and(|value| !value.is_null())
    }

    fn get<T>(
        &self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let value = self.members.get(key).filter(|value| !value.is_null());
        let invalid = || self.fault(format!("{key} is not {expected}"));
        value.map(|value| convert(value).ok_or_else(invalid)).transpose()
    }

    /// Reads a member that must be there with one of the other methods.
    pub(super) fn required<T>(
        &self,
        key: &str,
        read: fn(&Self, &str) -> Result<Option<T>>,
    ) -> Result<T> {
        read(self, key)?.ok_or_else(|| self.fault(format!("{key} is missing")))
    }

    /// A count, an offset or an index.
    pub(super) fn size(&self, key: &str) -> Result<Option<usize>> {
        self.get(key, "a whole number from 0", as_size)
    }

    pub(super) fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.get(key, "true or false", Value::as_bool)
    }

    pub(super) fn text(&self, key: &str) -> Result<Option<&'a str>> {
        self.get(key, "a string", Value::as_str)
    }

    /// Its name, if that is a text that is not empty.
    pub(super) fn name(&self) -> Option<&'a str> {
        self.members.get("name")?.as_str().filter(|name| !name.is_empty())
    }

    /// Empty where the member is missing.
    pub(super) fn list(&self, key: &str) -> Result<&'a [Value]> {
        Ok(self.get(key, "a list", Value::as_array)?.map_or(&[], Vec::as_slice))
    }

    pub(super) fn indices(&self, key: &str) -> Result<Vec<usize>> {
        let indices: Option<_> = self.list(key)?.iter().map(as_size).collect();
        indices.ok_or_else(|| self.fault(format!("{key} is not a list of indices")))
    }

    pub(super) fn numbers<const N: usize>(&self, key: &str) -> Result<Option<[f64; N]>> {
        self.get(key, &format!("a list of {N} numbers"), |value| {
            let numbers: Option<Vec<_>> = value.as_array()?.iter().map(Value::as_f64).collect();
            numbers?.try_into().ok()
        })
    }

    pub(super) fn object(&self, key: &str) -> Result<Option<Self>> {
        let members = self.get(key, "an object", Value::as_object)?;
        Ok(members.map(|members| Self { members, path: self.path_to(key) }))
    }

    pub(super) fn extension(&self, name: &str) -> Result<Option<Self>> {
        self.object("extensions")?.map_or(Ok(None), |extensions| extensions.object(name))
    }

    /// The object at `index` in the list `key`.
    pub(super) fn item(&self, key: &str, index: usize) -> Result<Self> {
        let list = self.list(key)?;
        let path = self.path_to(&format!("{key}[{index}]"));
        match list.get(index) {
            Some(Value::Object(members)) => Ok(Self { members, path }),
            Some(_) => Err(Fault::content(format!("{path} is not an object"))),
            None => Err(Fault::content(format!("{path} is used, but there are {}", list.len()))),
        }
    }

    fn path_to(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }
}
