package syslogsink

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/belfryhq/belfry/internal/testkit/selfsigned"
	"github.com/belfryhq/belfry/module/job"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, cfg Config) *Sink {
	sink := must(New(cfg))
	t.Cleanup(func() { _ = sink.Close() })
	return sink
}

func write(t *testing.T, sink *Sink, texts ...string) {
	t.Helper()
	var events []job.Event
	for _, text := range texts {
		events = append(events, job.Event{Kind: job.EventLog, Text: text})
	}
	if err := sink.Write(t.Context(), events); err != nil {
		t.Fatal(err)
	}
}

func textOf(message string) string {
	_, quoted, _ := strings.Cut(message, " msg=")
	return must(strconv.Unquote(quoted))
}

func TestFormat(t *testing.T) {
	f := must(newFormat(Config{Facility: "local3", Hostname: "web1"}))
	at := time.Date(2027, 3, 1, 9, 0, 0, 123456789, time.FixedZone("", 3600))
	for want, e := range map[string]job.Event{
		`<158>1 %s log - run=7 attempt=8 node="n" executor="shop" job="日报" msg="a\n<0>1 \"b\""`: {
			Kind: job.EventLog, Node: "n", Executor: "shop", Job: "日报", Run: 7, Attempt: 8, Text: "a\n<0>1 \"b\""},
		`<156>1 %s run - run=7 state="failed" msg="run failed: no disk"`: {Kind: job.EventRun, Run: 7, State: job.Failed, Text: "no disk"},
		`<157>1 %s audit - actor="user:ann" msg="job.pause shop/report"`: {
			Kind: job.EventAudit, Audit: &job.AuditEntry{Actor: "user:ann", Action: "job.pause", Target: "shop/report"}},
	} {
		e.At = at
		want = fmt.Sprintf(want, fmt.Sprint("2027-03-01T08:00:00.123456Z web1 belfry ", os.Getpid()))
		if got := string(f.append(nil, e)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAnyTextMakesOneLineWithinTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		long := func(label string) string {
			unit := rapid.String().Draw(t, label) + string(rapid.SliceOf(rapid.Byte()).Draw(t, label+" bytes"))
			return strings.Repeat(unit, rapid.IntRange(0, 200).Draw(t, label+" times"))
		}
		limit := rapid.IntRange(480, 3000).Draw(t, "limit")
		f := must(newFormat(Config{MaxMessageBytes: limit, Hostname: strings.Repeat("h", 255), AppName: strings.Repeat("a", 48)}))
		e := job.Event{Kind: job.EventLog, Run: 1 << 62, Attempt: 1 << 62, Job: long("job"), Text: long("text")}
		message := string(f.append(nil, e))
		if len(message) > limit || !utf8.ValidString(message) || strings.ContainsFunc(message, unicode.IsControl) {
			t.Fatalf("%d bytes: %q", len(message), message)
		}
		if text := textOf(message); !strings.HasPrefix(e.Text, strings.TrimSuffix(text, "…")) {
			t.Fatalf("the text became %q", text)
		}
	})
}

func TestDatagrams(t *testing.T) {
	for network, server := range map[Network]net.PacketConn{
		"udp":  must(net.ListenPacket("udp", "127.0.0.1:0")),
		"unix": must(net.ListenPacket("unixgram", filepath.Join(t.TempDir(), "s"))),
	} {
		defer server.Close()
		_ = server.SetDeadline(time.Now().Add(time.Minute))
		write(t, open(t, Config{Network: network, Address: server.LocalAddr().String()}), "a\nb", "c")
		for _, want := range []string{"a\nb", "c"} {
			packet := make([]byte, 4096)
			n, _, err := server.ReadFrom(packet)
			if err != nil || textOf(string(packet[:n])) != want {
				t.Errorf("%s: got %q, %v", network, packet[:n], err)
			}
		}
	}
}

func TestStreamsLoseNothingAfterTheServerHangsUp(t *testing.T) {
	cert := selfsigned.New(t)
	for cfg, server := range map[Config]net.Listener{
		{}:                                  must(net.Listen("tcp", "127.0.0.1:0")),
		{Network: "tls", CAFile: cert.File}: must(tls.Listen("tcp", "127.0.0.1:0", cert.Server)),
		{Network: "unix"}:                   must(net.Listen("unix", filepath.Join(t.TempDir(), "s"))),
	} {
		defer server.Close()
		cfg.Address = server.Addr().String()
		sink := open(t, cfg)
		for _, want := range [][]string{{"a\n5 <0>1 ", "b"}, {"c", "d"}} {
			received, written := make(chan []string, 1), make(chan struct{})
			go func() {
				conn := must(server.Accept())
				defer conn.Close()
				r := bufio.NewReader(conn)
				received <- []string{readFrame(r, cfg.Network), readFrame(r, cfg.Network)}
				<-written
			}()
			write(t, sink, want...)
			close(written)
			if got := <-received; !slices.Equal(got, want) {
				t.Errorf("%s: got %q, want %q", cfg.Network, got, want)
			}
			<-sink.conn.ended
		}
	}
}

func readFrame(r *bufio.Reader, network Network) string {
	if network == "unix" {
		return textOf(strings.TrimSuffix(must(r.ReadString('\n')), "\n"))
	}
	message := make([]byte, must(strconv.Atoi(strings.TrimSpace(must(r.ReadString(' '))))))
	must(io.ReadFull(r, message))
	return textOf(string(message))
}

func TestServerThatDoesNotReadHoldsNoWriteBeyondItsDeadline(t *testing.T) {
	server := must(net.Listen("tcp", "127.0.0.1:0"))
	defer server.Close()
	sink := open(t, Config{Network: "tcp", Address: server.Addr().String()})
	write(t, sink, "connect")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	events := slices.Repeat([]job.Event{{Kind: job.EventLog, Text: strings.Repeat("x", 7000)}}, 10000)
	if err := sink.Write(ctx, events); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	write(t, sink, "connect again")
}

func TestBadConfig(t *testing.T) {
	for key, cfg := range map[string]Config{
		"address": {Address: "logs"}, "network": {Network: "sctp"}, "ca_file": {Address: "logs:1", CAFile: "ca.pem"},
		"facility": {Address: "logs:1", Facility: "local8"}, "app_name": {Address: "logs:1", AppName: "a b"},
		"cert_file": {Network: TLS, Address: "logs:1", CertFile: "none", KeyFile: "none"}, "key_file": {Network: TLS, Address: "logs:1", CertFile: "c"},
		"hostname": {Address: "logs:1", Hostname: "a\n"}, "max_message_bytes": {Address: "logs:1", MaxMessageBytes: 100},
	} {
		_, err := New(cfg)
		if e, ok := errors.AsType[*job.Error](err); !ok || e.Field != key {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
