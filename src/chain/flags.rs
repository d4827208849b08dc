//! The words of a verdict.

/// An enum whose variants have public names.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant,)*
        }

        #[allow(dead_code, reason = "not every such enum is both listed and shown")]
        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}
pub(super) use named;

named! {
    State {
        More = "more",
        Complete = "complete",
        Ended = "ended",
        Incomplete = "incomplete",
        Unknown = "unknown",
    }
}

impl State {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Complete | Self::Ended)
    }
}

named! {
    /// Stores keep flags by their position here, so new ones go last.
    Flag {
        RepeatedCursor = "repeated-cursor",
        NoProgress = "no-progress",
        Duplicates = "duplicates",
        ForeignOrigin = "foreign-origin",
        MidChainError = "mid-chain-error",
        Gap = "gap",
        CountMismatch = "count-mismatch",
        TotalChanged = "total-changed",
        Capped = "capped",
        BoundReached = "bound-reached",
        JoinedMidway = "joined-midway",
        AtLimit = "at-limit",
        Unreadable = "unreadable",
        StoreUnavailable = "store-unavailable",
    }
}

named! {
    /// How the API signalled the end.
    End {
        NoContinuation = "no-continuation",
        HasMoreFalse = "has-more-false",
        Marker =  "end-marker",
        EchoedToken = "echoed-token",
        EmptyPage = "empty-page",
        LastPage = "last-page",
        TotalReached = "total-reached",
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(pub u32);

impl Flags {
    pub fn set(&mut self, flag: Flag, raised: bool) {
        self.0 |= u32::from(raised) << flag as u32;
    }

    pub fn has(self, flag: Flag) -> bool {
        self.0 >> flag as u32 & 1 == 1
    }

    pub fn has_any(self, flags: &[Flag]) -> bool {
        flags.iter().any(|flag| self.has(*flag))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Flag> {
        Flag::ALL.iter().copied().filter(move |flag| self.has(*flag))
    }

    pub fn names(self) -> Vec<&'static str> {
        self.iter().map(Flag::name).collect()
    }
}
