"""Faults between dcrawl and a site are named as what they are, and the advice for them works."""

import socket
import ssl

import pytest
import trustme
from support.pages import page
from support.project import site
from support.web import Answer, after, proxy_routes


@pytest.mark.parametrize("login", ["", "someone:hunter22@"])
def test_a_proxy_with_no_scheme_is_a_plain_one(serve, project, certify, login):
    secure = serve({"/": page("Home")}, certify("example.test"))
    proxy = serve(proxy_routes({"example.test:443": secure}))
    project.env["https_proxy"] = f"{login}{proxy.host}:{proxy.port}"
    project.write(site("https://example.test/")).run()
    assert secure.paths == ["/"] and ("proxy-authorization" in proxy.visits[0].headers) == bool(login)


@pytest.mark.parametrize(
    ("scheme", "fault", "said"),
    [
        ("https", "closed", "the connection was refused"),
        ("http", "closed", "the connection was refused"),
        ("https", "socks", "not an HTTP proxy"),
        ("https", "port", "cannot be used"),
        ("https", "password", "HTTP 407"),
        ("http", "password", "HTTP 407"),
        ("http", "denial", "HTTP 403"),
        ("https", "hangs up", "opened no tunnel"),
        ("https", "silent", "timed out"),
    ],
)
def test_a_proxys_fault_is_not_the_sites(serve, project, scheme, fault, said):
    answers = {"password": Answer(status=407), "silent": after(5, None)}
    answers["denial"] = Answer(status=403, headers={"X-Squid-Error": "ERR_ACCESS_DENIED 0"})
    proxy = serve(dict.fromkeys(["*", "http://example.test/robots.txt"], answers.get(fault)))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = {"closed": unused.getsockname()[1], "port": "squid"}.get(fault, proxy.port)
        project.env[f"{scheme}_proxy"] = f"{'socks5' if fault == 'socks' else 'http'}://me:hunter22@{proxy.host}:{port}"
        done = project.write(site(f"{scheme}://example.test/"), politeness={"retries": 0, "timeout": 2}).run(expect=1)
    assert said in project.blocker["evidence"] and "get past your proxy" in project.blocker["advice"]
    assert "the proxy " in done.stdout + done.stderr and "hunter22" not in done.stdout + done.stderr


@pytest.mark.parametrize("form", ["PEM", "DER"])
def test_the_advice_for_a_missing_intermediate_certificate_cures_it(serve, project, form):
    def leaving_out(issuer):
        leaf, context = issuer.issue_cert("127.0.0.1", "127.0.0.2"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        (project.folder / "leaf.pem").write_bytes(leaf.private_key_pem.bytes() + leaf.cert_chain_pems[0].bytes())
        context.load_cert_chain(project.folder / "leaf.pem")
        return context

    root, named = trustme.CA(), project.folder / "trusted.crt"
    intermediate = root.create_child_ca()
    server = serve({"/": page("Home")}, leaving_out(intermediate))
    stranger = serve({"*": page("Stranger")}, leaving_out(root.create_child_ca()))
    if form == "PEM":
        named.write_bytes(root.cert_pem.bytes())
    project.env["SSL_CERT_FILE"] = str(named)
    project.write(site(server.url)).run(expect=1)
    assert "intermediate" in project.blocker["advice"] and "SSL_CERT_FILE" in project.blocker["advice"]
    assert ("which is no file" in project.blocker["evidence"]) == (form == "DER")
    pem = intermediate.cert_pem.bytes()
    named.write_bytes(pem if form == "PEM" else ssl.PEM_cert_to_DER_cert(pem.decode()))
    project.write(site(server.url, stranger.url + "/stranger")).run()
    assert server.paths == ["/"] and stranger.visits == []
