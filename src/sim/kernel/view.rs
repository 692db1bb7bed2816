use std::ops::Deref;

use crate::api::Time;
use crate::sim::World;
use crate::sim::settings::Settings;

/// Who is calling, and how they reach the emulator.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// The request's `Host`, for URLs that point back at the emulator.
    pub host: String,
    /// An IAM member such as `user:ada@example.com`, if the bearer token names one.
    pub principal: Option<String>,
    /// The emulator itself, which IAM does not restrict.
    pub is_internal: bool,
}

impl Caller {
    pub fn internal() -> Self {
        Self { is_internal: true, ..Self::default() }
    }

    /// The start of a URL that reaches the emulator as this caller did. Google's own hosts come
    /// through the proxy, which speaks TLS.
    pub fn origin(&self) -> String {
        let name = self.host.trim_end_matches(":443");
        if name.ends_with(".googleapis.com") {
            format!("https://{name}")
        } else {
            format!("http://{}", self.host)
        }
    }

    /// What a resource records as its creator.
    pub fn email(&self, project: &str) -> String {
        match self.principal.as_ref().and_then(|member| member.split_once(':')) {
            Some((_, email)) => email.into(),
            None => format!("emulator@{project}.iam.gserviceaccount.com"),
        }
    }
}

/// What a read sees.
pub struct View<'a> {
    pub world: &'a World,
    pub settings: &'a Settings,
    pub caller: &'a Caller,
    pub wall: Time,
}

impl View<'_> {
    pub fn now(&self) -> Time {
        self.project.clock.read(self.wall)
    }
}

impl Deref for View<'_> {
    type Target = World;

    fn deref(&self) -> &World {
        self.world
    }
}
