"""A real cluster behind proxies, logins and TLS, with tokens that rotate."""

import pytest
from jobs.helpers import Puppet, assert_one_line_error, files_holding, free_port, printed, record
from jobs.ray.gateway import Gateway, self_signed
from support import wait_until
from support.cli import cli_here

import ipy_consolelog as cl

pytestmark = pytest.mark.ray

LOGIN = "Basic bWU6bXktcGFzc3dvcmQ="  # me:my-password


@pytest.fixture
def gateway(cluster):
    with Gateway(cluster) as gateway:
        yield gateway


@pytest.fixture
def look(cluster, monkeypatch, tmp_path_factory):
    """Reads a job's log for the first time, with these variables. Returns any error's text."""

    def look(address, **variables):
        with monkeypatch.context() as patch:
            patch.setenv("IPY_CONSOLELOG_HOME", str(tmp_path_factory.mktemp("state")))
            for name, value in variables.items():
                patch.setenv(name, value)
            try:
                job = cl.get_job(cluster.first_job, address)
            except cl.ConsoleLogError as error:
                return str(error)
            assert (job.wait(), printed(job)) == (cl.Status.SUCCEEDED, ["done"])
            return ""

    return look


def test_a_proxy_is_used_unless_no_proxy_spares_the_cluster(cluster, gateway, look):
    assert not look(cluster.url, HTTP_PROXY=gateway.url, NO_PROXY="fd00::/8,127.0.0.0/8")
    assert gateway.requests == []
    assert not look(cluster.url, HTTP_PROXY=gateway.url, NO_PROXY="fd00::/8")
    assert any(each.startswith(f"{cluster.url}/api/v0/logs/") for each in gateway.requests)

    for proxy in (f"127.0.0.1:{free_port()}", "127.0.0.1:port"):
        error = look(cluster.url, HTTP_PROXY=f"http://me:my-password@{proxy}")
        assert "A proxy is in use" in error
        assert "my-password" not in error


def test_certificates_are_trusted_as_the_variables_say(cluster, look, tmp_path, monkeypatch):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    with Gateway(cluster, self_signed(tmp_path)) as gateway:
        assert "certificate is not trusted" in look(gateway.url)
        assert "Check REQUESTS_CA_BUNDLE" in look(gateway.url, REQUESTS_CA_BUNDLE="key.pem")
        assert not look(gateway.url, REQUESTS_CA_BUNDLE="cert.pem")
        assert not look(gateway.url, SSL_CERT_FILE="cert.pem")
    assert "does not speak TLS" in look(cluster.url.replace("http", "https"))


def test_a_login_and_a_token_work_together_or_the_cause_is_named(gateway, look):
    address = gateway.url.replace("//", "//me:my-password@")
    gateway.wants = LOGIN
    assert not look(address)
    assert "needs a user name and password" in look(gateway.url)
    assert "refused the user name and password" in look(address.replace("my-", "wrong-"))
    assert "refused the token" in look(address, RAY_AUTH_TOKEN="not-the-real-token")
    gateway.passes_on = LOGIN
    assert "Have the proxy drop the Authorization header" in look(address)


def test_netrc_answers_a_proxy_but_never_displaces_the_token(cluster, gateway, look, tmp_path):
    (tmp_path / "netrc").write_text("default login me password my-password\n")
    gateway.wants = LOGIN
    assert not look(gateway.url, NETRC=str(tmp_path / "netrc"))
    assert not look(cluster.url, NETRC=str(tmp_path / "netrc"))


def test_a_job_goes_on_when_its_token_rotates(cluster, gateway, tmp_path, monkeypatch, state_home):
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", "token")
    (tmp_path / "token").write_text("first-hours-token\n")
    gateway.wants, gateway.passes_on = "Bearer first-hours-token", f"Bearer {cluster.token}"
    puppet = Puppet(tmp_path, gateway.url)

    # A token that is still good is kept, whatever the file holds.
    (tmp_path / "token").write_text("another-clusters-token\n")
    asked = len(gateway.requests)
    wait_until(lambda: len(gateway.requests) > asked + 3)
    assert "token" not in record(puppet.job).message

    (tmp_path / "token").write_text("")
    gateway.wants = "Bearer second-hours-token"
    wait_until(lambda: "refused the token" in record(puppet.job).message)
    (tmp_path / "token").write_text("second-hours-token\n")
    wait_until(lambda: "is back" in record(puppet.job).message)
    puppet.say(["it is second-hours-token"])
    puppet.lines[-1] = "it is ***"
    puppet.assert_ends_with_each_line_once()
    assert files_holding("hours-token", state_home) == []


def test_listing_takes_headers_and_says_what_it_lacks(cluster, monkeypatch):
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    assert_one_line_error(cli_here("list", "--address", cluster.url), "needs a token")
    headers = f'{{"Authorization": "Bearer {cluster.token}"}}'
    listed = cli_here("list", "--address", cluster.url, "--headers", headers)
    assert cluster.first_job in listed.stdout
