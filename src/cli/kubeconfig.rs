//! Finding the API server, and the way to it, as kubectl does.

use std::net::IpAddr;

use kube::config::{Config, KubeConfigOptions, Kubeconfig};

use super::arguments::Place;
use super::failure::Result;

impl Place {
    fn read_kubeconfig(&self) -> Result<Kubeconfig> {
        Ok(self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from)?)
    }

    /// Without talking to a server, or needing a kubeconfig.
    pub fn offline_namespace(&self) -> String {
        let of_context = || {
            let config = self.read_kubeconfig().ok()?;
            let name = self.context.clone().or(config.current_context)?;
            config.contexts.into_iter().find(|context| context.name == name)?.context?.namespace
        };
        self.namespace.clone().or_else(of_context).unwrap_or_else(|| "default".into())
    }

    /// Empty inside a pod.
    pub fn context_name(&self) -> String {
        self.context.clone().or_else(|| self.read_kubeconfig().ok()?.current_context).unwrap_or_default()
    }

    pub async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            cluster: self.kube_cluster.clone(),
            user: self.user.clone(),
        };
        let is_named = self.kubeconfig.is_some() || self.context.is_some();
        let mut config = match self.read_kubeconfig() {
            Ok(kubeconfig) => {
                let proxies: Vec<_> =
                    kubeconfig.clusters.iter().filter_map(|it| it.cluster.as_ref()?.proxy_url.clone()).collect();
                let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
                config.proxy_url = proxy(&config, &proxies)?;
                config
            }
            Err(failure) => Config::incluster().ok().filter(|_| !is_named).ok_or(failure)?,
        };
        if self.as_user.is_some() {
            let user = &mut config.auth_info;
            (user.impersonate, user.impersonate_uid) = (self.as_user.clone(), self.as_uid.clone());
            user.impersonate_groups = Some(self.as_group.clone());
        }
        Ok(config)
    }

    /// What a suggested command needs in order to reach the same Kubernetes, as the same user.
    pub fn flags(&self) -> String {
        let file = self.kubeconfig.as_ref().map(|path| path.display().to_string());
        let single = [
            ("context", &self.context),
            ("kubeconfig", &file),
            ("cluster", &self.kube_cluster),
            ("user", &self.user),
            ("as", &self.as_user),
            ("as-uid", &self.as_uid),
        ];
        let single = single.into_iter().filter_map(|(flag, value)| Some((flag, value.as_ref()?)));
        let all = single.chain(self.as_group.iter().map(|group| ("as-group", group)));
        all.map(|(flag, value)| format!(" --{flag} {}", shlex::try_quote(value).unwrap_or_default())).collect()
    }
}

/// A proxy from the environment is not used for this machine, and is HTTP unless it says otherwise.
fn proxy(config: &Config, in_kubeconfig: &[String]) -> Result<Option<http::Uri>> {
    let Some(proxy) = &config.proxy_url else { return Ok(None) };
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    if is_local && !in_kubeconfig.iter().any(|it| it.parse::<http::Uri>().is_ok_and(|it| it == *proxy)) {
        return Ok(None);
    }
    Ok(Some(if proxy.scheme().is_some() { proxy.clone() } else { format!("http://{proxy}").parse()? }))
}
