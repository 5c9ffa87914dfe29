//! The methods that every set of options, and every named choice, has.

/// Gives an enum the names by which the command line and Python know its values.
macro_rules! named {
    ($type:ty, $what:literal, $($variant:ident = $name:literal),+) => {
        impl $type {
            /// The names that `from_str` accepts.
            pub const NAMES: &[&str] = &[$($name),+];

            /// The name that the command line and Python use.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                match name {
                    $($name => Ok(Self::$variant),)+
                    _ => {
                        let (what, names) = ($what, Self::NAMES.join(", "));
                        Err($crate::Error::Argument(format!("{what} must be one of {names}, not '{name}'")))
                    }
                }
            }
        }
    };
}
pub(crate) use named;

/// Gives a struct of options a method for each of these fields.
macro_rules! setters {
    ($($field:ident: $type:ty,)+) => {$(
        #[doc = concat!("Sets `", stringify!($field), "`.")]
        #[must_use]
        pub fn $field(self, $field: $type) -> Self {
            Self { $field: $field.into(), ..self }
        }
    )+};
}
pub(crate) use setters;
