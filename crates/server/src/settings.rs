//! The server's settings. Each is a flag and a `SAYSO_…` variable.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use sayso_core::Limits;
use sayso_core::policy::parse_duration;

use crate::tls::TlsSettings;

#[derive(Args, Clone)]
pub struct Settings {
    /// The address to serve on
    #[arg(long, env = "SAYSO_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7420")]
    pub listen: String,
    /// Serve off loopback without TLS, as behind a proxy that has it
    #[arg(long, env = "SAYSO_PLAINTEXT", value_parser = clap::builder::BoolishValueParser::new())]
    pub plaintext: bool,
    /// postgres://…, or a SQLite file [default: sayso.db under SAYSO_HOME]
    #[arg(long, env = "SAYSO_DATABASE", value_name = "URL", hide_env_values = true)]
    pub database: Option<String>,
    /// redis://… or rediss://…, through which nodes on one PostgreSQL share its tenants
    #[arg(long, env = "SAYSO_REDIS", value_name = "URL", hide_env_values = true)]
    pub redis: Option<String>,
    /// Certificates in PEM to trust for rediss://, in place of the system's
    #[arg(long, env = "SAYSO_REDIS_CA", value_name = "FILE", requires = "redis")]
    pub redis_ca: Option<PathBuf>,
    /// Where the other nodes reach this one [default: the address that it serves on]
    #[arg(long, env = "SAYSO_ADVERTISE", value_name = "HOST:PORT")]
    pub advertise: Option<String>,
    /// Protects the keys in the database [default: master.key under SAYSO_HOME, made once]
    #[arg(long, env = "SAYSO_MASTER_KEY", value_name = "KEY", hide_env_values = true)]
    pub master_key: Option<String>,
    /// Lets tenants name this private or plain-HTTP host, for a channel or a sign-in provider: HOST or HOST:PORT
    #[arg(long, env = "SAYSO_ALLOW_DESTINATION", value_name = "HOST", value_delimiter = ',')]
    pub allow_destination: Vec<String>,
    /// Where people and services reach this server, for links in messages [default: the address that it serves on]
    #[arg(long, env = "SAYSO_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    pub public_url: Option<String>,
    /// How long a tenant with no traffic stays in memory
    #[arg(long, env = "SAYSO_UNLOAD_AFTER", value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    pub unload_after: Duration,
    /// How long to go on serving after SIGTERM, while not ready, so that load balancers move on
    #[arg(long, env = "SAYSO_DRAIN_DELAY", value_name = "DURATION", default_value = "0s", value_parser = parse_duration)]
    pub drain_delay: Duration,
    #[command(flatten, next_help_heading = "TLS")]
    pub tls: TlsSettings,
    #[command(flatten, next_help_heading = "Limits")]
    pub limits: LimitSettings,
}

impl Settings {
    /// The way out to what tenants name.
    pub fn guard(&self) -> sayso_destination::Guard {
        sayso_destination::Guard::new(&self.allow_destination)
    }
}

fn public_url(text: &str) -> Result<String, &'static str> {
    let is_bare = |url: &http::Uri| {
        matches!(url.scheme_str(), Some("http" | "https")) && url.path() == "/" && url.query().is_none()
    };
    let url = text
        .trim()
        .parse()
        .ok()
        .filter(is_bare)
        .ok_or("give a URL with no path, such as https://sayso.example")?;
    Ok(url.to_string().trim_end_matches('/').to_owned())
}

#[derive(Args, Clone)]
pub struct LimitSettings {
    /// Requests of one tenant in progress; more are shed
    #[arg(long, env = "SAYSO_MAX_QUEUE", value_name = "N", default_value_t = 2048, value_parser = up_to(1 << 20))]
    pub max_queue: usize,
    /// Bytes of a call's arguments
    #[arg(long, env = "SAYSO_MAX_ARGS_BYTES", value_name = "N", default_value_t = Limits::default().args_bytes, value_parser = up_to(16 << 20))]
    pub max_args_bytes: usize,
    /// How deep arguments nest
    #[arg(long, env = "SAYSO_MAX_ARGS_DEPTH", value_name = "N", default_value_t = Limits::default().args_depth, value_parser = up_to(120))]
    pub max_args_depth: usize,
    /// Parts of a call
    #[arg(long, env = "SAYSO_MAX_PARTS", value_name = "N", default_value_t = Limits::default().parts, value_parser = up_to(1 << 20))]
    pub max_parts: usize,
    /// Steps of a plan, calls of a CheckMany, and cards of an answer
    #[arg(long, env = "SAYSO_MAX_STEPS", value_name = "N", default_value_t = Limits::default().steps, value_parser = up_to(1 << 16))]
    pub max_steps: usize,
    /// Bytes of a policy
    #[arg(long, env = "SAYSO_MAX_POLICY_BYTES", value_name = "N", default_value_t = Limits::default().policy_bytes, value_parser = up_to(32 << 20))]
    pub max_policy_bytes: usize,
    /// Rules of a policy
    #[arg(long, env = "SAYSO_MAX_RULES", value_name = "N", default_value_t = Limits::default().rules, value_parser = up_to(1 << 20))]
    pub max_rules: usize,
    /// How often one request may test a part against a rule, route or budget
    #[arg(long, env = "SAYSO_MAX_MATCHES", value_name = "N", default_value_t = Limits::default().matches, value_parser = up_to(1 << 31))]
    pub max_matches: usize,
    /// Open cards of an agent
    #[arg(long, env = "SAYSO_MAX_AGENT_CARDS", value_name = "N", default_value_t = Limits::default().agent_cards, value_parser = up_to(1 << 31))]
    pub max_agent_cards: usize,
    /// Open cards of a tenant
    #[arg(long, env = "SAYSO_MAX_TENANT_CARDS", value_name = "N", default_value_t = Limits::default().tenant_cards, value_parser = up_to(1 << 31))]
    pub max_tenant_cards: usize,
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

impl LimitSettings {
    pub(crate) fn core(&self) -> Limits {
        Limits {
            args_bytes: self.max_args_bytes,
            args_depth: self.max_args_depth,
            parts: self.max_parts,
            steps: self.max_steps,
            policy_bytes: self.max_policy_bytes,
            rules: self.max_rules,
            matches: self.max_matches,
            agent_cards: self.max_agent_cards,
            tenant_cards: self.max_tenant_cards,
        }
    }

    /// The largest request. It leaves room for a text past its own limit to be refused by that name.
    pub(crate) fn request_bytes(&self) -> usize {
        2 * self.max_args_bytes.max(self.max_policy_bytes)
    }
}
