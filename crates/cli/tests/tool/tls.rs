//! TLS, with the certificates that `redis-cli` accepts.

use std::process::Command;

use harness::{Launch, Server, free_port, wait_until};

use crate::run::{Tool, lines};

const NEW_KEY: &str = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
const FOR_LOOPBACK: &str = "-addext subjectAltName=IP:127.0.0.1";
const SIGNED: &str = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";

fn openssl(tool: &Tool, words: &str) {
    let mut command = Command::new("openssl");
    let made = command.args(words.split_whitespace()).current_dir(tool.path("")).output();
    assert!(made.expect("the openssl program").status.success(), "{words}");
}

/// Makes `NAME.pem` and `NAME.key`.
fn certificate(tool: &Tool, name: &str, options: &str) {
    let files = format!("-keyout {name}.key -out {name}.pem");
    openssl(tool, &format!("req -x509 {NEW_KEY} -subj /CN={name} {files} {options}"));
}

/// Makes a certificate with no extensions, which OpenSSL before 3.2 writes as X.509 v1.
fn bare_certificate(tool: &Tool, name: &str) {
    openssl(tool, &format!("req -new {NEW_KEY} -subj /CN={name} -keyout {name}.key -out request"));
    openssl(tool, &format!("x509 -req -in request -CA ca.pem -CAkey ca.key -out {name}.pem"));
}

fn tool_with_authority() -> Tool {
    let tool = Tool::at(String::new());
    certificate(&tool, "ca", "");
    tool
}

/// Starts a server that shows a certificate, and points the tool at its TLS port.
fn serve(tool: &mut Tool, name: &str, config: &[&str]) -> (Server, u16) {
    let (port, mut launch) = (free_port(), Launch::bloomline());
    let files = [
        ("cert", format!("{name}.pem")),
        ("key", format!("{name}.key")),
        ("ca-cert", "ca.pem".into()),
    ];
    for (setting, file) in files {
        launch = launch.config(&format!("tls-{setting}-file {:?}", tool.path(&file)));
    }
    tool.url = format!("rediss://127.0.0.1:{port}");
    let launch = config.iter().fold(launch, |launch, line| launch.config(line));
    (launch.config(&format!("tls-port {port}")).start(), port)
}

#[test]
fn tls_checks_the_server_and_shows_a_certificate() {
    let mut tool = tool_with_authority();
    certificate(&tool, "node", &format!("{SIGNED} {FOR_LOOPBACK}"));
    let (_server, port) = serve(&mut tool, "node", &[]);
    tool.write("list", lines("", 0..200_000));
    let own = "--cert node.pem --key node.key";
    tool.run(&format!("load k list --cacert ca.pem {own}")).ok();
    let insecure = format!("check k list --count {own} --url {}/#insecure", tool.url);
    assert_eq!(tool.run(&insecure).ok(), "200000\n");
    tool.run(&format!("list {own}")).fails("UnknownIssuer");
    tool.run("list --cacert ca.pem").fails("client certificate");
    tool.run("list --cacert ca.pem --cert node.pem --key ca.key").fails("is not the key of");
    tool.run(&format!("list --url redis://127.0.0.1:{port}")).fails("rediss://");

    bare_certificate(&tool, "v1");
    tool.run("list --cacert ca.pem --cert v1.pem --key v1.key").ok();
}

#[test]
fn a_self_signed_certificate_is_trusted_only_if_it_is_the_one_given() {
    let mut tool = tool_with_authority();
    certificate(&tool, "self", "");
    let _server = serve(&mut tool, "self", &["tls-auth-clients no"]);
    tool.run("list --cacert self.pem").ok();
    tool.run("list --cacert ca.pem").fails("is not one that was given to trust");
}

#[test]
fn the_message_names_what_a_certificate_lacks() {
    let mut tool = tool_with_authority();
    certificate(&tool, "localhost", SIGNED);
    bare_certificate(&tool, "v1");
    for name in ["localhost", "v1"] {
        let _server = serve(&mut tool, name, &["tls-auth-clients no"]);
        tool.run("list --cacert ca.pem --sni localhost").fails("subjectAltName");
    }
}

#[test]
fn a_cluster_node_that_announces_an_ip_address_is_checked_against_a_name() {
    let mut tool = tool_with_authority();
    certificate(&tool, "node", &format!("{SIGNED} -addext subjectAltName=DNS:localhost"));
    let cluster = ["cluster-enabled yes", "tls-cluster yes", "cluster-announce-ip 127.0.0.1"];
    let (server, port) =
        serve(&mut tool, "node", &[&cluster[..], &["tls-auth-clients no"]].concat());
    let mut c = server.client();
    c.ok(("CLUSTER ADDSLOTS", (0..16384).collect::<Vec<_>>()));
    wait_until("the cluster is up", || c.say("CLUSTER INFO").contains("cluster_state:ok"));
    c.run("BF.ADD k a");
    tool.run("list --cacert ca.pem").fails("not valid for name").fails("--sni");
    tool.run("list --cacert ca.pem --sni other.example").fails("not valid for name");
    for words in ["--sni localhost".to_owned(), format!("--url rediss://localhost:{port}")] {
        assert!(tool.run(&format!("list --cacert ca.pem {words}")).ok().contains("\"k\""));
    }
}
