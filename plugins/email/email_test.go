package email

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"go.uber.org/goleak"

	"github.com/belfryhq/belfry/module/job"
)

const ops, ann, bob = "ops@shop.example", "ann@shop.example", "bob@shop.example"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func alert(title string, emails ...string) job.Alert {
	return job.Alert{Kind: job.AlertFailed, Title: title, Emails: emails}
}

func send(t *testing.T, c *Channel, wantError string, alerts ...job.Alert) {
	t.Helper()
	if err := c.Send(t.Context(), alerts); (err == nil) != (wantError == "") || !strings.Contains(fmt.Sprint(err), wantError) {
		t.Fatalf("got %v, want %q", err, wantError)
	}
}

func (m *mock) want(t *testing.T, to string, subjects ...string) {
	t.Helper()
	var got []string
	for _, r := range m.inbox(to) {
		got = append(got, strings.TrimPrefix(r.subject, "[Belfry] "))
	}
	if !slices.Equal(got, subjects) {
		t.Fatalf("%s has %q, want %q", to, got, subjects)
	}
}

func TestEachSeesOnlyTheirOwnAlerts(t *testing.T) {
	m, cfg := newMock(t, ops)
	send(t, must(New(cfg)), "", alert("payroll failed", ann, "Ann <ANN@shop.example>", ops), alert("backup failed", bob), alert("other"))
	m.want(t, ops, "payroll failed, and 2 more")
	m.want(t, ann, "payroll failed")
	m.want(t, bob, "backup failed")
	for _, foreign := range []string{"payroll", "other", ann, ops} {
		if mail := fmt.Sprint(m.inbox(bob)); strings.Contains(mail, foreign) {
			t.Errorf("Bob can see %q in %s", foreign, mail)
		}
	}
	if body := m.inbox(ops)[0].body; !strings.Contains(body, "backup failed") || !strings.Contains(body, "other") {
		t.Errorf("got %s", body)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	m, cfg := newMock(t, ops)
	c := must(New(cfg))
	for i, title := range []string{"日报\r\nBcc: " + bob, "=?utf-8?q?=0D=0ABcc:?=", strings.Repeat("long", 1000)} {
		a := alert(title, ann+"\r\nRCPT TO:<"+bob+">")
		a.Text, a.URL = "<b>one</b>\r\n.\r\nQUIT", "https://shop.example/runs/7"
		send(t, c, "", a)
		got := m.inbox(ops)[i]
		if got.header.Get("Bcc") != "" || strings.ContainsAny(got.subject, "\r\n") || len(got.subject) > 250 ||
			!strings.HasPrefix(got.header.Get("Content-Type"), "text/plain") || !strings.Contains(got.body, "| <b>one</b>\n| .\n| QUIT\n"+a.URL) {
			t.Errorf("got %q", got)
		}
	}
	m.want(t, bob)
	if got := m.inbox(ops)[0].subject; !strings.HasPrefix(got, "[Belfry] 日报") {
		t.Errorf("got %q", got)
	}
}

func TestRejectedRecipientIsPassedOverAndLogged(t *testing.T) {
	m, cfg := newMock(t, ann, ops)
	log, hook := test.NewNullLogger()
	cfg.Logger = log
	c := must(New(cfg))
	m.refuse(ann, "550 no such user")
	send(t, c, "", alert("one", "not an address", bob))
	m.want(t, ops, "one")
	m.want(t, bob, "one")
	if logged := fmt.Sprint(hook.Entries[0].Data, hook.Entries[1].Data); !strings.Contains(logged, "no such user") || !strings.Contains(logged, "not an address") {
		t.Errorf("logged %s", logged)
	}
	for range 2 {
		send(t, c, "no such user", job.Alert{Kind: job.AlertTest, Title: "test"})
	}
	m.want(t, ops, "one", "test", "test")
}

// left sends alerts, and returns what a scheduler would send next.
func left(t *testing.T, c *Channel, alerts ...job.Alert) (again []job.Alert) {
	t.Helper()
	err := c.Send(t.Context(), alerts)
	partly, ok := errors.AsType[*job.PartlySent](err)
	if !ok || !errors.Is(err, job.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
	for _, unsent := range partly.Left {
		a := alerts[unsent.Index]
		a.Recipient = unsent.Recipient
		again = append(again, a)
	}
	return again
}

func TestAlertWaitsWhileNoConfiguredRecipientHasIt(t *testing.T) {
	m, cfg := newMock(t, ops)
	m.refuse(ops, "554 relay denied")
	again := left(t, must(New(cfg)), alert("one", bob))
	again = left(t, must(New(cfg)), again...)
	m.refuse(ops, "")
	send(t, must(New(cfg)), "", again...)
	m.want(t, ops, "one")
	m.want(t, bob, "one")
}

func TestOnlyDeferredRecipientsAreLeft(t *testing.T) {
	m, cfg := newMock(t, ann, ops)
	m.refuse(ann, "451 greylisted")
	m.refuse(bob, "452 mailbox full")
	again := left(t, must(New(cfg)), alert("one"), alert("two", bob))
	m.refuse(ann, "")
	m.refuse(bob, "")
	send(t, must(New(cfg)), "", again...)
	m.want(t, ops, "one, and 1 more")
	m.want(t, ann, "one, and 1 more")
	m.want(t, bob, "two")
}

func TestDeferredMailThatIsThenRejectedIsLogged(t *testing.T) {
	m, cfg := newMock(t, ops)
	log, hook := test.NewNullLogger()
	cfg.Logger = log
	c := must(New(cfg))
	m.refuse(ann, "450 try later")
	again := left(t, c, alert("one", ann))
	m.refuse(ann, "550 no such user")
	send(t, c, "", again...)
	if logged := fmt.Sprint(hook.LastEntry().Data); !strings.Contains(logged, "no such user") {
		t.Errorf("logged %s", logged)
	}
}

func TestNothingIsSentInTheClearUnlessAsked(t *testing.T) {
	m, cfg := newMock(t, ops)
	cfg.TLS = ""
	send(t, must(New(cfg)), "does not support STARTTLS", alert("one"))
	m.want(t, ops)
}

func TestRefusedPasswordIsNotRepeated(t *testing.T) {
	_, cfg := newMock(t, ops)
	cfg.Username, cfg.Password = "ann", "hush"
	send(t, must(New(cfg)), "wrong: PLAIN ***", alert("one"))
}

func TestSilentServerHoldsNoSendBeyondItsDeadline(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	c := must(New(Config{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, From: ops, To: []string{ops}}))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := c.Send(ctx, []job.Alert{alert("one")}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestBadConfig(t *testing.T) {
	for key, cfg := range map[string]Config{
		"host": {Host: "smtp:25"}, "port": {Host: "smtp", Port: -1}, "tls": {Host: "smtp", TLS: "maybe"},
		"username": {Host: "smtp", Password: "p"}, "password": {Host: "smtp", Username: "u"}, "ca_file": {Host: "smtp", TLS: "none", CAFile: "ca.pem"},
		"from": {Host: "smtp"}, "to": {Host: "smtp", From: ops}, "to[1]": {Host: "smtp", From: ops, To: []string{ops, ann + ", " + bob}},
	} {
		_, err := New(cfg)
		if e, ok := errors.AsType[*job.Error](err); !ok || e.Field != key {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
