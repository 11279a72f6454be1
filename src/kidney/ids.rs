//! Numbers that name one kind of thing each, so that they cannot be mixed up.

/// Declares an id. A vector or slice with an element for each such thing can be indexed by it.
macro_rules! id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub(crate) struct $name(pub u32);

        impl $name {
            /// The ids from 0 up to `count`.
            pub fn below(count: usize) -> impl DoubleEndedIterator<Item = Self> + Clone {
                (0..count as u32).map(Self)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        id!(@index $name, [T]);
        id!(@index $name, Vec<T>);
    };
    (@index $name:ident, $list:ty) => {
        impl<T> std::ops::Index<$name> for $list {
            type Output = T;

            fn index(&self, id: $name) -> &T {
                &self[id.index()]
            }
        }

        impl<T> std::ops::IndexMut<$name> for $list {
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.index()]
            }
        }
    };
}

id! {
    /// A vertex of the compatibility graph: a recipient with their donors, or an altruist. The recipients come first, in
    /// the pool's order. The arc formulation adds vertices of its own after them.
    Vertex
}

id! {
    /// An item of a [`Formulation`](crate::kidney::problem::Formulation): an exchange, an arc or a slack variable.
    ItemId
}

impl ItemId {
    /// What those of these items that are `kept` are called in a formulation of just those, which are in rising order.
    pub fn among(items: &[Self], kept: &[Self]) -> Vec<Self> {
        items.iter().filter_map(|item| Some(Self(kept.binary_search(item).ok()? as u32))).collect()
    }
}
