package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEnvFile(t *testing.T) {
	s := newShell(t).with("BELFRY_DB=sqlite:data/jobs.db")
	node, _ := s.serve()
	before := s.read("data/belfry.env")
	s.match(before, `^BELFRY_URL=.+\nBELFRY_ADMIN_TOKEN=\w{32,}\nBELFRY_SECRET_KEY=\w{32,}\n$`)
	info, err := os.Stat(filepath.Join(s.dir, "data/belfry.env"))
	s.ok(err)
	s.equal(info.Mode().String(), "-rw-------")
	s.stop(node)
	_, secrets, _ := strings.Cut(before, "\n")
	token := regexp.MustCompile(`TOKEN=(\w+)`).FindStringSubmatch(secrets)[1]
	if strings.Contains(node.Output(), token) {
		t.Error("the log holds the token")
	}

	_, url := s.serve("--prefix", "/p")
	s.equal(s.read("data/belfry.env"), "BELFRY_URL="+url+"\n"+secrets)
	s.dir = filepath.Join(s.dir, "data")
	s.run("nodes")
	s.with("BELFRY_URL=" + strings.Replace(url, "127.0.0.1", "localhost", 1)).run("nodes")
	s.with("BELFRY_TOKEN=").fails(1, "BELFRY_TOKEN is set but empty", "nodes")
	s.with("BELFRY_TOKEN= ").fails(1, "BELFRY_TOKEN is set but empty", "nodes")
	s.with("BELFRY_TOKEN=wrong").fails(1, "Set BELFRY_TOKEN", "nodes")
	s.with("BELFRY_URL="+url+"/wrong").fails(1, "check the URL and its prefix", "nodes")

	// The token would be accepted, but the file now says that it belongs to another server.
	for _, other := range []string{strings.Replace(url, "127.0.0.1", "other.example", 1), "http://127.0.0.1:1/p"} {
		s.write("belfry.env", "BELFRY_URL="+other+"\n"+secrets)
		s.with("BELFRY_URL="+url).fails(1, "only to the host and port named there", "nodes")
	}
}

func TestServeSpeaksUnencryptedHTTP2(t *testing.T) {
	s := newShell(t)
	_, url := s.serve()
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	res, err := (&http.Client{Transport: transport}).Get(url + "/healthz")
	s.ok(err)
	defer res.Body.Close()
	s.equal(res.Proto+" "+res.Status, "HTTP/2.0 200 OK")
}

func TestServeRefusesBadSettings(t *testing.T) {
	s := newShell(t)
	for config, want := range map[string]string{
		"scripts: true\nzones: UTC":        `c.yaml:2: unknown key "zones"; did you mean "zone"`,
		"http_jobs: {allow: [localhost]}":  `c.yaml:1: http_jobs.allow\[0\]: "localhost" is not an address`,
		"\n":                               `c.yaml: the file is empty`,
		"zone: UTC\n---\nscripts: true":    `c.yaml:3: a second document`,
		"scripts: true\nzone: Mars/Olymp":  `c.yaml:2: zone: .*Mars`,
		"body_budget_mb: 8":                `c.yaml:1: body_budget_mb: it is under 64 MiB`,
		"scripts: true\nlog_budget_mb: -1": `c.yaml:2: log_budget_mb: `,
	} {
		s.write("c.yaml", config)
		s.fails(1, want, "serve", "--listen", "127.0.0.1:0", "--config", "c.yaml")
	}
	s.with("BELFRY_SECRET_KEY=short").fails(1, "BELFRY_SECRET_KEY.*32", "serve", "--listen", "127.0.0.1:0")

	taken := httptest.NewServer(http.NotFoundHandler())
	defer taken.Close()
	s.fails(1, "--listen", "serve", "--listen", taken.Listener.Addr().String())
}

func TestSecretsFromFiles(t *testing.T) {
	s := newShell(t)
	s.write("token", secret+"\r\n")
	s.write("key", "key-"+secret)
	s.write("empty", "\n")
	s.with("BELFRY_ADMIN_TOKEN_FILE=token", "BELFRY_SECRET_KEY_FILE=key").serve()
	s.match(s.read("belfry.env"), `^BELFRY_URL=\S+\n$`)
	s.with("BELFRY_TOKEN=" + secret).run("nodes")
	s.with("BELFRY_TOKEN_FILE=token").run("nodes")
	s.write("utf-16", "\xff\xfe"+strings.Join(strings.Split(secret+"\r\n", ""), "\x00")+"\x00")
	s.with("BELFRY_TOKEN_FILE=utf-16").run("nodes")
	s.write("commented", "# the key\n"+secret)
	s.with("BELFRY_SECRET_KEY_FILE=commented").fails(1, "must hold one line", "serve", "--listen", "127.0.0.1:0")
	s.with("BELFRY_TOKEN_FILE=empty").fails(1, "BELFRY_TOKEN_FILE: empty is empty", "nodes")
	s.with("BELFRY_TOKEN_FILE=").fails(1, "BELFRY_TOKEN_FILE", "nodes")
	s.with("BELFRY_TOKEN_FILE=token", "BELFRY_TOKEN=x").fails(1, "both", "nodes")

	serve := []string{"serve", "--listen", "127.0.0.1:0"}
	s.with("BELFRY_SECRET_KEY_FILE="+secret).fails(1, "^belfry: BELFRY_SECRET_KEY_FILE names no file that can be read: no such file or directory\n$", serve...)
	s.with("BELFRY_DB_PASSWORD=x").fails(1, "names a user", serve...)
	s.with("BELFRY_DB_PASSWORD=x", "BELFRY_DB=mysql://u:y@127.0.0.1/db").fails(1, "keep one", serve...)
	// Replicas whose URL failed to arrive must not each fire from a SQLite file of their own.
	s.with("BELFRY_DB=").fails(1, "bad database URL", serve...)
}
