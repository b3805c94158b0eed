//! Sayso's channels: Slack, Telegram, email and webhooks.
