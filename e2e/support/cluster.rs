//! A control plane on loopback: etcd, kube-apiserver and kube-controller-manager, with no nodes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use serde_json::{Value, json};

use super::api::{self, Api};
use super::chart::{self, Installation};
use super::process::{read_log, scratch};
use super::{Process, SYSTEM_NAMESPACE, free_port, run, tool};

pub(super) const ADMIN_TOKEN: &str = "admin";
const CONTROLLERS: &str = "namespace,garbagecollector,deployment,replicaset,job,\
                           clusterrole-aggregation,pvc-protection,pv-protection";

pub struct Cluster {
    pub(super) api: Api,
    settings: Settings,
    installation: OnceLock<Installation>,
    api_server: Mutex<Option<Process>>,
    controller_manager: Mutex<Process>,
    _etcd: Process,
}

struct Settings {
    directory: PathBuf,
    etcd_url: String,
    port: u16,
}

impl Cluster {
    /// Starts a control plane on which nothing is installed.
    pub fn bare() -> Self {
        let settings = Settings {
            directory: scratch("cluster"),
            etcd_url: format!("http://127.0.0.1:{}", free_port()),
            port: free_port(),
        };
        settings.write_files();
        let etcd = settings.spawn_etcd();
        let mut api_server = settings.spawn_api_server();
        let api = Api::new(&settings.file("kubeconfig"));
        api_server.wait_until_serving(|| api.request("GET", "/readyz", &Value::Null).0 == 200);
        Self {
            api,
            installation: OnceLock::new(),
            api_server: Mutex::new(Some(api_server)),
            controller_manager: Mutex::new(settings.spawn_controller_manager()),
            _etcd: etcd,
            settings,
        }
    }

    /// Installs the chart, unless that was done.
    pub(super) fn installation(&self) -> &Installation {
        self.installation.get_or_init(|| chart::install(self))
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.settings.file("kubeconfig")
    }

    /// Writes a kubeconfig for this API server.
    pub fn kubeconfig_for(&self, token: &str, namespace: &str) -> PathBuf {
        let path = scratch("user").join("kubeconfig");
        write_kubeconfig(&path, self.settings.server(), token, namespace);
        path
    }

    /// Writes a kubeconfig that sends the controller to a plain-HTTP proxy, with no credentials.
    /// The proxy passes requests on through `controller_client`.
    pub fn kubeconfig_via(&self, proxy_url: &str) -> PathBuf {
        let path = scratch("proxy").join("kubeconfig");
        write_kubeconfig(&path, json!({"server": proxy_url}), "", SYSTEM_NAMESPACE);
        path
    }

    /// A client with the identity of the chart's service account.
    pub fn controller_client(&self) -> kube::Client {
        api::client(&self.installation().kubeconfig)
    }

    /// Any request, as an administrator. A null body is none; a PATCH is a merge patch, or a JSON
    /// patch if it is a list. The status is 0 if the server did not answer.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        self.api.request(method, path, body)
    }

    /// Kills the API server with SIGKILL. etcd keeps its data.
    pub fn stop_api_server(&self) {
        self.api_server.lock().unwrap().take();
    }

    /// Starts the API server again on the same port, and waits until it is ready.
    pub fn restart_api_server(&self) {
        self.stop_api_server();
        let mut server = self.settings.spawn_api_server();
        server.wait_until_serving(|| self.request("GET", "/readyz", &Value::Null).0 == 200);
        *self.api_server.lock().unwrap() = Some(server);
    }

    /// After a few restarts of the API server, it takes over a minute to watch again.
    pub fn restart_controller_manager(&self) {
        *self.controller_manager.lock().unwrap() = self.settings.spawn_controller_manager();
    }

    pub(super) fn audit_log(&self) -> String {
        read_log(&self.settings.file("audit.log"))
    }
}

impl Settings {
    fn file(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    fn server(&self) -> Value {
        let url = format!("https://127.0.0.1:{}", self.port);
        json!({"server": url, "certificate-authority": self.file("ca.crt")})
    }

    fn write_files(&self) {
        let openssl = |arguments: &str| {
            run(tool("openssl")
                .current_dir(&self.directory)
                .args(arguments.split(' ')))
            .ok()
        };
        // Elliptic keys, since each of the many TLS handshakes costs far less than with RSA.
        for key in ["ca", "server", "accounts"] {
            openssl(&format!(
                "ecparam -name prime256v1 -genkey -noout -out {key}.key"
            ));
        }
        openssl("req -x509 -key ca.key -subj /CN=ca -days 2 -out ca.crt");
        openssl("req -new -key server.key -subj /CN=apiserver -out server.csr");
        fs::write(
            self.file("server.ext"),
            "subjectAltName=IP:127.0.0.1,IP:::1",
        )
        .unwrap();
        openssl(
            "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -set_serial 1 -days 2 \
             -extfile server.ext -out server.crt",
        );
        let audit = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived", "ResponseStarted"],
            "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
        });
        fs::write(self.file("audit.json"), audit.to_string()).unwrap();
        fs::write(
            self.file("tokens.csv"),
            format!("{ADMIN_TOKEN},admin,1,system:masters\n"),
        )
        .unwrap();
        write_kubeconfig(
            &self.file("kubeconfig"),
            self.server(),
            ADMIN_TOKEN,
            "default",
        );
    }

    fn spawn(&self, program: &str, arguments: &str) -> Process {
        let mut command = tool(program);
        command
            .current_dir(&self.directory)
            .args(arguments.split_whitespace());
        // Go's collector takes a large share of these servers' time at its default setting.
        command.env("GOGC", "300");
        Process::spawn(&mut command, &self.file(&format!("{program}.log")))
    }

    fn spawn_etcd(&self) -> Process {
        let (client, peer) = (&self.etcd_url, format!("http://127.0.0.1:{}", free_port()));
        let arguments = format!(
            "--data-dir=etcd --unsafe-no-fsync
             --listen-client-urls={client} --advertise-client-urls={client}
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}
             --initial-cluster=default={peer}"
        );
        self.spawn("etcd", &arguments)
    }

    fn spawn_api_server(&self) -> Process {
        let Self { etcd_url, port, .. } = self;
        let arguments = format!(
            "--etcd-servers={etcd_url} --secure-port={port} --bind-address=127.0.0.1
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
             --tls-cert-file=server.crt --tls-private-key-file=server.key
             --token-auth-file=tokens.csv --authorization-mode=RBAC
             --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
             --service-account-issuer=https://kubernetes.default.svc
             --service-cluster-ip-range=10.96.0.0/16 --disable-admission-plugins=ServiceAccount
             --audit-policy-file=audit.json --audit-log-path=audit.log --audit-log-maxsize=1000"
        );
        self.spawn("kube-apiserver", &arguments)
    }

    fn spawn_controller_manager(&self) -> Process {
        let arguments = format!(
            "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0
             --kube-api-qps=200 --kube-api-burst=300 --controllers={CONTROLLERS}"
        );
        self.spawn("kube-controller-manager", &arguments)
    }
}

fn write_kubeconfig(path: &Path, server: Value, token: &str, namespace: &str) {
    let user = if token.is_empty() {
        json!({})
    } else {
        json!({"token": token})
    };
    let context = json!({"cluster": "test", "user": "test", "namespace": namespace});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": context}],
    });
    fs::write(path, config.to_string()).unwrap();
}
