//go:build unix

package integrations

import (
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/selfsigned"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/opensearchsink"
	"github.com/belfryhq/belfry/plugins/syslogsink"
)

func wantRetry(t *testing.T, err error) {
	t.Helper()
	if err == nil || errors.Is(err, job.ErrInvalid) {
		t.Fatalf("got %v, want an error after which the events are sent again", err)
	}
	t.Log(err)
}

const demandingRsyslogConfig = `
global(workDirectory="{dir}" defaultNetstreamDriverCAFile="{cert}" defaultNetstreamDriverCertFile="{cert}" defaultNetstreamDriverKeyFile="{key}")
module(load="imtcp" streamDriver.name="gtls" streamDriver.mode="1" streamDriver.authMode="x509/certvalid")
input(type="imtcp" address="127.0.0.1" port="{port}" ruleset="all")
ruleset(name="all") { action(type="omfile" file="{dir}/out") }
`

func TestRsyslogThatDemandsAClientCertificate(t *testing.T) {
	t.Parallel()
	program := need.Program(t, "rsyslogd", "apt-get install rsyslog rsyslog-gnutls, and put /usr/sbin on PATH")
	dir, cert, address := t.TempDir(), selfsigned.New(t), freeAddress()
	fill := strings.NewReplacer("{dir}", dir, "{cert}", cert.File, "{key}", cert.KeyFile, "{port}", strings.TrimPrefix(address, "127.0.0.1:"))
	config := filepath.Join(dir, "rsyslog.conf")
	check(t, os.WriteFile(config, []byte(fill.Replace(demandingRsyslogConfig)), 0o600))
	server := start(t, exec.Command(program, "-n", "-f", config, "-i", "NONE"))
	await(t, server, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	write := func(cfg syslogsink.Config, text string) error {
		cfg.Address = address
		sink := must(syslogsink.New(cfg))
		defer sink.Close()
		return sink.Write(t.Context(), []job.Event{{Kind: job.EventLog, At: time.Now(), Text: text}})
	}

	wantRetry(t, write(syslogsink.Config{Network: syslogsink.TLS, CAFile: cert.File}, "without a certificate"))
	wantRetry(t, write(syslogsink.Config{Network: syslogsink.TCP}, "without TLS"))
	stranger := selfsigned.New(t)
	wantRetry(t, write(syslogsink.Config{Network: syslogsink.TLS, CAFile: cert.File, CertFile: stranger.File, KeyFile: stranger.KeyFile}, "with a stranger's"))

	check(t, write(syslogsink.Config{Network: syslogsink.TLS, CAFile: cert.File, CertFile: cert.File, KeyFile: cert.KeyFile}, "with the right one"))
	await(t, server, func() error {
		output, err := os.ReadFile(filepath.Join(dir, "out"))
		if !strings.Contains(string(output), "with the right one") {
			return errors.Join(errors.New("the line has not arrived"), err)
		}
		return nil
	})
}

func TestOpenSearchRefusalsThatPassLoseNothing(t *testing.T) {
	t.Parallel()
	_, cluster := startOpenSearch(t)
	type request struct{ method, path, body string }
	shards := func(limit string) request {
		return request{http.MethodPut, "/_cluster/settings", `{"persistent":{"cluster.max_shards_per_node":` + limit + `}}`}
	}
	create := func(index, body string) request { return request{http.MethodPut, "/" + index, body} }
	set := func(index, body string) request { return request{http.MethodPut, "/" + index + "/_settings", body} }
	const noDates = `"mappings":{"date_detection":false}`
	for _, c := range []struct {
		index  string
		before []request
		remedy request
	}{
		{"shards", []request{shards("1")}, shards("null")},
		{"closed", []request{create("closed", "{"+noDates+"}"), {http.MethodPost, "/closed/_close", ""}}, request{http.MethodPost, "/closed/_open", ""}},
		{"blocked", []request{create("blocked", `{"settings":{"blocks.write":true},`+noDates+`}`)}, set("blocked", `{"blocks.write":false}`)},
		{"fields", []request{create("fields", `{"settings":{"mapping.total_fields.limit":1},`+noDates+`}`)}, set("fields", `{"mapping.total_fields.limit":99}`)},
		{"pipeline", []request{create("pipeline", `{"settings":{"default_pipeline":"gone"},`+noDates+`}`)}, set("pipeline", `{"default_pipeline":null}`)},
		{
			"alias", []request{create("behind", `{"aliases":{"alias":{"is_write_index":false}},`+noDates+`}`)},
			request{http.MethodPut, "/behind/_alias/alias", `{"is_write_index":true}`},
		},
	} {
		t.Run(c.index, func(t *testing.T) {
			for _, r := range c.before {
				must(call(r.method, cluster+r.path, r.body))
			}
			sink := must(opensearchsink.New(opensearchsink.Config{URL: cluster, Index: c.index}))
			defer sink.Close()
			// An index that made itself would take the first for a date, and refuse the second.
			want := []string{"2027-03-01", "words"}
			events := []job.Event{{Kind: job.EventLog, At: time.Now(), Text: want[0]}, {Kind: job.EventLog, At: time.Now(), Text: want[1]}}
			refusal := sink.Write(t.Context(), events)
			must(call(c.remedy.method, cluster+c.remedy.path, c.remedy.body))
			wantRetry(t, refusal)
			check(t, sink.Write(t.Context(), events))
			if got := must(texts(cluster, c.index, "kind:log")); !slices.Equal(got, want) {
				t.Errorf("found %q, want %q", got, want)
			}
		})
	}
}
