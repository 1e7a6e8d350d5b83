mod linear;
mod per_item;
