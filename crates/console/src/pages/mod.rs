//! The pages, and the handlers of their forms.

pub mod activity;
pub mod agent;
pub mod agents;
pub mod answer;
mod call;
pub mod card;
pub mod change;
pub mod channels;
mod choices;
pub mod editor;
pub mod entry;
pub mod history;
pub mod inbox;
pub mod policy;
pub mod sign_in;
pub mod suggestions;
