//! Where AWS's own tools look for credentials, in their order.

use std::collections::HashMap;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpClient;
use reqwest::Method;
use serde::Deserialize;

use super::aws_profile::Profile;
use super::fault::Fault;
use super::retry::Attempts;
use super::settings::{Settings, is_true, usage, variable};
use super::transport::{from_xml, query, request, text_of};
use crate::Result;

const NO_CREDENTIALS: &str = "no credentials for AWS were found; set AWS_ACCESS_KEY_ID and \
    AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or for a public bucket AWS_NO_SIGN_REQUEST=true";
const METADATA_DEADLINE: Duration = Duration::from_secs(1);
const DEADLINE: Duration = Duration::from_secs(20);

/// Keys, as every source of them words them.
#[derive(Clone, Deserialize, PartialEq)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Keys {
    access_key_id: String,
    secret_access_key: String,
    #[serde(alias = "Token")]
    session_token: Option<String>,
    expiration: Option<String>,
}

impl Keys {
    fn of(
        id: Option<String>,
        secret: Option<String>,
        token: Option<String>,
    ) -> Result<Option<Self>> {
        match (id, secret) {
            (Some(access_key_id), Some(secret_access_key)) => Ok(Some(Self {
                access_key_id,
                secret_access_key,
                session_token: token,
                expiration: None,
            })),
            (None, None) => Ok(None),
            _ => Err(usage("an access key for AWS needs both its id and its secret")),
        }
    }

    fn from_json(text: &str) -> Result<Self, Fault> {
        // The parser's error may quote a secret.
        serde_json::from_str(text).map_err(|_| Fault::Final("the answer holds no keys".into()))
    }

    pub(super) fn credential(&self) -> Result<AwsCredential, Fault> {
        let credential = AwsCredential {
            key_id: self.access_key_id.trim().into(),
            secret_key: self.secret_access_key.trim().into(),
            token: self
                .session_token
                .as_ref()
                .map(|it| it.trim().into())
                .filter(|it: &String| !it.is_empty()),
        };
        // The signer would panic.
        let mut sent =
            credential.key_id.bytes().chain(credential.token.iter().flat_map(|it| it.bytes()));
        if sent.any(|byte| byte.is_ascii_control()) {
            return Err(Fault::Final("a key for AWS has a control character".into()));
        }
        drop(sent);
        Ok(credential)
    }

    /// When to fetch them anew: five minutes before they expire, or halfway there.
    pub(super) fn renewal(&self) -> Option<SystemTime> {
        let end =
            SystemTime::from(chrono::DateTime::parse_from_rfc3339(self.expiration.as_ref()?).ok()?);
        let left = end.duration_since(SystemTime::now()).unwrap_or_default();
        Some(end - (left / 2).min(Duration::from_secs(300)))
    }
}

#[derive(PartialEq)]
pub(super) enum KeySource {
    Given(Keys),
    /// A command line that prints them.
    Process(String),
    /// The profile of a single sign-on, whose tokens the `aws` command keeps.
    SignOn(String),
    Role {
        arn: String,
        session: String,
        external_id: Option<String>,
        proof: Proof,
    },
    Container {
        url: String,
        token: Option<String>,
        token_file: Option<String>,
    },
    /// The address of the metadata service, unless it is disabled.
    Instance(Option<String>),
}

#[derive(PartialEq)]
pub(super) enum Proof {
    Keys(Box<KeySource>),
    TokenFile(String),
}

impl KeySource {
    /// The source among the options, if they have one.
    pub(super) fn given(settings: &mut Settings) -> Result<Option<Self>> {
        let id = settings.take(&["key", "aws_access_key_id", "access_key_id"]);
        let secret = settings.take(&["secret", "aws_secret_access_key", "secret_access_key"]);
        let token = settings.take(&["token", "aws_session_token", "session_token"]);
        Ok(Keys::of(id, secret, token)?.map(Self::Given))
    }

    /// The source when no option names one.
    pub(super) fn usual(profile: &str, profiles: &HashMap<String, Profile>) -> Result<Self> {
        if let Some(source) = Self::of_environment()? {
            return Ok(source);
        }
        if let (Some(file), Some(arn)) =
            (variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"]), variable(&["AWS_ROLE_ARN"]))
        {
            let session = variable(&["AWS_ROLE_SESSION_NAME"]);
            return Ok(Self::role(arn, session, None, Proof::TokenFile(file)));
        }
        Self::of_profile_or_machine(profile, profiles)
    }

    pub(super) fn of_profile_or_machine(
        name: &str,
        all: &HashMap<String, Profile>,
    ) -> Result<Self> {
        Ok(Self::of_profile(name, all, 0)?.or_else(Self::container).unwrap_or_else(Self::instance))
    }

    fn of_environment() -> Result<Option<Self>> {
        let (id, secret) = (variable(&["AWS_ACCESS_KEY_ID"]), variable(&["AWS_SECRET_ACCESS_KEY"]));
        Ok(Keys::of(id, secret, variable(&["AWS_SESSION_TOKEN"]))?.map(Self::Given))
    }

    /// `depth` counts the roles that this profile is the source of.
    fn of_profile(
        name: &str,
        all: &HashMap<String, Profile>,
        depth: usize,
    ) -> Result<Option<Self>> {
        let get = |setting: &str| all.get(name)?.get(setting).cloned();
        let keys = Keys::of(
            get("aws_access_key_id"),
            get("aws_secret_access_key"),
            get("aws_session_token"),
        )?;
        // A source's own keys come before its role, so that a profile can be its own source.
        let Some(arn) = get("role_arn").filter(|_| depth == 0 || keys.is_none()) else {
            let sign_on = get("sso_session").or(get("sso_start_url")).or(get("login_session"));
            let others = sign_on
                .map(|_| Self::SignOn(name.into()))
                .or(get("credential_process").map(Self::Process));
            return Ok(keys.map(Self::Given).or(others));
        };
        if get("mfa_serial").is_some() {
            return Err(usage(format!("the role of AWS's profile {name:?} needs a one-time code"))
                .with_hint("export its keys first, with `aws configure export-credentials`"));
        }
        let source = match (get("source_profile"), get("credential_source").as_deref()) {
            (Some(source), _) if depth <= all.len() => Self::of_profile(&source, all, depth + 1)?,
            (None, Some("Environment")) => Self::of_environment()?,
            (None, Some("EcsContainer")) => Self::container(),
            (None, Some("Ec2InstanceMetadata")) => Some(Self::instance()),
            _ => None,
        };
        let proof = get("web_identity_token_file").map(Proof::TokenFile);
        let proof = proof.or(source.map(|source| Proof::Keys(source.into()))).ok_or_else(|| {
            usage(format!("AWS's profile {name:?} has a role, but no credentials to assume it"))
        })?;
        Ok(Some(Self::role(arn, get("role_session_name"), get("external_id"), proof)))
    }

    fn role(
        arn: String,
        session: Option<String>,
        external_id: Option<String>,
        proof: Proof,
    ) -> Self {
        Self::Role {
            arn,
            session: session.unwrap_or_else(|| "feedline".into()),
            external_id,
            proof,
        }
    }

    fn container() -> Option<Self> {
        let relative = variable(&["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"]);
        let url = relative.map(|path| format!("http://169.254.170.2{path}"));
        Some(Self::Container {
            url: url.or_else(|| variable(&["AWS_CONTAINER_CREDENTIALS_FULL_URI"]))?,
            token: variable(&["AWS_CONTAINER_AUTHORIZATION_TOKEN"]),
            token_file: variable(&["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"]),
        })
    }

    fn instance() -> Self {
        let is_disabled = variable(&["AWS_EC2_METADATA_DISABLED"]).is_some_and(|it| is_true(&it));
        let url = variable(&["AWS_EC2_METADATA_SERVICE_ENDPOINT"]);
        let url = url.as_deref().unwrap_or("http://169.254.169.254").trim_end_matches('/');
        Self::Instance((!is_disabled).then(|| url.into()))
    }
}

/// What fetches keys.
pub(super) struct KeyClient<'a> {
    pub(super) http: &'a HttpClient,
    pub(super) sts_url: &'a str,
    pub(super) region: &'a str,
}

impl KeyClient<'_> {
    /// No failure here may pass for the bucket's own answer, so each is final.
    pub(super) async fn fetch(&self, source: &KeySource) -> Result<Keys, Fault> {
        let (what, keys) = match source {
            KeySource::Given(keys) => return Ok(keys.clone()),
            KeySource::Instance(None) => return Err(Fault::Final(NO_CREDENTIALS.into())),
            KeySource::Instance(Some(url)) => {
                let none =
                    |fault| Fault::Final(format!("{NO_CREDENTIALS} (as for a role: {fault})"));
                return self.of_instance(url).await.map_err(none);
            }
            KeySource::Process(line) => {
                let [shell, flag] = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
                ("the profile's credential_process", printed_by(shell, &[flag, line]).await)
            }
            KeySource::SignOn(name) => {
                let arguments = ["configure", "export-credentials", &format!("--profile={name}")];
                ("`aws configure export-credentials`", printed_by("aws", &arguments).await)
            }
            KeySource::Container { url, token, token_file } => {
                let token = token_file.as_deref().map(read_token).transpose()?.or(token.clone());
                let headers = Vec::from_iter(token.as_deref().map(|it| ("authorization", it)));
                let text = self.get(url, &headers, DEADLINE).await;
                ("the container", text.and_then(|text| Keys::from_json(&text)))
            }
            KeySource::Role { arn, session, external_id, proof } => {
                (&**arn, self.assume(arn, session, external_id.as_deref(), proof).await)
            }
        };
        keys.map_err(|fault| Fault::Final(format!("no credentials came from {what}: {fault}")))
    }

    async fn get(
        &self,
        url: &str,
        headers: &[(&'static str, &str)],
        deadline: Duration,
    ) -> Result<String, Fault> {
        let request = request(Method::GET, url, headers, String::new())?;
        Attempts::within(deadline).run(|| text_of(self.http, request.clone())).await
    }

    async fn of_instance(&self, url: &str) -> Result<Keys, Fault> {
        let life = [("x-aws-ec2-metadata-token-ttl-seconds", "60")];
        let ask = request(Method::PUT, &format!("{url}/latest/api/token"), &life, String::new())?;
        // A container may be too many hops away to get a token, and then does without.
        let token =
            Attempts::within(METADATA_DEADLINE).run(|| text_of(self.http, ask.clone())).await;
        let headers = Vec::from_iter(token.as_deref().map(|it| ("x-aws-ec2-metadata-token", it)));
        let roles = format!("{url}/latest/meta-data/iam/security-credentials/");
        let role = self.get(&roles, &headers, METADATA_DEADLINE).await?;
        Keys::from_json(&self.get(&(roles + role.trim()), &headers, METADATA_DEADLINE).await?)
    }

    async fn assume(
        &self,
        arn: &str,
        session: &str,
        external_id: Option<&str>,
        proof: &Proof,
    ) -> Result<Keys, Fault> {
        #[derive(Deserialize)]
        struct Response {
            #[serde(rename = "AssumeRoleResult", alias = "AssumeRoleWithWebIdentityResult")]
            result: Assumed,
        }
        #[derive(Deserialize)]
        struct Assumed {
            #[serde(rename = "Credentials")]
            keys: Keys,
        }
        let (action, token, signer) = match proof {
            Proof::TokenFile(file) => ("AssumeRoleWithWebIdentity", Some(read_token(file)?), None),
            Proof::Keys(source) => {
                ("AssumeRole", None, Some(Box::pin(self.fetch(source)).await?.credential()?))
            }
        };
        let form = query(&[
            ("Action", Some(action)),
            ("Version", Some("2011-06-15")),
            ("RoleArn", Some(arn)),
            ("RoleSessionName", Some(session)),
            ("ExternalId", external_id),
            ("WebIdentityToken", token.as_deref()),
        ]);
        let kind = [("content-type", "application/x-www-form-urlencoded")];
        let mut ask = request(Method::POST, self.sts_url, &kind, form)?;
        if let Some(signer) = &signer {
            AwsAuthorizer::new(signer, "sts", self.region).try_authorize(&mut ask, None)?;
        }
        let text = Attempts::within(DEADLINE).run(|| text_of(self.http, ask.clone())).await?;
        Ok(from_xml::<Response>(&text)?.result.keys)
    }
}

/// It is read each time, since it is replaced before it expires.
fn read_token(file: &str) -> Result<String, Fault> {
    let text = std::fs::read_to_string(file);
    Ok(text.map_err(|error| Fault::Final(format!("{file}: {error}")))?.trim().into())
}

async fn printed_by(program: &str, arguments: &[&str]) -> Result<Keys, Fault> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stderr(Stdio::inherit());
    let output = tokio::task::spawn_blocking(move || command.output()).await;
    let output = output.map_err(std::io::Error::from)??;
    if !output.status.success() {
        return Err(Fault::Final(format!("it ended with {}", output.status)));
    }
    Keys::from_json(&String::from_utf8_lossy(&output.stdout))
}
