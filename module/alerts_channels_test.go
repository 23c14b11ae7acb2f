package module_test

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/chat"
	"github.com/belfryhq/belfry/plugins/email"
	"github.com/belfryhq/belfry/plugins/webhook"
)

// receiver keeps the messages that a mock of a chat service or mail server has accepted.
type receiver struct {
	sync.Mutex
	accepted []string
}

// times counts the messages that have all the parts.
func (r *receiver) times(parts ...string) (n int) {
	r.Lock()
	defer r.Unlock()
	for _, message := range r.accepted {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(message, part) }) {
			n++
		}
	}
	return n
}

// webReceiver accepts a request unless refuse has answered it. Those calls come one at a time.
func (s site) webReceiver(acceptance string, refuse func(w http.ResponseWriter, body string) bool) (*receiver, string) {
	r := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.Lock()
		defer r.Unlock()
		if !refuse(w, string(body)) {
			r.accepted = append(r.accepted, string(body))
			fmt.Fprint(w, acceptance)
		}
	}))
	s.Cleanup(server.Close)
	return r, server.URL
}

func (s site) webChannel(format chat.Format, url string) job.Channel {
	if format == "" {
		channel, err := webhook.NewChannel(webhook.Config{URL: url})
		s.ok(err)
		return channel
	}
	channel, err := chat.New(chat.Config{Format: format, URL: url})
	s.ok(err)
	return channel
}

func TestEveryServicesRefusalOfATextIsGotRound(t *testing.T) {
	for format, c := range map[chat.Format]struct {
		acceptance, refusal string
		status              int
	}{
		chat.DingTalk: {`{"errcode":0}`, `{"errcode":430102,"errmsg":"含有不合适的文本"}`, http.StatusOK},
		chat.WeCom:    {`{"errcode":0}`, `{"errcode":40058}`, http.StatusOK},
		chat.Feishu:   {`{"code":0}`, `{"code":9499}`, http.StatusOK},
		chat.Slack:    {"ok", "invalid_blocks", http.StatusBadRequest},
		"":            {"", "the text broke me", http.StatusInternalServerError},
	} {
		t.Run(cmp.Or(string(format), "webhook"), func(t *testing.T) {
			s := onSQLite(t)
			group, url := s.webReceiver(c.acceptance, func(w http.ResponseWriter, body string) bool {
				rude := strings.Contains(body, "casino")
				if rude {
					http.Error(w, c.refusal, c.status)
				}
				return rude
			})
			n := s.workNode(failWithParams, withChannel(s.webChannel(format, url)))
			n.define("rude")
			n.define("plain")
			n.runWith("rude", "casino")
			n.runWith("plain", "no disk")
			s.awhile(3*time.Minute, "each is told once", func() bool {
				return group.times("shop/plain failed", "no disk") == 1 && group.times("shop/rude failed") == 1
			})
		})
	}
}

func TestWeComGetsEachAlertOnceAndWithinItsRate(t *testing.T) {
	s := onSQLite(t)
	var posts []time.Time
	group, url := s.webReceiver(`{"errcode":0}`, func(w http.ResponseWriter, _ string) bool {
		posts = append(posts, s.now())
		if len(posts) == 3 { // in the middle of a batch
			fmt.Fprint(w, `{"errcode":-1}`)
		}
		return len(posts) == 3
	})
	n := s.workNode(failWithParams, withChannel(s.webChannel(chat.WeCom, url)))
	s.workNode(failWithParams, withChannel(s.webChannel(chat.WeCom, url)))
	const jobs = 50
	for i := range jobs {
		name := fmt.Sprintf("%s-%02d", strings.Repeat("x", 120), i)
		n.define(name)
		n.runWith(name, "no disk")
	}
	s.awhile(5*time.Minute, "all are told", func() bool {
		for i := range jobs {
			if group.times(fmt.Sprintf("-%02d failed", i)) == 0 {
				return false
			}
		}
		return true
	})
	for i := range jobs {
		wantSame(s, "times that an alert was told", group.times(fmt.Sprintf("-%02d failed", i)), 1)
	}
	group.Lock()
	defer group.Unlock()
	for i := range len(posts) - 1 {
		wantSame(s, "a message keeps to 20 a minute", posts[i+1].Sub(posts[i]) >= 3*time.Second, true)
	}
}

// mailServer refuses the word "casino", and defers whom it is told to.
type mailServer struct {
	receiver
	site     site
	port     int
	deferred string
}

func (s site) mailServer(deferred string) *mailServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.ok(err)
	s.Cleanup(func() { _ = listener.Close() })
	m := &mailServer{site: s, port: listener.Addr().(*net.TCPAddr).Port, deferred: deferred}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go m.serve(textproto.NewConn(conn))
		}
	}()
	return m
}

func (m *mailServer) serve(conn *textproto.Conn) {
	defer conn.Close()
	for reply := "220 mock"; conn.PrintfLine("%s", reply) == nil; {
		line, err := conn.ReadLine()
		if err != nil {
			return
		}
		m.Lock()
		reply = "250 ok"
		switch line {
		case "RCPT TO:<" + m.deferred + ">":
			reply = "451 greylisted"
		case "DATA":
			_ = conn.PrintfLine("354 go on")
			message, _ := conn.ReadDotBytes()
			if strings.Contains(string(message), "casino") {
				reply = "554 spam"
			} else {
				m.accepted = append(m.accepted, string(message))
			}
		case "QUIT":
			reply = "221 bye"
		}
		m.Unlock()
	}
}

func (m *mailServer) relent() {
	m.Lock()
	defer m.Unlock()
	m.deferred = ""
}

func (m *mailServer) channel(to ...string) *email.Channel {
	channel, err := email.New(email.Config{Host: "127.0.0.1", Port: m.port, TLS: email.NoTLS, From: "belfry@shop.example", To: to})
	m.site.ok(err)
	return channel
}

const opsAddress, annAddress = "ops@shop.example", "ann@shop.example"

func TestDeferredMailOutlivesItsNodeAndGoesToNobodyTwice(t *testing.T) {
	for name, to := range map[string][]string{"a job's address": {opsAddress}, "a configured address": {annAddress, opsAddress}} {
		t.Run(name, func(t *testing.T) {
			onEachDB(t, func(s site) {
				server := s.mailServer(annAddress)
				channel := server.channel(to...)
				n := s.workNode(failWithParams, withChannel(channel))
				for _, name := range []string{"print", "scan"} {
					n.define(name, job.Alerts{Emails: []string{annAddress}})
					n.runWith(name, "no disk")
					s.awhile(3*time.Minute, "the other recipient has it", func() bool { return server.times(opsAddress, name+" failed") == 1 })
				}
				s.idle(15 * time.Second)
				s.ok(n.Stop(s.Context()))
				s.ok(channel.Close())

				server.relent()
				s.advance(time.Minute)
				s.workNode(failWithParams, withChannel(server.channel(to...)))
				s.awhile(3*time.Minute, "the deferred recipient has both", func() bool {
					return server.times(annAddress, "print failed", "no disk") == 1 && server.times(annAddress, "scan failed") == 1
				})
				wantSame(s, "messages to the other", server.times(opsAddress), 2)
			})
		})
	}
}

func TestADeferredFailureIsNotTheLastWordAfterARecovery(t *testing.T) {
	s := onSQLite(t)
	server := s.mailServer(annAddress)
	n := s.workNode(failWithParams, withChannel(server.channel(opsAddress, annAddress)))
	n.define("print", job.Alerts{On: []job.AlertKind{job.AlertFailed, job.AlertRecovered}})
	n.runWith("print", "no disk")
	s.awhile(time.Minute, "the other recipient has it", func() bool { return server.times(opsAddress) == 1 })
	server.relent()
	n.runWith("print", "")
	s.awhile(3*time.Minute, "the recovery follows the failure", func() bool {
		server.Lock()
		defer server.Unlock()
		mail := strings.Join(slices.DeleteFunc(slices.Clone(server.accepted), func(m string) bool { return !strings.Contains(m, annAddress) }), "")
		failure := strings.LastIndex(mail, "print failed")
		return failure >= 0 && strings.LastIndex(mail, "has recovered") > failure
	})
}

func TestMailThatIsRefusedForItsTextComesWithoutIt(t *testing.T) {
	s := onSQLite(t)
	server := s.mailServer("")
	n := s.workNode(failWithParams, withChannel(server.channel(opsAddress)))
	n.define("rude")
	n.define("plain", job.Alerts{Emails: []string{annAddress}})
	n.runWith("rude", "casino")
	n.runWith("plain", "no disk")
	s.awhile(5*time.Minute, "each has what is theirs, once", func() bool {
		return server.times(opsAddress, "rude failed") == 1 && server.times(opsAddress, "no disk") == 1 && server.times(annAddress) == 1
	})
}

func TestDeferredMailAboutTheDatabaseIsStoredOnceThatIsBack(t *testing.T) {
	t.Parallel()
	database := testdb.Own(t, testdb.Postgres, testdb.Options{})
	url, err := database.NewDatabase()
	s := site{t, url, new(atomic.Int64)}
	s.ok(err)
	server := s.mailServer(annAddress)
	n := s.workNode(succeed, withChannel(server.channel(opsAddress, annAddress)))
	database.Kill()
	s.awhile(5*time.Minute, "the other recipient is told", func() bool { return server.times(opsAddress, "cannot use") == 1 })
	s.ok(database.Restart())
	s.eventually("they are told of its end", func() bool { return server.times(opsAddress, "database back") == 1 })
	rows := s.rowCounter()
	s.eventually("both are stored", func() bool { return rows("belfry_alerts WHERE title LIKE '%database%' AND times > 0") == 2 })
	s.ok(n.Stop(s.Context()))

	server.relent()
	s.advance(time.Minute)
	s.workNode(succeed, withChannel(server.channel(opsAddress, annAddress)))
	s.awhile(3*time.Minute, "the deferred recipient has both", func() bool {
		return server.times(annAddress, "cannot use") == 1 && server.times(annAddress, "database back") == 1
	})
	wantSame(s, "times that the other was told", server.times(opsAddress, "cannot use"), 1)
}
